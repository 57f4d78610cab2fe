# The ARM CPU beside every BPU, and the arithmetic that all chips share.
# `source: compiler` marks what hb_mapper 1.24.3 does otherwise than the vendor's table says.
version: 1
fallback_limits:
  - {of: fits_opset_11, one_of: [true], message: "hb_mapper reads opset 11, which cannot express this node"}

groups:
  - ops: [Abs, Acos, Acosh, Add, And, ArgMax, ArgMin, Asin, Asinh, Atan, Atanh, AveragePool, BatchNormalization, Cast,
          Ceil, Clip, Concat, Constant, ConstantOfShape, Conv, ConvTranspose, Cos, Cosh, CumSum, DepthToSpace,
          DequantizeLinear, Div, Dropout, Elu, Equal, Erf, Exp, Expand, EyeLike, Flatten, Floor, GRU, Gather,
          GatherElements, GatherND, Gelu, Gemm, GlobalAveragePool, GlobalLpPool, GlobalMaxPool, Greater, GreaterOrEqual,
          HardSigmoid, HardSwish, Identity, InstanceNormalization, LRN, LSTM, LeakyRelu, Less, LessOrEqual, Log,
          LogSoftmax, LpNormalization, LpPool, MatMul, Max, MaxPool, MaxRoiPool, Min, Mod, Mul, Neg, NonZero, Not, OneHot,
          Or, PRelu, Pad, Pow, QuantizeLinear, RNN, RandomUniform, RandomUniformLike, Range, Reciprocal, ReduceL1,
          ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum,
          ReduceSumSquare, Relu, Reshape, Resize, ReverseSequence, RoiAlign, Round, ScatterElements, ScatterND, Selu,
          Shape, Sigmoid, Sign, Silu, Sin, Sinh, Size, Slice, Softmax, Softplus, Softsign, SpaceToDepth, Split, Sqrt,
          Squeeze, Sub, Sum, Tan, Tanh, ThresholdedRelu, Tile, TopK, Transpose, Unsqueeze, Upsample, Where]

  # The vendor lists these for the CPU, with a star: its runtime does not have them.
  - ops: [BitShift, Compress, ConcatFromSequence, ConvInteger, Det, DynamicQuantizeLinear, Einsum, GridSample,
          Hardmax, If, IsInf, IsNaN, Loop, MatMulInteger, Mean, MeanVarianceNormalization, Multinomial, QLinearConv,
          QLinearMatMul, RandomNormal, RandomNormalLike, Scan, Scatter, SequenceAt, SequenceConstruct, SequenceEmpty,
          SequenceErase, SequenceInsert, SequenceLength, Shrink, SplitToSequence, StringNormalizer, TfIdfVectorizer,
          Unique, Xor]
    fallback: false
  - ops: [IsInf, IsNaN, Loop, MatMulInteger, Mean, Multinomial]
    source: docs
    note: Starred in the Chinese original for every chip.
  - ops: [Mod]
    source: compiler
    note: Starred, but it builds.
  - ops: [Celu, Gelu, HardSwish, Mish, Silu]
    source: compiler
    note: Opset 11 lacks it, so the CPU runs its parts.

  - ops: [Add, And, Div, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Max, Min, Mul, Or, Pow, Sub]
    fallback_limits: [{of: broadcast_rank, max: 5}]
  - ops: [AveragePool, Conv, ConvTranspose, DepthToSpace, GlobalAveragePool, GlobalLpPool, GlobalMaxPool, LRN, LpPool,
          MaxPool, Pad, Resize, Upsample]
    fallback_limits: [{of: rank, one_of: [4]}]
  - ops: [AveragePool, Conv, ConvTranspose, LpPool, MaxPool]
    fallback_limits: [{of: auto_pad, one_of: [NOTSET]}]
  - ops: [Conv, ConvTranspose]
    fallback_limits: [{of: equal_pads_on_both_sides, one_of: [true]}]
  - ops: [MaxPool]
    fallback_limits: [{of: dilation, max: 1}, {of: storage_order, max: 0}, {of: output_count, max: 1}]
  - ops: [Pad]
    fallback_limits: [{of: padding, min: 0}, {of: padded_axes, min: 1}]
  - ops: [GRU, LSTM, RNN]
    fallback_limits: [{of: direction, one_of: [forward]}]
  - ops: [RNN]
    fallback_limits: [{of: input_count, max: 3}, {of: only_last_state_is_read, one_of: [true]}]
  - ops: [LpNormalization]
    fallback_limits: [{of: p, one_of: [1, 2]}]
  - ops: [NonZero]
    fallback_limits: [{of: rank, one_of: [1, 4]}]
  - ops: [PRelu]
    fallback_limits: [{of: slope_layout, one_of: [scalar, channel, map]}]
  - ops: [Resize]
    fallback_limits:
      - {of: coordinate_transformation_mode, one_of: [half_pixel, pytorch_half_pixel, asymmetric, align_corners]}
      - {of: coordinate_transformation_mode, one_of: [half_pixel], when: [{of: mode, one_of: [cubic]}]}
  - ops: [ArgMax, ArgMin, Abs, Sign, TopK, Split, MatMul, Gemm]
    fallback_limits: [{of: input_type, one_of: [float32]}]
  - ops: [Gather, Tile, Where, GatherND, ScatterElements, ScatterND, Transpose]
    fallback_limits: [{of: result_type, one_of: [float32, int64, int32, int8, uint64, uint32, uint8]}]
  - ops: [GatherND, ScatterElements, ScatterND, Transpose]
    fallback_limits: [{of: result_type, one_of: [float32, int32, int8]}]
  - ops: [Where]
    fallback_limits: [{of: result_type, one_of: [float32, int64]}]

  # On the BPU.
  - ops: [Conv, ConvTranspose, Gemm]
    ports: [{index: 2, store: bias}]
    limits: [{of: constant_parameters, one_of: [true]}]
  # With int16 input hb_mapper would coarsen the weights or cut the input to int8. A dilated Conv stops its compiler.
  - ops: [Conv, Gemm]
    float_output: true
    float_output_types: [int8]
    float_output_when: [{of: dilated, one_of: [false]}]
  - ops: [ConvTranspose]
    limits: [{of: kernel_covers_the_stride, one_of: [true], source: compiler}]
  - ops: [Gemm]
    limits: [{of: plain_layer, one_of: [true], message: "a Gemm needs alpha and beta of 1, no transA and one bias per output"}]
  - ops: [Conv, ConvTranspose, DepthToSpace, GlobalMaxPool, MaxPool, Resize, SpaceToDepth]
    limits: [{of: rank, one_of: [4]}]
  - ops: [Concat, DepthToSpace, Expand, Flatten, Gather, GatherElements, GlobalMaxPool, Max,
          MaxPool, Pad, ReduceMax, Reshape, Resize, Slice, SpaceToDepth, Split, Squeeze, Tile, TopK, Transpose,
          Unsqueeze]
    tied: true
  - ops: [Clip, Pad, Pow, Slice]
    limits: [{of: constant_parameters, one_of: [true]}]
  - ops: [Slice]
    limits: [{of: slice_step, min: 1, max: 256, source: compiler}]
  - ops: [Pow]
    limits: [{of: second_input_size, max: 1}]
  - ops: [DepthToSpace, SpaceToDepth]
    limits: [{of: blocksize, one_of: [2]}]
  - ops: [MaxPool]
    limits: [{of: dilation, max: 1}, {of: output_count, max: 1}]
  - ops: [Pad]
    limits: [{of: mode, one_of: [constant]}, {of: padding, min: 0, source: compiler}]
  - ops: [Resize]
    limits:
      - {of: mode, one_of: [nearest, linear]}
      - {of: resized_axes, min: 2}
      - {of: enlarges_by_powers_of_two, one_of: [true], when: &nearest [{of: mode, one_of: [nearest]}]}
      - {of: height_factor_over_width_factor, max: 1, when: *nearest}
      - {of: coordinate_transformation_mode, one_of: [half_pixel, pytorch_half_pixel, asymmetric, align_corners],
         source: compiler}
      - {of: repeats_pixels, one_of: [true], when: *nearest, source: compiler}
      - {of: scales_give_whole_sizes, one_of: [true], source: compiler}

  - ops: [AveragePool, GlobalAveragePool]
    source: compiler
    note: Runs as a depthwise Conv. The chip's own op rounds at the input's scale and always counts the padding.
  - ops: [PRelu]
    source: compiler
    note: Runs as a lookup table and a residual layer. The chip's own op rounds its slopes coarsely.
  - ops: [BatchNormalization, Constant, ConstantOfShape, Dropout, Shape, Size, Sum, Upsample]
    source: compiler
    note: Reaches the BPU by being folded away or rewritten as other ops.
  - ops: [Div, InstanceNormalization, LSTM, Where]
    source: compiler
    note: hb_mapper splits it into ops whose scales cannot be given. It reaches the BPU only where we split it first.
