version: 1
vendor: axera
description: Axera M57 NPU, built with Pulsar2
table: m57
chip: {target_hardware: M57, npu_mode: NPU1}

arithmetic:
  uint8:
    weights:
      8: {type: int8, symmetric: true, per_channel: true}
  uint16:
    weights:
      8: {type: int8, symmetric: true, per_channel: true}
    weights_lacking:
      16: weights stay 8 bits wide under 16-bit activations
  # For the few ops that have it, by a per-layer override.
  fp32: {}
precisions: {int8: uint8, uint8: uint8, uint16: uint16}
auto: [uint8, uint16]

fusions:
  - first: [Conv, ConvTranspose, Gemm, Add, Mul]
    then: [Relu]
  - first: [Conv, ConvTranspose]
    then: [Clip]
    when: [{of: is_relu_or_relu6, one_of: [true]}]

lowerings:
  always: [matmul_as_gemm]
  when_refused:
    - explicit_pads
    - count_include_pad
    - resize_as_half_pixel
    - resize_nearest_as_gather
    - gather_with_flat_indices
    - layernorm_on_last_axis
    - explicit_axes
    - prelu_slope_per_channel
    - softmax_on_last_axis
    - lp_norm_as_parts
    - norm_as_reduce_sum
    - cast_to_bool_as_compare
    - pad_as_slices
    - conv_transpose_as_conv
    - reciprocal_as_div
    - unroll_recurrent

# Pulsar2 stops at an op that it does not know.
fallback: false
limits:
  - {of: static_shapes, one_of: [true], source: docs}
