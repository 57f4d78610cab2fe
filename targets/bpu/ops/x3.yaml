version: 1
rows:
  - ops: [Conv]
    types: [int8]
    float_output: true
    ports: [{index: 2, store: bias}]
    limits:
      - {of: rank, one_of: [4]}
      - {of: constant_parameters, one_of: [true]}
      - {of: kernel, max: 7}
  - ops: [Gemm, ConvTranspose]
    types: [int8]
    float_output: true
    ports: [{index: 2, store: bias}]
  - ops: [Add, Mul, Concat, Relu, Clip, Silu, HardSwish, Gelu, Sigmoid, HardSigmoid, Tanh]
    types: [int8]
  - ops: [MaxPool, Reshape, LeakyRelu, PRelu, Resize, Slice, Split, Pad]
    types: [int8]
    tied: true
  - ops: [Softmax, Transpose, MatMul, Sub, Div, ReduceMean, Gather, Sqrt, Pow, AveragePool, GlobalAveragePool, Identity]
