version: 1
cases:
  mobilenetv2/axera-m57/int8:
    figures:
      agreement: 94.4444
      kl: 0.00457311
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 3923843
    origin:
      model: 245d6cdb2b25d931
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: 5e0151b5396149df
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: bc555166323fda2c
  mobilenetv2/bpu-x3/int8:
    figures:
      agreement: 97.2222
      kl: 0.00480342
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 4007448
    origin:
      model: 245d6cdb2b25d931
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: 86e268d106705f68
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: 093a2b85547a2ab4
  mobilenetv2/bpu-x5/int8:
    figures:
      agreement: 97.2222
      kl: 0.00480342
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 4007448
    origin:
      model: 245d6cdb2b25d931
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: 2de0cbd9bebdf112
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: c8a32ff62540bdfa
  mobilenetv2/qnn-htp/int8:
    figures:
      agreement: 97.2222
      kl: 0.00478748
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 3932198
    origin:
      model: 245d6cdb2b25d931
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: e1b555976029dd38
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: 8c870b1867318719
  mobilenetv3/axera-m57/int8:
    figures:
      agreement: 80.5556
      kl: 0.187045
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 6008556
    origin:
      model: 6ca5aa699793cf04
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: 5e0151b5396149df
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: 9c40f71b4047b89c
  mobilenetv3/bpu-x3/int8:
    figures:
      agreement: 58.3333
      kl: 0.263713
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 6404196
    origin:
      model: 6ca5aa699793cf04
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: 86e268d106705f68
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: 094cdc79895aa4c7
  mobilenetv3/bpu-x5/int8:
    figures:
      agreement: 63.8889
      kl: 0.282374
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 6751585
    origin:
      model: 6ca5aa699793cf04
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: 2de0cbd9bebdf112
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: cb6e6bb79b5c58ae
  mobilenetv3/qnn-htp/int8:
    figures:
      agreement: 80.5556
      kl: 0.187045
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 6016911
    origin:
      model: 6ca5aa699793cf04
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: e1b555976029dd38
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: 3019760be6efa650
  resnet18/axera-m57/int8:
    figures:
      agreement: 80.5556
      kl: 0.0266419
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 11826839
    origin:
      model: 1f2c9957216127c7
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: 5e0151b5396149df
      recipe:
        task: classes
        effort: fast
        strict: true
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: 50b21d18066355b0
  resnet18/bpu-x3/int8:
    figures:
      agreement: 80.5556
      kl: 0.0261246
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 11863569
    origin:
      model: 1f2c9957216127c7
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: 86e268d106705f68
      recipe:
        task: classes
        effort: fast
        strict: true
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: 87b64d5d6818d57f
  resnet18/bpu-x5/int8:
    figures:
      agreement: 80.5556
      kl: 0.0261246
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 11863569
    origin:
      model: 1f2c9957216127c7
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: 2de0cbd9bebdf112
      recipe:
        task: classes
        effort: fast
        strict: true
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: 2ef4c948d39db87d
  resnet18/qnn-htp/int8:
    figures:
      agreement: 80.5556
      kl: 0.0266419
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 11835113
    origin:
      model: 1f2c9957216127c7
      calibration: 23495531a3edec38
      validation: 328782b319352aae
      target: e1b555976029dd38
      recipe:
        task: classes
        effort: fast
        strict: true
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+3b13556b
    details: 518fd84b6a2eb842
