# Every QNN op, and the backends that implement it (June 2026).
#
# htp-16 and htp-8 promise one combination of fixed-point types of that width, as a rule the unsigned one.
# htp-plain is for integers and booleans that are not quantized.
version: 1
ops:
  ArgbToRgb: cpu-fp32 cpu-int8 gpu dsp
  Argmax: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 htp-plain dsp
  Argmin: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  AxisAlignedBboxTransform: cpu-fp32
  Batchnorm: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  BatchPermutation: cpu-fp32
  BatchToSpace: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  BboxTransform: cpu-fp32
  BoxWithNmsLimit: cpu-fp32 dsp
  Buffer: cpu-fp32 lpai-v5 lpai-v6 htp-fp16 htp-16
  Cast: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ChannelShuffle: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  Col2Im: cpu-fp32
  CollectRpnProposals: cpu-fp32
  CombinedNms: cpu-fp32
  Concat: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ConstantOfShape: cpu-fp32
  Conv1d: cpu-fp32
  Conv2d: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  Conv3d: cpu-fp32 cpu-int8 htp-fp16 htp-16 htp-8 dsp
  Convert: cpu-fp32 cpu-int8 lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 htp-plain dsp
  Correlation1D: cpu-fp32 dsp
  CreateSparse: cpu-fp32 htp-8
  CropAndResize: cpu-fp32
  CumulativeSum: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 htp-plain
  DepthToSpace: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  DepthWiseConv1d: cpu-fp32
  DepthWiseConv2d: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  Dequantize: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-16 htp-8 dsp
  DetectionOutput: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 dsp
  DistributeFpnProposals: cpu-fp32
  ElementWiseAbs: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseAdd: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseAnd: cpu-fp32 cpu-int8 gpu htp-8 htp-plain
  ElementWiseAsin: cpu-fp32 htp-16 htp-8
  ElementWiseAtan: cpu-fp32 cpu-int8 htp-fp16 htp-16 htp-8
  ElementWiseBinary: cpu-fp32 cpu-int8 gpu hta htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseCeil: cpu-fp32 cpu-int8 htp-fp16 htp-16 htp-8 dsp
  ElementWiseCos: cpu-fp32 gpu htp-fp16 htp-16 htp-8
  ElementWiseDivide: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseEqual: cpu-fp32 cpu-int8 gpu htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseExp: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  ElementWiseFloor: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 dsp
  ElementWiseFloorDiv: cpu-fp32 gpu htp-fp16 htp-16 htp-8 dsp
  ElementWiseFmod: cpu-fp32
  ElementWiseGreater: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseGreaterEqual: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseLess: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseLessEqual: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseLog: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  ElementWiseMaximum: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseMinimum: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseMod: cpu-fp32 htp-plain
  ElementWiseMultiply: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseMux: htp-8
  ElementWiseNeg: cpu-fp32 cpu-int8 gpu lpai-v6 htp-fp16 htp-16 htp-8 dsp
  ElementWiseNeuron: cpu-fp32 cpu-int8 gpu hta htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseNot: cpu-fp32 cpu-int8 gpu htp-8 htp-plain
  ElementWiseNotEqual: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseOr: cpu-fp32 gpu htp-8 htp-plain
  ElementWisePower: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  ElementWiseRound: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 dsp
  ElementWiseRsqrt: cpu-fp32 cpu-int8 gpu htp-bf16 htp-fp16 htp-16 htp-8 dsp
  ElementWiseSelect: cpu-fp32 cpu-int8 gpu htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseSign: cpu-fp32 htp-fp16 htp-16 htp-8
  ElementWiseSin: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8
  ElementWiseSoftplus: cpu-fp32 gpu
  ElementWiseSquaredDifference: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 dsp
  ElementWiseSquareRoot: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  ElementWiseSubtract: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseUnary: cpu-fp32 cpu-int8 gpu htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ElementWiseXor: cpu-fp32 htp-8 htp-plain dsp
  Elu: cpu-fp32 gpu htp-fp16 htp-16 htp-8 dsp
  ExpandDims: cpu-fp32 cpu-int8 gpu htp-bf16 htp-fp16 htp-16 htp-8
  ExtractGlimpse: cpu-fp32 cpu-int8 htp-fp16 htp-8 dsp
  ExtractPatches: cpu-fp32 htp-fp16 htp-8 dsp
  FullyConnected: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  Gather: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  GatherElements: cpu-fp32 htp-fp16 htp-16 htp-8 htp-plain dsp
  GatherNd: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 htp-plain dsp
  Gelu: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8
  GenerateProposals: cpu-fp32 dsp
  GetSparseIndices: cpu-fp32 htp-8
  GetSparseValues: cpu-fp32 htp-8
  GridSample: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 htp-plain
  GroupNorm: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8
  Gru: cpu-fp32 lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8
  HadamardTransform: cpu-fp32 htp-16
  HardSwish: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  HeatMapMaxKeyPoint: cpu-fp32 cpu-int8 gpu
  If: cpu-fp32
  Im2Col: cpu-fp32
  ImageProjectionTransform: cpu-fp32 cpu-int8 dsp
  InstanceNorm: cpu-fp32 cpu-int8 gpu htp-bf16 htp-fp16 htp-16 htp-8 dsp
  IsInf: cpu-fp32 htp-fp16
  IsNan: cpu-fp32 htp-fp16
  L2Norm: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 dsp
  L2Pool2d: cpu-fp32 gpu
  LayerNorm: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  Logit: cpu-fp32 htp-fp16 htp-16 htp-8
  LogSoftmax: cpu-fp32 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  Lrn: cpu-fp32 cpu-int8 gpu htp-fp16 htp-8 dsp
  Lstm: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  MaskedSoftmax: cpu-fp32 cpu-int8
  MatMul: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  Moments: cpu-fp32 dsp
  MultiClassNms: cpu-fp32 cpu-int8 htp-fp16 htp-16 htp-8 dsp
  NonMaxSuppression: cpu-fp32 cpu-int8 htp-fp16 htp-16 htp-8
  NonZero: cpu-fp32 cpu-int8 htp-fp16 htp-8 htp-plain
  Nv12ToRgb: cpu-fp32 cpu-int8 gpu htp-8 dsp
  Nv21ToRgb: cpu-fp32 cpu-int8 gpu dsp
  OneHot: cpu-fp32 htp-plain
  Pack: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 dsp
  Pad: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  PoolAvg2d: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  PoolAvg3d: cpu-fp32 cpu-int8 htp-fp16 htp-16 htp-8 dsp
  PoolMax2d: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  PoolMax3d: cpu-fp32 cpu-int8 dsp
  Prelu: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  Quantize: cpu-fp32 cpu-int8 htp-16 htp-8 dsp
  RandomNormalLike: htp-fp16 htp-16 htp-8
  RandomUniformLike: htp-8
  ReduceMax: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  ReduceMean: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  ReduceMin: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 htp-plain dsp
  ReduceProd: cpu-fp32 gpu lpai-v5 lpai-v6
  ReduceSum: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  ReduceSumSquare: cpu-fp32
  Relu: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  Relu1: cpu-int8 gpu htp-bf16 htp-fp16 htp-16 htp-8
  Relu6: cpu-fp32 cpu-int8 gpu hta htp-bf16 htp-fp16 htp-16 htp-8 dsp
  ReluMinMax: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  Reshape: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  Resize: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  ResizeBilinear: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  ResizeNearestNeighbor: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  RmsNorm: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8
  RoiAlign: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 dsp
  RoiPooling: cpu-fp32 dsp
  RotaryEmbedding: cpu-fp32 htp-fp16 htp-16 htp-8
  ScatterElements: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 htp-plain
  ScatterNd: cpu-fp32 cpu-int8 htp-fp16 htp-16 htp-8 htp-plain
  Shape: cpu-fp32
  Sigmoid: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  Softmax: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  SpaceToBatch: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  SpaceToDepth: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  SparseToDense: cpu-fp32 htp-8
  Split: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  Squeeze: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 dsp
  Stft: cpu-fp32 htp-fp16
  StridedSlice: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  Tanh: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-fp16 htp-16 htp-8 dsp
  Tile: cpu-fp32 cpu-int8 gpu htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  TopK: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 htp-plain dsp
  Transpose: cpu-fp32 cpu-int8 gpu lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 htp-plain dsp
  TransposeConv1d: cpu-fp32
  TransposeConv2d: cpu-fp32 cpu-int8 gpu hta lpai-v5 lpai-v6 htp-bf16 htp-fp16 htp-16 htp-8 dsp
  TransposeConv3d: cpu-fp32 cpu-int8 htp-fp16 htp-16 htp-8
  UnPack: cpu-fp32 cpu-int8 gpu htp-fp16 htp-16 htp-8 dsp
