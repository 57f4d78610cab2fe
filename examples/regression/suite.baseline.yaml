version: 1
cases:
  mobilenetv2/axera-m57/int8:
    figures:
      agreement: 100.0
      kl: 0.00487233
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 3923843
    origin:
      model: 245d6cdb2b25d931
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: 79f3011c39949006
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: 402c995d930b70a6
  mobilenetv2/bpu-x3/int8:
    figures:
      agreement: 97.2222
      kl: 0.00653836
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 4007448
    origin:
      model: 245d6cdb2b25d931
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: 8fd8783603baf506
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: 6cc08016dee6395d
  mobilenetv2/bpu-x5/int8:
    figures:
      agreement: 97.2222
      kl: 0.00653836
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 4007448
    origin:
      model: 245d6cdb2b25d931
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: 1634168e3895f26b
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: 8f1bd105a0b6292f
  mobilenetv2/qnn-htp/int8:
    figures:
      agreement: 100.0
      kl: 0.0051173
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 3932198
    origin:
      model: 245d6cdb2b25d931
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: c2496cf6a5eb1258
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: 9aa4aed3fd87d417
  mobilenetv3/axera-m57/int8:
    figures:
      agreement: 61.1111
      kl: 0.245667
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 6008556
    origin:
      model: 6ca5aa699793cf04
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: 79f3011c39949006
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: 60341b9c15e4fd94
  mobilenetv3/bpu-x3/int8:
    figures:
      agreement: 50.0
      kl: 0.345236
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 6404196
    origin:
      model: 6ca5aa699793cf04
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: 8fd8783603baf506
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: 0fcc99cda8fb2e25
  mobilenetv3/bpu-x5/int8:
    figures:
      agreement: 58.3333
      kl: 0.346225
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 6751585
    origin:
      model: 6ca5aa699793cf04
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: 1634168e3895f26b
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: 2b4562ddfa8349e1
  mobilenetv3/qnn-htp/int8:
    figures:
      agreement: 61.1111
      kl: 0.245667
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 6016911
    origin:
      model: 6ca5aa699793cf04
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: c2496cf6a5eb1258
      recipe:
        task: classes
        effort: fast
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: 83cf4392e8a3579c
  resnet18/axera-m57/int8:
    figures:
      agreement: 80.5556
      kl: 0.0263908
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 11826839
    origin:
      model: 1f2c9957216127c7
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: 79f3011c39949006
      recipe:
        task: classes
        effort: fast
        strict: true
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: 23bae319ef1b7bc0
  resnet18/bpu-x3/int8:
    figures:
      agreement: 80.5556
      kl: 0.0278946
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 11863569
    origin:
      model: 1f2c9957216127c7
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: 8fd8783603baf506
      recipe:
        task: classes
        effort: fast
        strict: true
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: 057cab96083f3850
  resnet18/bpu-x5/int8:
    figures:
      agreement: 80.5556
      kl: 0.0278946
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 11863569
    origin:
      model: 1f2c9957216127c7
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: 1634168e3895f26b
      recipe:
        task: classes
        effort: fast
        strict: true
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: 218048de791a44b2
  resnet18/qnn-htp/int8:
    figures:
      agreement: 80.5556
      kl: 0.0263911
      npu_share: 100.0
      segments: 1
      wide_share: 0.0
      size: 11835113
    origin:
      model: 1f2c9957216127c7
      calibration: a3399b0cfd2341b5
      validation: cc6374596986946b
      target: c2496cf6a5eb1258
      recipe:
        task: classes
        effort: fast
        strict: true
      libraries: ml-dtypes==0.6.0 numpy==2.4.6 onnx==1.24.0 onnx-ir==1.2.0 onnxruntime==1.32.0 onnxscript==0.7.2 scipy==1.17.1 pillow==13.0.0 safetensors==0.8.0 timm==1.0.32 torch==2.14.1 torchvision==0.29.1 transformers==5.27.1
      source: 0.1.0+dde35855
    details: d734d9800fddf1e6
