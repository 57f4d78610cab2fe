version: 1
vendor: onert
description: Samsung ONE runtime, cpu backend
table: cpu
chip: {backend: cpu}

arithmetic:
  uint8:
    weights:
      8: {type: uint8, per_channel: true}
  int8:
    weights:
      8: {type: int8, symmetric: true, per_channel: true}
  fp32: {}
precisions: {uint8: uint8, int8: int8, fp32: fp32}
auto: [uint8]

fusions:
  - first: [Conv, Gemm, MatMul, Add, Sub, Mul]
    then: [Relu, Clip]
    when: [{of: is_relu_or_relu6, one_of: [true]}]

lowerings:
  always: [matmul_as_gemm]
  when_refused:
    - explicit_pads
    - dilation_as_zeros
    - large_kernel_in_parts
    - conv_transpose_as_conv
    - count_include_pad
    - ceil_mode_as_pads
    - pool3d_as_2d
    - resize_nearest_as_gather
    - channel_affine_as_conv
    - batchnorm_as_parts
    - hardswish_as_mul
    - mish_as_parts
    - leaky_relu_as_max
    - prelu_as_parts
    - groupnorm_as_parts
    - lp_norm_as_parts
    - norm_as_reduce_sum
    - neg_as_mul
    - div_as_mul
    - pow_as_mul
    - reciprocal_as_div
    - pad_as_slices
    - reduce_rank
    - unroll_recurrent

limits:
  - {of: static_shapes, one_of: [true], source: docs}
  - {of: empty_tensors, one_of: [false], source: docs}
  - {of: largest_rank, max: 6, source: compiler}
  - {of: plain_types, one_of: [bool, int32, int64, uint8], source: compiler}
