# What RDK Ultra and RDK X5 share.
version: 1
extends: cpu

groups:
  - ops: [Add, ArgMax, ArgMin, Concat, Conv, Expand, Flatten, Gather, GatherElements, Gemm, MatMul, Max, MaxPool, Mul, Pad,
          ReduceMax, ReduceMean, ReduceSum, Reshape, Slice, Split, Squeeze, Sub, Tile, TopK, Transpose, Unsqueeze]
    types: [int8, int16]
  - ops: [ConvTranspose, DepthToSpace, GlobalMaxPool, Resize, SpaceToDepth]
    types: [int8]

  - ops: [Abs, Atan, Clip, Cos, Elu, Exp, HardSigmoid, LeakyRelu, Log, Pow, Reciprocal, Relu, Sigmoid, Sin,
          Softplus, Sqrt, Tanh]
    types: [int8, int16]
  - ops: [Acos, Acosh, Asin, Asinh, Atanh, Celu, Cosh, Erf, Gelu, HardSwish, Mish, Neg, Selu, Silu, Sinh, Softsign, Tan]
    types: [int8, int16]
    source: compiler
    note: Runs as a lookup table.
  - ops: [Ceil, Floor, Round, Sign, ThresholdedRelu]
    types: [int8]
    source: compiler
    note: Runs as an int8 lookup table. An int16 table interpolates, which would blur a step.

  - ops: [Conv]
    note: The vendor's table also allows 3-D convolutions, which are not handed over.
    limits:
      - {of: kernel, max: 31}
      - {of: channels_per_group, max: 8192}
      - {of: stride, max: 256}
      - {of: padding, max: 256}
      - {of: dilation, max: 16}
      - {of: stride, max: 1, when: [{of: dilated, one_of: [true]}], source: docs}
      - {of: dilation_divides_the_map, one_of: [true]}
      - {of: dilation, max: 1, types: [int16], source: compiler}
      - {of: averaged_area, max: 256, when: [{of: depthwise, one_of: [true]}], source: compiler,
         note: "In int16 hb_mapper rounds a larger pool's one weight, by up to 1.5%. `auto` may widen any layer."}
  - ops: [Gemm]
    limits: [{of: features_per_pixel, max: 8192}, {of: output_channels, max: 8192}]
  - ops: [ConvTranspose]
    limits:
      - {of: batch, max: 128}
      - {of: channels, max: 2048}
      - {of: kernel, max: 14}
      - {of: kernel_area, min: 2, source: docs}
      - {of: filter_size, max: 65535}
      - {of: padding_fits_the_stride, one_of: [true]}
      - {of: output_padding, max: 1, source: docs}
      - {of: stride, max: 14}
      - {of: largest_stride, min: 2}
      - {of: dilation, max: 1, source: docs}
  - ops: [MaxPool]
    limits: [{of: kernel, max: 256}, {of: stride, max: 256}, {of: padding, max: 256},
             {of: kernel, max: 31, types: [int16], source: compiler}]
  - ops: [GlobalMaxPool]
    limits: [{of: map_size, max: 256}]
  - ops: [Add, Max, Mul, Sub]
    limits:
      - {of: result_rank, min: 2, max: 5}
      - {of: broadcasts_the_batch, one_of: [false]}
      - {of: merged_rank, max: 4}
  - ops: [Max]
    limits: [{of: broadcast, one_of: [none, channel, scalar, other]}]
  - ops: [MatMul]
    limits:
      - {of: equal_ranks, one_of: [true], when: [{of: multiplies_by_weights, one_of: [false]}]}
      - {of: multiplies_by_weights, one_of: [true], types: [int16], source: compiler}
      - {of: matrix_size, max: 8192}
      - {of: stack_size, max: 4096}
      - {of: stacks_broadcast_simply, one_of: [true]}
  - ops: [ArgMax, ArgMin]
    limits: [{of: rank, one_of: [4]}, {of: axis, one_of: [1]}]
  - ops: [Concat, Split]
    limits: [{of: axis, min: 1}]
  - ops: [Split]
    source: compiler
    note: The parts need not be equal.
  - ops: [Expand, Tile]
    limits: [{of: enlarged_axis_count, max: 1}]
  - ops: [Gather]
    limits: [{of: largest_rank, max: 4}]
  - ops: [Gather, GatherElements, TopK]
    limits: [{of: constant_second_input, one_of: [true], source: compiler}]
  - ops: [TopK]
    limits: [{of: sorted, one_of: [1]}, {of: largest, one_of: [1], source: compiler}]
  - ops: [ReduceMax, ReduceMean, ReduceSum]
    limits: [{of: rank, min: 2, max: 5}, {of: reduced_axis_count, one_of: [1]}]
  - ops: [ReduceMax, ReduceMean]
    limits: [{of: keepdims, one_of: [1]}]
  - ops: [ReduceMean, ReduceSum]
    limits: [{of: reduced_size, max: 4096, source: compiler}]
  - ops: [ReduceMax]
    limits: [{of: reduced_size, max: 8192}]

  - ops: [Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Min, Softmax]
    source: compiler
    note: On the CPU by default.
  - ops: [GridSample]
    source: docs
    note: Opset 11 lacks it. Only the vendor's own PyTorch exporter can write it.
  - ops: [NonZero]
    source: compiler
    note: Missing from this chip's table, but the CPU runtime is the X3's.
