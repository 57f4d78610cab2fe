# Three pretrained classifiers on four chips. Run make_samples.py first; the weights are downloaded.
version: 1

defaults:
  calib: samples/calib
  eval: samples/eval
  target: [bpu-x3, bpu-x5, qnn-htp, axera-m57]
  task: classes
  precision: int8
  effort: fast
  limits: {seconds: 600, memory_gb: 4}

cases:
  - name: resnet18
    model: timm:resnet18.a1_in1k
    strict: true
  - name: mobilenetv2
    model: timm:mobilenetv2_100.ra_in1k
  - name: mobilenetv3
    model: timm:mobilenetv3_large_100.ra_in1k
