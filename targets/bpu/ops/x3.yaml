# RDK X3.
version: 1
extends: cpu

groups:
  - ops: [Add, ArgMax, Concat, Conv, ConvTranspose, DepthToSpace, Gemm, GlobalMaxPool, MaxPool, Mul,
          Pad, Resize, Slice, SpaceToDepth, Split]
    types: [int8]

  - ops: [Clip, Cos, Exp, LeakyRelu, Pow, Reciprocal, Relu, Sigmoid, Sin, Softplus, Sqrt, Tanh]
    types: [int8]
    limits: [{of: rank, one_of: [2, 4]}]
  - ops: [Cos, Sigmoid, Sin, Softplus, Sqrt, Tanh]
    source: compiler
    note: The table's limit of 8192 values does not apply.
  - ops: [Abs, Acos, Acosh, Asin, Asinh, Atan, Atanh, Ceil, Celu, Cosh, Elu, Erf, Floor, Gelu, HardSigmoid, HardSwish, Log,
          Mish, Neg, Round, Selu, Sign, Silu, Sinh, Softsign, Tan, ThresholdedRelu]
    types: [int8]
    limits: [{of: rank, one_of: [2, 4]}]
    source: compiler
    note: Runs as a lookup table.

  - ops: [Conv]
    limits:
      - {of: kernel, max: 7}
      - {of: channels, max: 4096}
      - {of: input_channels, max: 2048, when: [{of: depthwise, one_of: [false]}], source: compiler,
         note: "hb_mapper splits a wider layer into parts whose scales cannot be given."}
      - {of: filter_size, max: 32768}
      - {of: dilation, one_of: [1, 2, 4, 8, 16, 32, 64, 128]}
      - {of: stride, max: 1, when: [{of: dilated, one_of: [true]}], source: compiler,
         note: "The table allows a stride that divides the dilation, which can crash the compiler."}
      - {of: height_dilation_over_width_dilation, max: 1}
      - {of: dilates_a_single_tap, one_of: [false], when: [{of: kernel_area, min: 2}], source: compiler,
         note: "A 1x3 kernel that is dilated along both axes crashes the compiler."}
  - ops: [ConvTranspose]
    limits:
      - {of: kernel, min: 2, max: 14}
      - {of: channels, max: 2048}
      - {of: padding_under_half_the_kernel, one_of: [true]}
      - {of: stride, one_of: [2, 4], source: docs}
      - {of: height_stride_over_width_stride, max: 1}
      - {of: dilation, max: 1}
      - {of: output_padding, max: 0, source: compiler}
  - ops: [Gemm]
    limits:
      - {of: features_per_pixel, max: 4096, source: compiler, note: "It is handed over as a Conv."}
      - {of: output_channels, max: 4096, source: compiler}
  - ops: [GlobalMaxPool]
    limits: [{of: map_size, max: 1024}]
  - ops: [MaxPool]
    limits: [{of: kernel, max: 64}, {of: stride, max: 185}]
  - ops: [Add, Mul, Concat]
    limits: [{of: rank, one_of: [2, 4]}, {of: channels, max: 2048}]
  - ops: [Concat]
    limits: [{of: axis, min: 1, when: [{of: constant_operands, min: 1}], source: compiler}]
  - ops: [Add]
    limits:
      - {of: broadcast, one_of: [none], source: compiler,
         message: "bpu-x3 adds only tensors of one shape: its other sums round their scales coarsely"}
  - ops: [Mul]
    limits:
      - {of: broadcast, one_of: [none, channel], source: compiler, note: "A computed scalar goes to the CPU."}
      - {of: broadcasts_the_batch, one_of: [false]}
  - ops: [Resize]
    limits:
      - {of: mode, one_of: [nearest], source: compiler,
         message: "bpu-x3 rounds a linear Resize down twice, so only half-pixel enlarging by 2 or 4 runs, as a Conv"}
  - ops: [DepthToSpace]
    limits: [{of: channels_past_a_multiple_of_four, max: 0, source: compiler}]
  - ops: [ArgMax]
    limits: [{of: rank, one_of: [4]}, {of: axis, one_of: [1]}, {of: input_channels, max: 64}]
  - ops: [Pad]
    limits: [{of: rank, one_of: [4]}, {of: padded_axes, min: 2}]
  - ops: [Split]
    limits: [{of: rank, one_of: [4]}, {of: axis, min: 1}]
    source: compiler
    note: The parts need not be equal.
  - ops: [Slice]
    limits: [{of: rank, one_of: [4], source: compiler}, {of: changes_the_batch, one_of: [false], source: compiler}]

  - ops: [Reshape, Transpose]
    types: [int8]
    source: compiler
    note: Only where no data moves, before a Gemm, or in a channel shuffle.
    limits:
      - {of: keeps_the_layout, one_of: [true], source: compiler,
         message: "bpu-x3 rearranges a tensor only before a Gemm or in a channel shuffle"}

  - ops: [MatMul, ReduceMean]
    source: compiler
    note: Reaches the BPU as a Conv, which a constant matrix or a mean over height and width becomes.
  - ops: [Softmax]
    source: compiler
    note: On the CPU by default, and with given scales also on request.
