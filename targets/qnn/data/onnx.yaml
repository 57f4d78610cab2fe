# ONNX ops as QNN ops. Where an ONNX op has several, each comes with the conditions under which it is chosen.
version: 1
native:
  Abs: ElementWiseAbs
  Add: ElementWiseAdd
  And: ElementWiseAnd
  ArgMax: Argmax
  ArgMin: Argmin
  Asin: ElementWiseAsin
  Atan: ElementWiseAtan
  AveragePool: &average_pool
    PoolAvg2d: [&planar {of: rank, max: 4}]
    PoolAvg3d: [&volume {of: rank, min: 5}]
  BatchNormalization: Batchnorm
  Cast: Cast
  Ceil: ElementWiseCeil
  Clip: ReluMinMax
  Concat: Concat
  ConstantOfShape: ConstantOfShape
  Conv:
    Conv2d: [*planar, {of: depthwise, one_of: [false]}]
    DepthWiseConv2d: [*planar, {of: depthwise, one_of: [true]}]
    Conv3d: [*volume]
  ConvTranspose: {TransposeConv2d: [*planar], TransposeConv3d: [*volume]}
  Cos: ElementWiseCos
  CumSum: CumulativeSum
  DepthToSpace: DepthToSpace
  DequantizeLinear: Dequantize
  Div: ElementWiseDivide
  Elu: Elu
  Equal: ElementWiseEqual
  Exp: ElementWiseExp
  Expand: ElementWiseMultiply
  Flatten: Reshape
  Floor: ElementWiseFloor
  GRU: Gru
  Gather: Gather
  GatherElements: GatherElements
  GatherND: GatherNd
  Gelu: Gelu
  Gemm: FullyConnected
  GlobalAveragePool: *average_pool
  GlobalMaxPool: &max_pool {PoolMax2d: [*planar], PoolMax3d: [*volume]}
  Greater: ElementWiseGreater
  GreaterOrEqual: ElementWiseGreaterEqual
  GridSample: GridSample
  GroupNormalization: GroupNorm
  HardSigmoid: ElementWiseNeuron
  HardSwish: HardSwish
  InstanceNormalization: InstanceNorm
  IsInf: IsInf
  IsNaN: IsNan
  LRN: Lrn
  LSTM: Lstm
  LayerNormalization: LayerNorm
  LeakyRelu: Prelu
  Less: ElementWiseLess
  LessOrEqual: ElementWiseLessEqual
  Log: ElementWiseLog
  LogSoftmax: LogSoftmax
  LpNormalization: L2Norm
  LpPool: L2Pool2d
  MatMul: MatMul
  Max: ElementWiseMaximum
  MaxPool: *max_pool
  MaxRoiPool: RoiPooling
  Min: ElementWiseMinimum
  Mod: {ElementWiseMod: [{of: fmod, max: 0}], ElementWiseFmod: [{of: fmod, min: 1}]}
  Mul: ElementWiseMultiply
  Neg: ElementWiseNeg
  NonMaxSuppression: NonMaxSuppression
  NonZero: NonZero
  Not: ElementWiseNot
  OneHot: OneHot
  Or: ElementWiseOr
  PRelu: Prelu
  Pad: Pad
  Pow: ElementWisePower
  QuantizeLinear: Quantize
  RMSNormalization: RmsNorm
  RandomUniformLike: RandomUniformLike
  Reciprocal: ElementWiseDivide
  ReduceMax: ReduceMax
  ReduceMean: ReduceMean
  ReduceMin: ReduceMin
  ReduceProd: ReduceProd
  ReduceSum: ReduceSum
  ReduceSumSquare: ReduceSumSquare
  Relu: Relu
  Reshape: Reshape
  Resize:
    ResizeNearestNeighbor: [{of: mode, one_of: [nearest]}]
    ResizeBilinear: [{of: mode, one_of: [linear]}]
    Resize: [{of: mode, one_of: [cubic]}]
  RoiAlign: RoiAlign
  RotaryEmbedding: RotaryEmbedding
  Round: ElementWiseRound
  STFT: Stft
  ScatterElements: ScatterElements
  ScatterND: ScatterNd
  Shape: Shape
  Sigmoid: Sigmoid
  Sign: ElementWiseSign
  Sin: ElementWiseSin
  Slice: StridedSlice
  Softmax: Softmax
  Softplus: ElementWiseSoftplus
  SpaceToDepth: SpaceToDepth
  Split: Split
  Sqrt: ElementWiseSquareRoot
  Squeeze: Reshape
  Sub: ElementWiseSubtract
  Sum: ElementWiseAdd
  Tanh: Tanh
  Tile: Tile
  TopK: TopK
  Transpose: Transpose
  Unsqueeze: Reshape
  Where: ElementWiseSelect
  Xor: ElementWiseXor

# These move values and compute none, so their output keeps the input's encoding. Otherwise the HTP leaves fixed point
# for most of them and returns garbage for SpaceToDepth and ScatterElements; the rest are spared a second rounding.
tied: [
  DepthToSpace, Expand, Flatten, Gather, GatherElements, GatherND, GlobalMaxPool, MaxPool, Pad, Reshape, Resize,
  ScatterElements, Slice, SpaceToDepth, Split, Squeeze, Tile, TopK, Transpose, Unsqueeze,
]

# The QNN ops take every input but the first as a fixed setting, on any backend.
constant_parameters: [
  BatchNormalization, Clip, CumSum, Expand, GroupNormalization, InstanceNormalization, OneHot, Pad, ReduceMax,
  ReduceMean, ReduceMin, ReduceProd, ReduceSum, ReduceSumSquare, Resize, Slice, Split, Tile, TopK,
]

# Inputs that every backend stores otherwise than the node's data.
ports:
  BatchNormalization:
    - &unsigned_scale {index: 1, types: [uint8, uint16], store: {type: uint8}}
    - &signed_scale {index: 1, store: {type: int8, symmetric: true}}
    - &bias {index: 2, store: bias}
    - {index: 3, store: float}
    - {index: 4, store: float}
  GroupNormalization: &scale_and_bias [*unsigned_scale, *signed_scale, *bias]
  InstanceNormalization: *scale_and_bias
  LayerNormalization: *scale_and_bias
  Pow:
    - {index: 1, store: data}
