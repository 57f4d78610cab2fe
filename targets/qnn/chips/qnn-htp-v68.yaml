version: 1
vendor: qnn
description: Qualcomm Hexagon HTP v68 (Snapdragon 888, QCS6490)
table: htp
chip: {backend: HTP, arch: v68}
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
  fp16: {socs: [39]}
precisions: {int8: uint8, uint8: uint8, uint16: uint16, sfixed16: int16, fp16: fp16}
auto: [uint8, uint16]

fusions:
  - {first: [Conv, ConvTranspose, Gemm, Add], then: [Relu, Clip], types: [uint8, uint16], by_clamping: true}

lowerings:
  always: [explicit_pads, matmul_as_gemm]
  when_refused:
    - global_pool_as_reduce_mean
    - leaky_relu_as_prelu
    - layernorm_on_last_axis
    - groupnorm_as_parts
    - mish_as_parts
    - hardswish_as_mul
    - reduce_rank
    - unroll_recurrent

fallback: true
limits:
  - {of: largest_rank, max: 5, source: compiler}
  - {of: static_shapes, one_of: [true], source: compiler}

ops:
  MatMul:
    ports:
      - {index: 1, constant: false, types: [uint16, int16], store: {type: uint8}}
