# The kernels of each onert backend, by Circle operator. fp32 also stands for int32 and bool.
version: 1

# As onert's list of supported operations has them. DEQUANTIZE is listed by its input type.
listed:
  - kernels: [ADD, ARG_MAX, ARG_MIN, CONCATENATION, EXPAND_DIMS, PAD, RESHAPE, RESIZE_BILINEAR, SOFTMAX, SQUEEZE, SUB]
    cpu: [fp32, uint8, int8]
    acl_cl: [fp32, uint8, int8]
    acl_neon: [fp32, uint8, int8]
  - kernels: [MUL]
    cpu: [fp32, uint8, int8]
    acl_cl: [fp32, uint8, int8]
    acl_neon: [fp32, int8]
  - kernels: [AVERAGE_POOL_2D, CONV_2D, DEPTHWISE_CONV_2D, DEPTH_TO_SPACE, MAX_POOL_2D, PADV2]
    cpu: [fp32, uint8, int8]
    acl_cl: [fp32, uint8]
    acl_neon: [fp32, uint8]
  - kernels: [PRELU, RESIZE_NEAREST_NEIGHBOR]
    acl_cl: [fp32, uint8, int8]
    acl_neon: [fp32, uint8, int8]
  - kernels:
      [BATCH_TO_SPACE_ND, EQUAL, FULLY_CONNECTED, GATHER, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, LOGISTIC, MAXIMUM,
       MEAN, MINIMUM, NOT_EQUAL, SLICE, SPACE_TO_BATCH_ND, SPACE_TO_DEPTH, SPLIT, TANH, TRANSPOSE]
    cpu: [fp32, uint8]
    acl_cl: [fp32, uint8]
    acl_neon: [fp32, uint8]
  - kernels: [DEQUANTIZE]
    cpu: [uint8, int8]
    acl_cl: [uint8, int8]
    acl_neon: [uint8, int8]
  - kernels: [PACK, RELU, RELU6, STRIDED_SLICE, UNPACK]
    cpu: [fp32]
    acl_cl: [fp32, uint8]
    acl_neon: [fp32, uint8]
  - kernels: [CAST, SUM]
    cpu: [fp32, uint8]
    acl_cl: [fp32, uint8]
    acl_neon: [fp32]
  - kernels: [EMBEDDING_LOOKUP, HASHTABLE_LOOKUP, TRANSPOSE_CONV]
    acl_cl: [fp32, uint8]
    acl_neon: [fp32, uint8]
  - kernels: [REDUCE_MAX, REDUCE_MIN]
    cpu: [fp32]
    acl_cl: [fp32, uint8]
    acl_neon: [fp32]
  - kernels: [DIV, L2_NORMALIZATION]
    cpu: [fp32, uint8]
    acl_cl: [fp32]
    acl_neon: [fp32]
  - kernels: [SPLIT_V]
    cpu: [fp32, uint8]
    acl_cl: [fp32, uint8]
  - kernels:
      [ABS, EXP, FLOOR, LEAKY_RELU, LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, NEG, REVERSE_V2, RSQRT, SQRT,
       SQUARED_DIFFERENCE]
    cpu: [fp32]
    acl_cl: [fp32]
    acl_neon: [fp32]
  - kernels: [QUANTIZE, RANK, SHAPE]
    cpu: [fp32, uint8, int8]
  - kernels: [INSTANCE_NORM, L2_POOL_2D, LOCAL_RESPONSE_NORMALIZATION, LSTM, RNN]
    acl_cl: [fp32]
    acl_neon: [fp32]
  - kernels: [ONE_HOT]
    cpu: [fp32]
    acl_cl: [fp32]
  - kernels: [CUSTOM, LOG_SOFTMAX, TILE]
    cpu: [fp32, uint8]
  - kernels: [TOPK_V2]
    acl_neon: [fp32]
  - kernels:
      [ADD_N, BATCH_MATMUL, BROADCAST_TO, COS, EINSUM, ELU, FILL, FUSED_BATCH_NORM, IF, LOG, MATRIX_BAND_PART, POW,
       RANGE, REDUCE_ALL, REDUCE_ANY, REDUCE_PROD, ROUND, SELECT, SELECT_V2, SIN, SQUARE,
       UNIDIRECTIONAL_SEQUENCE_LSTM, WHILE, ZEROS_LIKE]
    cpu: [fp32]
  - kernels: [ERF, STATELESS_RANDOM_UNIFORM]
    cpu: [uint8]

# Where the list is wrong. "compiler" was seen by running onert 0.1.0; "docs" was read in onert's source.
corrections:
  - {kernels: [ARG_MAX, ARG_MIN], cpu: [fp32, uint8], source: compiler, note: the int8 kernel returns wrong indices}
  - {kernels: [DIV, TILE], cpu: [fp32], source: compiler, note: the listed uint8 kernel refuses to run}
  - {kernels: [GELU, RMS_NORM], cpu: [fp32], source: compiler, note: newer than onert's list}
  - {kernels: [MAX_POOL_2D], cpu: [fp32, uint8], source: compiler, note: the listed int8 kernel refuses to run}
  - {kernels: [REDUCE_MIN], cpu: [], source: compiler, note: the listed kernel refuses to run}
  - {kernels: [RESIZE_BILINEAR], cpu: [fp32, int8], source: compiler, note: the uint8 kernel always rounds down}
  - {kernels: [SUM], cpu: [fp32], source: compiler, note: the uint8 kernel wraps round where it should saturate}
  - {kernels: [SPLIT_V], cpu: [], source: compiler, note: returns wrong values}
  - {kernels: [LOGICAL_NOT], acl_cl: [], acl_neon: [], source: docs, note: "inverts bits, so that true stays true"}
  - {kernels: [PADV2], acl_cl: [], acl_neon: [], source: docs, note: always fills with zero}
  - {kernels: [RESIZE_NEAREST_NEIGHBOR], acl_neon: [], source: docs, note: acl_neon has no such kernel}
