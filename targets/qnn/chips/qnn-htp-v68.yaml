version: 1
vendor: qnn
description: Qualcomm Hexagon HTP v68 (Snapdragon 888, QCS6490)
table: htp
chip: {backend: HTP, arch: v68, fp16_multipliers: true}
# The oldest compiler that the `qnn` extra installs. `--sdk` names any other.
sdk: "2.51"
soc: 30
socs:
  - {number: 30, names: [SM8350]}
  - {number: 32, names: [SM7350]}
  - {number: 35, names: [SM7325, QCS6490, QCM6490]}
  - {number: 39, names: [SA8295]}

arithmetic:
  uint8:
    weights: &weights
      4: {type: int4, symmetric: true, per_channel: true}
      8: {type: int8, symmetric: true, per_channel: true}
    weights_lacking: {16: they need --precision uint16 on qnn-htp-v73 or later}
  uint16:
    weights: *weights
    weights_lacking: {16: they need --target qnn-htp-v73 or later}
  int16:
    symmetric: true
    weights: *weights
    weights_lacking: {16: they need --precision uint16 on qnn-htp-v73 or later}
  # The compiler also passes float graphs for SoC 30, but computes them in full fp32, which that chip cannot.
  fp16: {socs: [39]}
precisions: {int8: uint8, uint8: uint8, uint16: uint16, sfixed16: int16, fp16: fp16}
precisions_lacking: {bf16: it needs --target qnn-htp-v81 --soc 88}
auto: [uint8, uint16]
# 2**-22. From 2**-24 down the output's zero point overflows, and a channel with next to no weights saturates.
smallest_multiplier: 0.0000002384185791015625

fusions:
  - {first: [Conv, ConvTranspose, Gemm, Add], then: [Relu, Clip], types: [uint8, uint16], by_clamping: true}

lowerings:
  always: [explicit_pads, matmul_as_gemm]
  when_refused:
    - bias_as_add
    - gemm_as_matmul
    - dilation_as_zeros
    - conv_transpose_as_conv
    - pool_as_depthwise_conv
    - global_pool_as_reduce_mean
    - pool3d_as_2d
    - hardswish_as_mul
    - hardsigmoid_as_clip
    - clip_as_min_max
    - leaky_relu_as_prelu
    - prelu_as_parts
    - mish_as_parts
    - pow_as_mul
    - reduce_rank
    - channel_affine_as_conv
    - batchnorm_as_parts
    - layernorm_on_last_axis
    - groupnorm_as_parts
    - softmax_on_last_axis
    - lp_norm_as_parts
    - norm_as_reduce_sum
    - resize_as_asymmetric
    - resize_as_half_pixel
    - resize_nearest_as_gather
    - pad_as_slices
    - gather_with_flat_indices
    - split_as_slices
    - cast_by_way_of_int32
    - cast_to_bool_as_compare
    - unroll_recurrent

fallback: true
limits:
  - {of: largest_rank, max: 5, source: compiler}
  - {of: rank_5_int64, one_of: [false], source: compiler, message: the HTP takes int64 up to rank 4}
  - {of: static_shapes, one_of: [true], source: compiler}
  - {of: tensor_types, one_of: [float, bool, uint8, int32, int64], source: compiler}
  - {types: [int16], before_sdk: "2.39", unchecked: "conversions out of sfixed16, which SDKs 2.26 to 2.39 added in steps"}

# Before v73 the multipliers take only 8 bits on their second input.
ops:
  Conv:
    ports: &narrow_operand
      - {index: 1, constant: false, types: [uint16], store: {type: uint8}}
      - {index: 1, constant: false, types: [int16], store: {type: int8, symmetric: true}}
  ConvTranspose: {ports: *narrow_operand}
  LayerNormalization:
    ports:
      - {index: 1, store: {type: uint8}}
      - {index: 2, store: bias}
  MatMul:
    ports:
      - {index: 1, types: [uint16], when: [&no_layer {of: has_weights, one_of: [false]}], store: {type: uint8}}
      - {index: 1, types: [int16], when: [*no_layer], store: {type: int8, symmetric: true}}
