# The ops of the M57. Axera's table names no types, so tables.py gives each row those of its kind.
# A limit with no `source` is the table's own.
version: 1

# Ops of Axera's own, which no ONNX model holds.
vendor_only: [Bevpool, InverseSigmoid, SpatialTransformer]
# Ops that also work on integers or booleans as they are, and those that work on nothing else.
also_plain:
  [Abs, Add, ArgMax, ArgMin, Cast, Clip, Concat, Constant, ConstantOfShape, CumSum, Div, Equal, Expand, Flatten, Gather,
   GatherElements, GatherND, Greater, GreaterOrEqual, Identity, Less, LessOrEqual, Max, Min, Mul, Neg, Pad, ReduceMax,
   ReduceMin, ReduceSum, Reshape, ScatterElements, ScatterND, Slice, Split, Squeeze, Sub, Tile, Transpose, Unsqueeze,
   Where]
only_plain: [And, Not, Xor]
# The ops that the build guide vouches for as FP32 layers.
also_fp32: [Add, Concat, Div, LeakyRelu, Mul, Relu, Sigmoid, Softmax, Sub]

ops:
  Abs: {}
  Add: {}
  And: {}
  ArgMax: &first_index
    limits: [{of: select_last_index, one_of: [0]}]
  ArgMin: *first_index
  AveragePool:
    limits:
      - &explicit_pads {of: auto_pad, one_of: [NOTSET]}
      - {of: count_include_pad, one_of: [1]}
      - {when: [{of: ceil_mode, one_of: [1]}], unchecked: the table does not mention ceil_mode}
      - {when: [{of: dilated, one_of: [true]}], unchecked: the table does not mention dilations}
  BatchNormalization:
    limits: [{of: training_mode, one_of: [0]}]
    ports: [{index: 1, store: float}, {index: 2, store: float}, {index: 3, store: float}, {index: 4, store: float}]
    note: momentum is not supported; inference ignores it, so the hand-over drops it
  Cast:
    limits:
      - {of: result_type, one_of: [uint8, int8, uint16, int16, uint32, int32, float32]}
  Ceil: {}
  Clip: {}
  Concat: {}
  Constant: {}
  ConstantOfShape: {}
  Conv:
    limits: [*explicit_pads]
    note: slower when grouped and dilated
  ConvTranspose:
    limits:
      - *explicit_pads
      - {of: dilations, one_of: [1]}
      - {of: output_shape_given, one_of: [false]}
      - {of: output_padding_beyond_pads, one_of: [false]}
    note: slower when depthwise
  Cos: {}
  CumSum:
    limits: [{of: exclusive, one_of: [0]}, {of: reverse, one_of: [0]}]
  DepthToSpace: {tied: true}
  Div: {}
  Elu: {}
  Equal: {}
  Erf: {}
  Exp: {}
  Expand: {tied: true}
  Flatten: {tied: true}
  Floor: {}
  Gather:
    tied: true
    limits: [{of: index_rank, one_of: [1]}]
  GatherElements: {tied: true}
  GatherND: {tied: true}
  Gelu: {}
  Gemm:
    limits: [{of: alpha, one_of: [1.0]}, {of: beta, one_of: [1.0]}]
    ports: [{index: 2, store: float, constant: true}]
  GlobalAveragePool: {}
  GlobalMaxPool: {tied: true}
  Greater: {}
  GreaterOrEqual: {}
  GridSample:
    ports:
      - {index: 0, store: &signed_16 {type: int16, symmetric: true}}
      - {index: 1, store: *signed_16}
  GroupNormalization:
    ports: &float_affine [{index: 1, store: float, constant: true}, {index: 2, store: float, constant: true}]
  HardSigmoid: {}
  HardSwish: {}
  Identity: {tied: true}
  InstanceNormalization: {ports: *float_affine}
  LayerNormalization:
    ports: *float_affine
    limits: [&last_axis {of: on_last_axis, one_of: [true], message: axera-m57 normalizes over the last axis only}]
  LeakyRelu: {}
  Less: {}
  LessOrEqual: {}
  LogSoftmax: {}
  LpNormalization:
    limits: [*last_axis, {of: p, one_of: [1, 2]}]
  LSTM:
    limits:
      - {of: custom_activations, one_of: [false]}
      - {of: cell_clip, one_of: [false]}
      - {of: input_forget, one_of: [0]}
      - {of: layout, one_of: [0]}
      - {of: sequence_lengths, one_of: [false]}
      - {of: peepholes, one_of: [false]}
  MatMul:
    ports:
      - {index: 0, store: *signed_16, when: &two_activations [{of: constant_operands, max: 0}]}
      - {index: 1, store: *signed_16, when: *two_activations}
    note: two activations are read as symmetric int16, as Axera's own Q/DQ exporter writes them
  Max: {}
  MaxPool:
    tied: true
    limits: [*explicit_pads, {of: dilations, one_of: [1]}, {of: storage_order, one_of: [0]}]
  Min: {}
  Mish: {}
  Mul: {}
  Neg: {}
  Not: {}
  Pad:
    tied: true
    limits: [{of: mode, one_of: [constant]}, {of: axes_input, one_of: [false]}]
  Pow:
    limits: [{of: scalar_constant_exponent, one_of: [true]}]
  PRelu:
    limits: [{of: one_slope_per_channel, one_of: [true], when: [{of: rank, one_of: [4]}]}]
  ReduceL2: &reduction
    limits: [{of: noop_with_empty_axes, one_of: [0]}]
  ReduceMax: {<<: *reduction, tied: true}
  ReduceMean: *reduction
  ReduceMin: {<<: *reduction, tied: true}
  ReduceSum: *reduction
  Relu: {}
  Reshape: {tied: true}
  Resize:
    tied: true
    limits:
      - {of: mode, one_of: [nearest, linear]}
      - {of: nearest_mode, one_of: [round_prefer_ceil], when: [{of: mode, one_of: [nearest]}]}
      - unchecked: the table does not mention coordinate_transformation_mode
      - {when: [{of: antialias, one_of: [1]}], unchecked: the table does not mention antialias}
    note: linear mode ignores nearest_mode, so there the hand-over sets it
  RMSNormalization: {}
  RoiAlign:
    limits: [{of: sampling_ratio, min: 1}]
  RotaryEmbedding: {}
  Round: {}
  ScatterElements: {}
  ScatterND: {}
  Sigmoid: {}
  Silu: {note: "written as Sigmoid and Mul, which Pulsar2 fuses"}
  Sin: {}
  Slice: {tied: true}
  Softmax: {}
  Softplus: {}
  SpaceToDepth: {tied: true}
  Split: {tied: true}
  Sqrt: {}
  Squeeze: {tied: true}
  Sub: {}
  Swish: {}
  Tanh: {}
  Tile: {tied: true}
  TopK: {tied: true}
  Transpose: {tied: true}
  Unsqueeze: {tied: true}
  Where: {}
  Xor: {}
