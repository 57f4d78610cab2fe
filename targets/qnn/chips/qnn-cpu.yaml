version: 1
extends: ../data/backend.yaml
description: Qualcomm QNN backend for the CPU
table: cpu
chip: {backend: CPU}
arithmetic:
  uint8: {weights: {8: {type: uint8}}}
  fp32: {}
precisions: {int8: uint8, uint8: uint8}
auto: [uint8]
