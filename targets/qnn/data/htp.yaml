# The HTP, where its compiler says more than the op table, or something else.
version: 1

# The table's 16-bit column promises unsigned activations only. These ops also take signed ones.
signed_16: [
  Add, Concat, Conv, ConvTranspose, Div, Elu, Flatten, Gather, Gelu, Gemm, GlobalMaxPool, LpNormalization, MatMul, Max,
  MaxPool, Mul, PRelu, Pad, ReduceMax, ReduceMean, ReduceSum, Relu, Reshape, Resize, Sigmoid, Slice, Softmax, Split,
  Sqrt, Squeeze, Sub, Tanh, Transpose, Unsqueeze,
]

# `add` and `drop` correct the table's types. The other keys are those of any op.
ops:
  LayerNormalization:
    limits:
      - {of: on_last_axis, one_of: [true], source: compiler}
    ports:
      - {index: 1, store: {type: uint8}}
      - {index: 2, store: bias}
  Softmax:
    fixed:
      int16: {scale: 0.000030517578125}
  Sigmoid:
    fixed: {uint16: {scale: 0.0000152587890625}, int16: {scale: 0.000030517578125}}
  HardSigmoid:
    fixed: {uint16: {scale: 0.0000152587890625}}
  Tanh:
    fixed: {uint16: {scale: 0.000030517578125, zero_point: 32768}, int16: {scale: 0.000030517578125}}
