version: 1
name: bpu-x3
vendor: bpu
description: D-Robotics RDK X3 (Bernoulli2 BPU)
chip:
  {march: bernoulli2, largest_rank: 4, largest_kernel: 7, largest_filter: 32768, coarse_sums: true,
   whole_residual_factor: true}
table: x3

arithmetic:
  int8:
    symmetric: true
    weights: {8: {type: int8, symmetric: true, per_channel: true}}
precisions: {int8: int8}
auto: [int8]
derives_weight_scales: true
slow_activations_up_to: 8192
normalizes_pixels: true
input_types: [float, rgb, bgr, nv12]

# The hand-over moves a zero point into biases, lookup tables and padding.
zero_points:
  types: [int8]
  any_range: true
  when: [{of: keeps_zero_points, one_of: [true]}]
  # That takes a Pad node, which before a depthwise layer slows a MobileNet by half.
  when_read: [{of: pads_a_grouped_layer, one_of: [false]}]
  readers:
    [Abs, Add, Celu, Clip, Concat, Conv, DepthToSpace, Elu, Erf, Exp, Gelu, Gemm, GlobalMaxPool, HardSigmoid, HardSwish,
     LeakyRelu, Log, MaxPool, Mish, Neg, Pad, Pow, Reciprocal, Relu, Reshape, Resize, Selu, Sigmoid, Silu, Slice,
     Softplus, Softsign, SpaceToDepth, Split, Sqrt, Tanh, Transpose]
  producers:
    [Abs, Add, Celu, Clip, Concat, Conv, ConvTranspose, DepthToSpace, Elu, Erf, Exp, Gelu, Gemm, GlobalMaxPool,
     HardSigmoid, HardSwish, LeakyRelu, Log, MaxPool, Mish, Neg, Pad, Pow, Reciprocal, Relu, Reshape, Resize, Selu,
     Sigmoid, Silu, Slice, Softplus, Softsign, SpaceToDepth, Split, Sqrt, Tanh, Transpose]

fusions:
  - first: [Conv, Gemm]
    then: [Add]
    types: [int8]
    when_first: [{of: stride, max: 2}]
    when: [{of: adds_equal_maps, one_of: [true]}]
  - first: [Conv, ConvTranspose, Gemm, Add]
    then: [Relu, Clip]
    when: [{of: is_relu_or_relu6, one_of: [true]}]
  # The hand-over moves alpha and beta into the layer, which leaves a clamp.
  - first: [Conv, Gemm]
    then: [HardSigmoid]
    types: [int8]

lowerings:
  always:
    - explicit_pads
    - where_as_arithmetic
    - layernorm_as_parts
    - groupnorm_as_parts
    - instancenorm_as_parts
    - pool_as_depthwise_conv
    - channel_affine_as_conv
    - conv_before_add
    - linear_resize_as_conv
  when_refused:
    - conv1d_as_conv2d
    - max_pool_in_stages
    - dilation_as_zeros
    - large_kernel_in_parts
    - conv_transpose_as_conv
    - space_to_depth_as_conv
    - prelu_as_residual
    - matmul_as_conv
    - matmul_as_gemm
    - sub_as_add
    - div_as_mul
    - resize_as_asymmetric
    - split_as_slices
    - unroll_recurrent
    - pool3d_as_2d

limits:
  - {of: static_shapes, one_of: [true]}
  - {of: batch, max: 128, when: [{of: rank, one_of: [2, 4]}]}
