version: 1
extends: ../data/backend.yaml
description: Qualcomm Hexagon Tensor Accelerator (HTA)
table: hta
chip: {backend: HTA}
arithmetic:
  uint8: &unsigned_weights {weights: {8: {type: uint8}}}
  uint16: *unsigned_weights
precisions: {int8: uint8, uint8: uint8, uint16: uint16}
auto: [uint8, uint16]
limits:
  - {of: largest_rank, max: 4, source: docs}
  - {of: static_shapes, one_of: [true], source: docs}
  - {unchecked: limits on attributes and on the type of each input, source: docs}
ops:
  Concat:
    limits:
      - {of: axis, one_of: [1], source: docs}
      - {of: output_channels, max: 4096, when: [{of: channels_in_32s, one_of: [false]}], source: docs}
