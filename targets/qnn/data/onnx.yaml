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

# These move values and compute none. Their output keeps the input's encoding: the HTP leaves fixed point, or returns
# garbage, for most of them otherwise, and the rest are spared a second rounding.
tied: [
  DepthToSpace, Expand, Flatten, Gather, GatherElements, GatherND, GlobalMaxPool, MaxPool, Reshape, Resize, Slice,
  SpaceToDepth, Split, Squeeze, Tile, TopK, Transpose, Unsqueeze,
]

# What the QNN op cannot express, on any backend.
limits:
  Clip: [&constant {of: constant_parameters, one_of: [true], source: docs}]
