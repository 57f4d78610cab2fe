version: 1
extends: onert-cpu
description: Samsung ONE runtime, acl_cl backend (Arm Compute Library on a GPU)
table: acl_cl
chip: {backend: acl_cl}

# onert hands ACL one scale and one zero point per tensor.
arithmetic:
  uint8:
    weights:
      8: {per_channel: false}
  int8:
    weights:
      8: {per_channel: false}
# ACL has no int8 convolutions or pools. uint8 holds the same values, without a trip to the cpu backend at each layer.
precisions: {int8: uint8}

limits:
  - {of: static_shapes, one_of: [true], source: docs}
  - {of: empty_tensors, one_of: [false], source: docs}
  - {of: largest_rank, max: 4, source: docs, note: most of ACL's kernels stop at four dimensions}
  - {of: plain_types, one_of: [bool, int32, int64, uint8], source: compiler}
  - {of: plain_types, one_of: [bool, int32, uint8], types: [plain]}
