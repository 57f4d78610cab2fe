# What the backends other than the HTP share. No compiler for them runs on a PC, so their targets follow the op table,
# and choose the types that the vendor's notes leave no doubt about.
version: 1
vendor: qnn

fusions:
  - {first: [Conv, ConvTranspose, Gemm, Add], then: [Relu, Clip], types: [uint8, uint16], by_clamping: true}

lowerings:
  always: [explicit_pads, matmul_as_gemm]
  when_refused:
    - global_pool_as_reduce_mean
    - pool_as_depthwise_conv
    - hardsigmoid_as_clip
    - hardswish_as_mul
    - gelu_as_tanh
    - mish_as_parts
    - layernorm_as_parts
    - groupnorm_as_parts
    - instancenorm_as_parts
    - channel_affine_as_conv
    - div_as_mul
    - neg_as_mul
    - lp_norm_as_parts
    - norm_as_reduce_sum
    - reduce_rank
    - unroll_recurrent

fallback: true
limits:
  - {of: static_shapes, one_of: [true], source: docs}
  - {unchecked: limits on attributes and on the type of each input, source: docs}
