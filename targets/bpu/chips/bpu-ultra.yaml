version: 1
name: bpu-ultra
extends: bpu-x3
description: D-Robotics RDK Ultra (Bayes BPU)
chip:
  {march: bayes, largest_rank: 10, largest_kernel: 31, largest_filter: 65535, coarse_sums: false,
   whole_residual_factor: false, int16_dropped_bits: [8, 15]}
table: ultra
slow_activations_up_to: 0

arithmetic:
  int16:
    symmetric: true
    weights: {8: {type: int8, symmetric: true, per_channel: true}}
precisions: {sfixed16: int16}
auto: [int8, int16]

lowerings:
  always:
    - explicit_pads
    - where_as_arithmetic
    - rms_norm_in_two_steps
    - pool_as_depthwise_conv
    - matmul_as_gemm
    - channel_affine_as_conv
  when_refused:
    - conv1d_as_conv2d
    - max_pool_in_stages
    - dilation_as_zeros
    - large_kernel_in_parts
    - conv_transpose_as_conv
    - space_to_depth_as_conv
    - prelu_as_residual
    - div_as_mul
    - norm_in_two_steps
    - l2_norm_in_two_steps
    - resize_as_asymmetric
    - reduce_rank
    - reduce_axis_by_axis
    - unroll_recurrent
    - pool3d_as_2d
    - lp_norm_as_parts

limits:
  - {of: static_shapes, one_of: [true]}
  - {of: largest_rank, max: 10}
  - {of: outermost_size, max: 4096, source: docs}
  - {of: largest_size, max: 65536}
  - {of: value_count, max: 1073741824}
