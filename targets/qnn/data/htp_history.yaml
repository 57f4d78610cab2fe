# What the HTP gained in which QNN SDK, from the vendor's revision history (2.1 to 2.39), for `--sdk`.
# Later entries come from comparing two compilers.
#
# An entry says that its QNN ops are missing from older SDKs: altogether, or only in its `types`, or only at rank 5, or
# only `when` some conditions hold. The history is a change log, so what it never mentions counts as always there.
version: 1
arrivals:
  "2.1":
    - ops: [Concat, ElementWiseAdd, ElementWiseDivide, ElementWiseMaximum, ElementWiseMinimum, ElementWiseMultiply,
            ElementWiseSubtract, Sigmoid, StridedSlice]
      rank_5: true
  "2.2":
    - {ops: [Gelu], types: [uint16]}
  "2.3":
    - {ops: [GatherNd], types: [plain]}
    - {ops: [Pad, Relu], rank_5: true}
  "2.4":
    - {ops: [Resize]}
    - {ops: [Gather], rank_5: true}
  "2.6":
    - {ops: [Cast], when: [{of: to, one_of: [9]}], what: a Cast to bool}
  "2.7":
    - {ops: [ElementWiseExp, ElementWiseFloor, LayerNorm, ReduceMax, ReduceMin, ScatterNd], types: [uint16]}
    - {ops: [ElementWiseEqual, ElementWiseGreater, ElementWiseLess, ElementWiseSelect, Reshape], types: [plain]}
    # Outputs of rank 5 were still wrong for the ops that had gained such inputs before.
    - ops: [ElementWiseAdd, ElementWiseDivide, ElementWiseExp, ElementWiseMaximum, ElementWiseMinimum,
            ElementWiseMultiply, ElementWiseSubtract, Pad, Relu, ScatterNd, Sigmoid, Transpose]
      rank_5: true
    - {ops: [DepthWiseConv2d], when: [{of: dilated, one_of: [true]}], what: a dilated DepthWiseConv2d}
  "2.8":
    - {ops: [Cast, ElementWiseLog], types: [uint16]}
    - {ops: [ElementWiseGreaterEqual, ElementWiseLessEqual, ReduceSum, TopK], types: [plain]}
    - {ops: [ElementWiseSelect], types: [uint8, uint16, int16]}
    - ops: [ElementWiseGreater, ElementWiseGreaterEqual, ElementWiseLess, ElementWiseLessEqual, GatherNd, Softmax]
      rank_5: true
  "2.9":
    - {ops: [L2Norm, LogSoftmax], types: [uint16]}
    - ops: [ElementWiseEqual, ElementWiseGreater, ElementWiseGreaterEqual, ElementWiseLess, ElementWiseLessEqual]
      types: [uint16, int16]
    - {ops: [ReluMinMax], rank_5: true}
  "2.10":
    - {ops: [ElementWiseCos, ElementWiseSin, NonMaxSuppression]}
    - {ops: [TopK], types: [uint16]}
    - {ops: [Transpose], types: [plain]}
  "2.11":
    - {ops: [ElementWiseAsin, RoiAlign]}
    - {ops: [NonMaxSuppression], types: [uint16]}
  "2.13":
    - {ops: [GroupNorm]}
  "2.14":
    - {ops: [SpaceToDepth]}
    - {ops: [LayerNorm], types: [uint16], what: a LayerNorm with 16-bit gamma}
    - {ops: [ReduceSum], rank_5: true}
  "2.15":
    - {ops: [ElementWiseAbs, ReduceMax, ReduceMean, ReduceMin, Split], rank_5: true}
    - {ops: [ScatterNd, Tile], types: [plain]}
    - {ops: [Tile], types: [fp16]}
    - {ops: [Batchnorm], types: [int16]}
    # Its second input comes from a Convert to sfixed16.
    - ops: [MatMul]
      types: [uint16]
      when: [{of: constant_second_input, one_of: [false]}]
      what: a MatMul of two activations
  "2.16":
    - {ops: [ElementWiseOr]}
  "2.18":
    - {ops: [GridSample], rank_5: true}
  "2.19":
    - {ops: [GatherElements], types: [plain]}
  "2.20":
    - {ops: [ElementWiseNeuron, ElementWiseXor]}
    - {ops: [ElementWiseCos, ElementWiseSin], types: [uint16]}
  "2.22":
    - {ops: [Transpose], types: [int16]}
  "2.23":
    - {ops: [Relu], types: [int16]}
    - {ops: [Cast], when: [{of: has_int64, one_of: [true]}], what: a Cast of int64}
  "2.25":
    - {ops: [ElementWiseAdd, ElementWiseMultiply, PoolMax2d, Prelu, ResizeBilinear], types: [int16]}
    - {ops: [ElementWiseAdd, ElementWiseMultiply, ElementWisePower, ElementWiseSubtract], rank_5: true}
  "2.26":
    - {ops: [Conv2d, TransposeConv2d], types: [int16]}
    - {ops: [ElementWiseSelect, MatMul], rank_5: true}
    - {ops: [Transpose], types: [plain], rank_5: true}
    - {ops: [Pad], types: [fp16], when: [{of: mode, one_of: [edge]}], what: an edge Pad}
  "2.27":
    - {ops: [ReduceMean], types: [int16]}
    - {ops: [CumulativeSum], types: [uint8], rank_5: true}
    - {ops: [ElementWiseNeuron], types: [uint8, uint16], rank_5: true}
    - {ops: [ReduceSum], types: [fp16], rank_5: true}
  "2.28":
    - {ops: [Prelu], rank_5: true}
    - {ops: [NonZero], types: [uint16, fp16]}
    - {ops: [ElementWiseSoftplus], types: [fp16]}
    - {ops: [ReduceMin], types: [plain]}
    - ops: [ElementWiseAdd, ElementWisePower, ElementWiseSquareRoot, ElementWiseSubtract, ReduceMax, ReduceMean,
            ReduceMin, Tile]
      types: [fp16]
      rank_5: true
  "2.29":
    - {ops: [ElementWiseSoftplus], types: [uint8, uint16]}
    - {ops: [ElementWiseEqual, ReduceSum], types: [fp16], rank_5: true}
    - {ops: [TopK], when: [{of: largest, one_of: [0]}], what: a TopK of the smallest values}
  "2.32":
    - {ops: [ElementWiseSubtract, FullyConnected, Gather, MatMul, ReduceSum, Softmax, StridedSlice], types: [int16]}
    - {ops: [Split], when: [&booleans {of: input_type, one_of: [bool]}], what: a Split of booleans}
    - {ops: [ScatterElements], when: [{of: reduction, one_of: [max]}], what: a ScatterElements by max}
  "2.33":
    - {ops: [ElementWiseNeuron, ElementWiseSoftplus, Elu, Gelu], types: [int16]}
    - ops: [ElementWiseGreater, ElementWiseGreaterEqual, ElementWiseLess, ElementWiseLessEqual]
      types: [fp16]
      rank_5: true
    - {ops: [Concat], when: [*booleans], what: a Concat of booleans}
  "2.34":
    - {ops: [Tile], types: [uint8, uint16], rank_5: true}
    - {ops: [ElementWiseNeuron, Sigmoid], types: [fp16], rank_5: true}
  "2.35":
    - {ops: [ElementWiseAsin], types: [int16]}
    - {ops: [IsInf]}
  "2.36":
    - {ops: [RmsNorm], types: [int16]}
    - {ops: [Gru], types: [fp16]}
  "2.37":
    - {ops: [Split], types: [int16]}
    - {ops: [IsNan]}
  "2.38":
    - {ops: [Cast, GatherElements, Pad], rank_5: true}
    - {ops: [ElementWiseAbs, ElementWiseMaximum, ElementWiseMinimum], types: [plain]}
    - {ops: [RandomUniformLike]}
  "2.39":
    - {ops: [ElementWiseSquareRoot], types: [int16]}
    - {ops: [Stft]}
  # The compiler of SDK 2.51 refuses these, and that of 2.53 takes them.
  "2.53":
    - ops: [DepthWiseConv2d, ElementWiseAbs, ElementWiseAsin, ElementWiseAtan, ElementWiseCeil, ElementWiseCos,
            ElementWiseExp, ElementWiseFloor, ElementWiseLog, ElementWiseMinimum, ElementWiseNeg, ElementWiseRound,
            ElementWiseSign, ElementWiseSin, GatherElements, LayerNorm, Resize, ResizeNearestNeighbor]
      types: [int16]
      source: compiler
    - {ops: [GroupNorm], types: [uint8, uint16], source: compiler}
    - {ops: [HardSwish], types: [bf16], source: compiler}
