# The HTP, where its compiler says more than the op table, or something else. Found with one-op graphs on QNN SDK 2.53,
# as ONNX Runtime's QNN provider hands them over.
version: 1

# The table's 16-bit column promises unsigned activations only. These ops also take signed ones. So does Clip, but
# a symmetric encoding cannot do its clamping.
signed_16: [
  Abs, Add, Asin, Atan, Cast, Ceil, Concat, Conv, ConvTranspose, Cos, Div, Elu, Equal, Exp, Flatten, Floor, Gather,
  GatherElements, Gelu, Gemm, GlobalMaxPool, Greater, GreaterOrEqual, LayerNormalization, Less, LessOrEqual, Log,
  LpNormalization, MatMul, Max, MaxPool, Min, Mul, Neg, PRelu, Pad, Reciprocal, ReduceMax, ReduceMean, ReduceSum, Relu,
  Reshape, Resize, Round, Sigmoid, Sign, Sin, Slice, Softmax, Softplus, Split, Sqrt, Squeeze, Sub, Tanh, Transpose,
  Unsqueeze, Where,
]

# Ops that stop at rank 4, in all types or in some. The others go to rank 5.
rank_4:
  - ops: [
      And, ArgMax, ArgMin, Asin, Atan, BatchNormalization, Ceil, Cos, CumSum, Elu, Floor, GatherElements, GatherND,
      GroupNormalization, HardSwish, LayerNormalization, Log, LogSoftmax, LpNormalization, Neg, Not, Or, Round,
      ScatterElements, Sign, Sin, Softplus, Sqrt, TopK, Xor,
    ]
  - {ops: [Gelu], types: [uint8, uint16, int16, bf16]}
  - {ops: [Cast, GridSample, HardSigmoid, Max, Min], types: [fp16, bf16]}
  - {ops: [Clip, Exp, LeakyRelu, PRelu, Relu], types: [bf16]}
  # The provider may merge a Reshape with the change of layout beside it, into a Transpose of the same rank.
  - {ops: [Reshape, Resize, Softmax, Transpose], types: [int16]}

# The provider takes these nodes whatever the op, and its casts between int64 and int32 then crash the compiler.
traps_of_every_op:
  - {of: rank_5_int64, one_of: [false], message: an int64 tensor of rank 5 crashes the HTP compiler}

# `add` and `drop` correct the table's types. `limits` are those that the compiler enforces. It does not enforce
# `traps`: it takes the node, in float too, and then computes something else or fails on the whole model. So the CPU
# fallback is no way round a trap. The other keys are those of any op.
ops:
  # Layers
  Conv:
    limits:
      - {of: rank, max: 4, types: [int16]}
      - &constant_weights {of: constant_second_input, one_of: [true], types: [int16]}
      - &bias {of: constant_bias_per_channel, one_of: [true], types: &fixed [uint8, uint16, int16]}
      - &no_bias
        of: input_count
        max: 2
        types: *fixed
        when: [{of: constant_second_input, one_of: [false]}]
        message: a bias needs constant weights
      - {of: dilation, max: 1, when: [{of: rank, min: 5}]}
      - of: strided
        one_of: [false]
        types: [uint8]
        when: [{of: depthwise, one_of: [true]}, {of: kernel, max: 2}]
        message: in uint8 a strided 2x2 depthwise Conv is wrong
    traps:
      - of: strided
        one_of: [false]
        when: [{of: depthwise, one_of: [true]}, {of: dilated, one_of: [true]}]
        message: a depthwise Conv cannot have both a stride and a dilation
      - &planar_if_computed {of: rank, max: 4, when: [{of: constant_second_input, one_of: [false]}]}
  ConvTranspose:
    limits:
      - {of: dilation, max: 1}
      - {of: group, max: 1, types: *fixed}
      - {of: rank, max: 4, types: [int16]}
      - *constant_weights
      - *bias
      - *no_bias
    traps:
      - {of: padded, one_of: [false], when: [{of: rank, min: 5}]}
      - *planar_if_computed
  Gemm:
    limits:
      - {of: constant_second_input, one_of: [true]}
      - {of: constant_bias_per_channel, one_of: [true]}
      - {of: alpha, one_of: [1]}
      - {of: beta, one_of: [1]}
  PRelu:
    limits:
      - {of: second_input_size, max: 1, types: [uint16, int16], when: [{of: second_input_rank, min: 2}]}

  # Pools
  AveragePool:
    limits:
      - &undilated {of: dilation, max: 1}
    traps:
      - {of: overhanging_window, one_of: [false]}
      # Counting the pads is right for the usual 3x3 window only.
      - {of: kernel, one_of: [3], when: &counts_pads [{of: count_include_pad, min: 1}, {of: padded, one_of: [true]}]}
      - {of: stride, max: 2, when: *counts_pads}
      - {of: rank, max: 4, when: *counts_pads}
      # The compiler would take the Pad in as counted pads.
      - &after_pad {of: after_pad, one_of: [false], message: an average straight after a Pad is wrong}
  GlobalAveragePool:
    traps: [*after_pad]
  ReduceMean:
    traps:
      - *after_pad
  MaxPool:
    limits:
      - *undilated
      - {of: output_count, max: 1}
    traps:
      - &one_image {of: batch, max: 1, types: [bf16], when: [{of: rank, max: 4}, {of: dilated, one_of: [false]}]}
  GlobalMaxPool:
    traps: [*one_image]

  # Normalization
  BatchNormalization:
    drop: [uint8, uint16]
    note: The QNN provider folds the statistics itself, and for some of them the result is garbage.
  LayerNormalization:
    bias_in_steps: [uint8]
    limits:
      - {of: on_last_axis, one_of: [true]}
      - {of: output_count, max: 1}
      - {of: constant_parameters, one_of: [true], types: *fixed}
  LpNormalization:
    limits:
      - {of: p, one_of: [2]}
  LRN:
    limits:
      - {of: rank, min: 3, max: 4}

  # Activations
  # The compiler merges these into the op before them, even across a Q/DQ pair.
  Relu: {by_clamping: true}
  Clip:
    by_clamping: true
    limits:
      - {of: lower_bound, one_of: [0], types: *fixed}
  HardSigmoid:
    drop: [bf16, plain]
    note: The table speaks for all of ElementWiseNeuron, and this member has fewer types.
    fixed: {uint16: &zero_to_one {scale: 0.0000152587890625}}
  Sigmoid:
    fixed: {uint16: *zero_to_one, int16: &signed_unit {scale: 0.000030517578125}}
  Tanh:
    fixed: {uint16: {scale: 0.000030517578125, zero_point: 32768}, int16: *signed_unit}
  Softmax:
    # Unsigned outputs may be finer than 1/256 and 1/65536; signed ones are ignored. A uint8 scale is cut to whole
    # steps of 2**-16, which multiplies the result by up to 2. A uint16 one far under 2**-22 returns garbage.
    scale_step: {uint8: 0.0000152587890625}
    smallest_scale: {uint16: 0.0000002384185791015625}
    fixed: {int16: *signed_unit}
    limits:
      - {of: axis_length, max: 511, types: [uint8], message: a uint8 Softmax over 512 values or more loses up to 6 dB}
  Log:
    # With a finer step than about 2**-14, every output is the lowest code.
    smallest_scale: {uint16: 0.0001220703125, int16: 0.0001220703125}
  HardSwish: {add: [bf16], note: The compiler takes it in bf16.}
  Softplus: {add: [uint8, uint16, int16, fp16], note: "It runs as an ElementWiseNeuron, to about 40 dB in any type."}

  # Selecting and moving
  ArgMax: {limits: &first_index [{of: select_last_index, one_of: [0]}]}
  ArgMin: {limits: *first_index}
  CumSum:
    limits:
      - {of: exclusive, one_of: [0]}
      - {of: reverse, one_of: [0]}
      - {of: sums_on_last_axis, one_of: [true], types: [uint8]}
  Gather:
    limits:
      - of: many_short_rows
        one_of: [false]
        types: *fixed
        message: in fixed point a Gather of more than 24 rows of 4, 8, 16 or 32 values is wrong
      - {unchecked: computed indices must not be negative, when: [{of: constant_second_input, one_of: [false]}], source: table}
    traps:
      - {of: second_input_rank, max: 1, when: [{of: axis, min: 1}]}
      - {of: negative_indices, one_of: [false]}
      - {of: largest_rank, max: 4}
  GatherND: &float_only {drop: [uint8, uint16], note: The QNN provider leaves it in float.}
  ScatterND:
    <<: *float_only
    limits:
      - {of: reduction, one_of: [none, add, mul]}
  ScatterElements:
    limits:
      - {of: reduction, one_of: [none, add, mul, max], types: [uint8]}
      - {of: reduction, one_of: [none, add, mul], types: [uint16]}
      - {of: reduction, one_of: [none], types: [fp16, plain]}
  Split:
    limits:
      - {of: unread_outputs, one_of: [false], types: *fixed, message: a Split with an unread output runs in float}
  TopK: *float_only
  RoiAlign:
    <<: *float_only
    limits:
      - {of: mode, one_of: [avg]}
  Pad:
    limits:
      - {of: mode, one_of: [constant, reflect, edge]}
      - {of: input_count, max: 2, types: [int16], message: "in sfixed16 a Pad takes no value, not even zero"}
      - {of: nonzero_fill, one_of: [false], types: [uint8, uint16]}
      - {of: listed_axes, one_of: [false]}
      - of: end_pad_beside_others
        one_of: [false]
        types: *fixed
        when: [{of: mode, one_of: [constant]}]
        message: beside other pads, one at the end of an axis may be filled with the lowest code
    traps:
      - {of: mode, one_of: [constant, reflect, wrap], types: [fp16, bf16], message: an edge Pad is wrong in float}
      - {of: equal_pads_on_both_sides, one_of: [true], types: [fp16, bf16]}
      - of: after_pad
        one_of: [false]
        when: [{of: mode, one_of: [constant]}]
        message: a constant Pad straight after a Pad is wrong
  Resize:
    limits:
      - {of: antialias, one_of: [0]}
      - {of: rank, min: 3}
      - {of: resized_batch_or_channels, one_of: [false]}
      - {of: coordinate_transformation_mode, one_of: [half_pixel, pytorch_half_pixel, align_corners, asymmetric]}
    traps:
      - {of: scales_that_give_whole_sizes, one_of: [true]}
      - of: nearest_rule
        one_of: [asymmetric with floor, half_pixel with round_prefer_ceil, align_corners with round_prefer_ceil]
  Transpose:
    limits:
      - {of: has_int64, one_of: [false]}

  # Integers and booleans
  Cast:
    drop: [bf16]
    note: The compiler refuses it in bf16.
    limits:
      - {of: cast, one_of: [bool to float, uint8 to float], types: *fixed}
      - of: cast
        one_of: [bool to float, uint8 to float, int32 to float, int64 to float, float to int32, float to bool]
        types: [fp16]
      - of: cast
        one_of: [bool to uint8, bool to int32, uint8 to int32, int32 to bool, int32 to int64, int64 to bool, int64 to int32]
        types: [plain]
  Equal:
    limits:
      - {of: input_type, one_of: [float, int32, int64]}

  # The table has these, and the QNN provider reaches them in float or not at all.
  GRU: &unrolled {drop: [uint8, uint16], note: The QNN provider leaves it in float. Unrolled it is fixed point.}
  LSTM: *unrolled
  IsInf: &unreachable {drop: [uint8, uint16, fp16, plain], note: The QNN provider does not hand it over.}
  Mod: *unreachable
  NonMaxSuppression: *unreachable
  NonZero: *unreachable
  OneHot:
    add: [fp16]
    note: The QNN provider hands it over in float.
    limits:
      - {of: rank, max: 2}
  RandomUniformLike: *unreachable
