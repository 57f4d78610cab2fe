version: 1
extends: ../data/backend.yaml
description: Qualcomm Hexagon DSP v66 (Snapdragon 865, QRB5165)
table: dsp
chip: {backend: DSP, arch: v66}
soc: 21
socs:
  - {number: 21, names: [SM8250, QRB5165]}
  - {number: 25, names: [SM7250]}
  - {number: 40, names: [SM6225]}
arithmetic:
  uint8: {weights: {8: {type: uint8}}}
precisions: {int8: uint8, uint8: uint8}
auto: [uint8]
limits:
  - {of: largest_rank, max: 4, source: docs}
  - {of: static_shapes, one_of: [true], source: docs}
  - {unchecked: limits on attributes and on the type of each input, source: docs}
