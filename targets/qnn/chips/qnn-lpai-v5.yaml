version: 1
extends: ../data/backend.yaml
description: Qualcomm Low Power AI engine v5
table: lpai-v5
chip: {backend: LPAI}
arithmetic:
  int8: &symmetric {symmetric: true, weights: {8: {type: int8, symmetric: true}}}
  int16: *symmetric
precisions: {int8: int8, sfixed16: int16}
auto: [int8, int16]
# A symmetric encoding cannot clamp, so the activation is an op of the fused group.
fusions:
  - {first: [Conv, ConvTranspose, Gemm, Add], then: [Relu, Clip]}
ops:
  BatchNormalization:
    ports:
      - {index: 1, store: float}
      - {index: 2, store: float}
      - {index: 3, store: float}
      - {index: 4, store: float}
