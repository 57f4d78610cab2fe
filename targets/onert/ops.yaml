# How ONNX ops are spelt in Circle. A backend has an op in the types in which it has all the kernels that the op
# `needs` (kernels.yaml). The other keys are those of a target's op, and:
#   only:  the op is kept to these types, for the reason in `note`
#   plain: the op also works on integers and booleans
#   cases: nodes that meet `when` need further kernels
#   cpu, acl: more keys for those backends alone, whose limits are added to the others
version: 1

ops:
  # Layers
  Conv:
    needs: [CONV_2D, DEPTHWISE_CONV_2D]
    limits:
      - &one_or_two_axes {of: rank, min: 3, max: 4}
      - &explicit_pads {of: auto_pad, one_of: [NOTSET]}
      - &constant_parameters {of: constant_parameters, one_of: [true]}
    note: CONV_2D returns wrong values for groups, so each group becomes a convolution of its own
    acl:
      limits:
        - {of: dilation, max: 1, when: [{of: per_channel_filters, one_of: [false]}], source: docs, note: ACL ignores it}
  ConvTranspose:
    needs: [TRANSPOSE_CONV]
    only: []
    source: docs
    note: onert's kernel takes no bias, so the op is rewritten as a Conv
  Gemm: &product
    needs: [CONV_2D]
    cases:
      - {when: [{of: stored_weights, one_of: [false]}], needs: [BATCH_MATMUL], what: a product without constant weights}
    note: FULLY_CONNECTED is wrong with per-channel weights and lacks int8, so those layers become 1x1 convolutions
    limits: [{of: alpha, one_of: [1.0]}, {of: beta, one_of: [1.0]}]
  MatMul: {<<: *product, limits: []}

  # Pooling and resizing
  AveragePool:
    needs: [AVERAGE_POOL_2D]
    tied: true
    limits:
      - *one_or_two_axes
      - *explicit_pads
      - &undilated {of: dilation, max: 1}
      - {of: circle_divisor, one_of: [true], message: onert leaves padding out of an average only where it is SAME}
  MaxPool:
    needs: [MAX_POOL_2D]
    tied: true
    limits: [*one_or_two_axes, *explicit_pads, *undilated, &one_output {of: output_count, max: 1}]
  GlobalAveragePool: {needs: [MEAN]}
  GlobalMaxPool: {needs: [MAX_POOL_2D], tied: true, limits: [*one_or_two_axes]}
  Resize:
    needs: [RESIZE_BILINEAR]
    tied: true
    cases:
      - {when: [&nearest {of: mode, one_of: [nearest]}], needs: [RESIZE_NEAREST_NEIGHBOR], what: nearest resizing}
    limits:
      - {of: mode, one_of: [linear, nearest]}
      - {of: antialias, one_of: [0]}
      - {of: resizes_maps_exactly, one_of: [true], message: "onert resizes height and width only, by the ratio of sizes"}
      - {of: sampling, one_of: [half_pixel, align_corners, asymmetric], when: [{of: mode, one_of: [linear]}]}
      - {of: repeats_cells, one_of: [true], when: [*nearest], message: onert's nearest resizing only repeats cells}
    cpu:
      limits:
        - {of: sampling, one_of: [align_corners, asymmetric], types: [int8], source: compiler, note: wrong values}
    acl:
      limits:
        - {of: sampling, one_of: [asymmetric], source: docs, note: ACL ignores the other modes}

  # Arithmetic
  Add:
    needs: [ADD]
    plain: true
    limits:
      - &no_bytes {of: plain_types, one_of: [bool, int32, int64], source: compiler, note: uint8 is taken for codes}
  Sub: {needs: [SUB], plain: true, limits: [*no_bytes]}
  Mul: {needs: [MUL], plain: true, limits: [*no_bytes]}
  Div: {needs: [DIV]}
  Pow:
    needs: [POW]
    limits: [{of: plain_types, one_of: [], message: onert raises only floats to a power, source: compiler}]
  Max: {needs: [MAXIMUM], tied: true, limits: [&two_operands {of: input_count, min: 2, max: 2}]}
  Min: {needs: [MINIMUM], tied: true, limits: [*two_operands]}
  Abs: {needs: [ABS]}
  Cos: {needs: [COS]}
  Exp: {needs: [EXP]}
  Floor: {needs: [FLOOR]}
  Log: {needs: [LOG]}
  Neg: {needs: [NEG]}
  Round: {needs: [ROUND]}
  Sin: {needs: [SIN]}
  Sqrt: {needs: [SQRT]}
  Ceil: {needs: [NEG, FLOOR]}

  # Activations
  Relu: {needs: [ADD], note: "fused into the op before it, or into adding zero"}
  Clip:
    needs: [ADD]
    cases: [{when: [{of: is_relu_or_relu6, one_of: [false]}], needs: [MAXIMUM, MINIMUM], what: this Clip}]
    limits: [*constant_parameters]
  Elu: {needs: [ELU], limits: [{of: alpha, one_of: [1.0]}]}
  Gelu: {needs: [GELU]}
  HardSigmoid:
    needs: [ADD, MUL]
    fixed:
      uint8: {scale: 0.00392156862745098, zero_point: 0}
      int8: {scale: 0.00392156862745098, zero_point: -128}
    limits: [{of: rising, one_of: [true], message: onert needs an alpha above zero}]
    note: the codes span 0 to 1, so that saturation does the clipping
  LeakyRelu: {needs: [LEAKY_RELU]}
  PRelu: {needs: [PRELU]}
  Sigmoid:
    needs: [LOGISTIC]
    acl: {fixed: {uint8: &unit_uint8 {scale: 0.00390625, zero_point: 0}}}
  Tanh:
    needs: [TANH]
    acl: {fixed: {uint8: &signed_unit {scale: 0.0078125, zero_point: 128}}}
  Softplus: {needs: [ABS, NEG, EXP, LOG, RELU, ADD]}
  Softmax:
    needs: [SOFTMAX]
    acl: {fixed: {uint8: *unit_uint8, int8: {scale: 0.00390625, zero_point: -128}}}
  LogSoftmax: {needs: [LOG_SOFTMAX]}

  # Normalizations and reductions
  LayerNormalization: &normalization
    needs: [MEAN, SUB, MUL, ADD, RSQRT]
    limits: [*one_output]
  InstanceNormalization: {<<: *normalization, limits: []}
  LpNormalization:
    needs: [L2_NORMALIZATION]
    fixed: {uint8: *signed_unit}
    limits: [{of: p, one_of: [2]}]
  ReduceMean: {needs: [MEAN], limits: [*constant_parameters]}
  ReduceSum: {needs: [SUM], limits: [*constant_parameters]}
  ReduceMax: {needs: [REDUCE_MAX], tied: true, limits: [*constant_parameters]}
  ReduceMin: {needs: [NEG, REDUCE_MAX], limits: [*constant_parameters], note: the maximum of the negated values}
  ReduceProd: {needs: [REDUCE_PROD], limits: [*constant_parameters]}
  ReduceL2: {needs: [MUL, SUM, SQRT], limits: [*constant_parameters]}
  ArgMax: {needs: [ARG_MAX], limits: [&first_index {of: select_last_index, one_of: [0]}]}
  ArgMin: {needs: [ARG_MIN], limits: [*first_index]}

  # Logic
  Equal: {needs: [EQUAL], plain: true, tied: true, limits: [*no_bytes]}
  Greater: {needs: [GREATER], plain: true, tied: true, limits: [*no_bytes]}
  GreaterOrEqual: {needs: [GREATER_EQUAL], plain: true, tied: true, limits: [*no_bytes]}
  Less: {needs: [LESS], plain: true, tied: true, limits: [*no_bytes]}
  LessOrEqual: {needs: [LESS_EQUAL], plain: true, tied: true, limits: [*no_bytes]}
  And: {needs: [LOGICAL_AND], plain: true, only: []}
  Or: {needs: [LOGICAL_OR], plain: true, only: []}
  Xor: {needs: [NOT_EQUAL], plain: true, only: []}
  Not: {needs: [LOGICAL_NOT], plain: true, only: []}
  Where: {needs: [SELECT_V2], plain: true}
  Cast:
    needs: [CAST]
    plain: true
    only: [fp32]
    source: compiler
    note: CAST would take 8-bit codes for the numbers that they stand for
    acl: {limits: [{of: plain_types, one_of: [bool, int32, uint8]}]}

  # Moving data
  Identity: &reshape {needs: [RESHAPE], plain: true, tied: true}
  Reshape: *reshape
  Flatten: *reshape
  Squeeze: *reshape
  Unsqueeze: *reshape
  Transpose: {needs: [TRANSPOSE], plain: true, tied: true}
  Concat: {needs: [CONCATENATION], plain: true, tied: [int8]}
  Split: {needs: [SLICE], plain: true, tied: true, note: "written as slices, since SPLIT_V returns wrong values"}
  Slice:
    needs: [SLICE, GATHER]
    plain: true
    tied: true
    limits: [*constant_parameters]
    note: SLICE has no steps and is wrong at rank 5, so those slices become gathers
  Gather: {needs: [GATHER], plain: true, tied: true, note: "negative indices, which GATHER gets wrong, are made positive"}
  Pad:
    needs: [PAD]
    tied: true
    cases: [{when: [{of: fills_with_zero, one_of: [false]}], needs: [PADV2], what: padding with another value than zero}]
    limits: [{of: mode, one_of: [constant]}, *constant_parameters, {of: padding, min: 0}, {of: rank, max: 4}]
  Expand: {needs: [BROADCAST_TO], plain: true}
  Tile: {needs: [TILE]}
  DepthToSpace:
    needs: [DEPTH_TO_SPACE]
    tied: true
    cases: [{when: [{of: mode, one_of: [CRD]}], needs: [GATHER], what: the mode CRD}]
  SpaceToDepth: {needs: [SPACE_TO_DEPTH], tied: true}
