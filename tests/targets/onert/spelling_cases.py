"""One small graph for each way in which the Circle writer spells an op."""

import numpy as np
import onnx_ir as ir

from tests.random_graphs import Sketch, one_op

_rng = np.random.default_rng(0)
MAP = (1, 4, 7, 6)
END = 2**62


def normal(*shape):
    return _rng.normal(0, 0.5, shape).astype(np.float32)


def on_map(*steps):
    """Ops in a row, each `(op_type, further inputs, attributes)`, on a map that a pool has put in NHWC."""
    s = Sketch()
    x = s.op("MaxPool", s.input(MAP), kernel_shape=[1, 1])
    for op_type, inputs, attributes in steps:
        x = s.op(op_type, x, *(s.input(each) if isinstance(each, tuple) else each for each in inputs), **attributes)
    return s.model()


def nhwc(op_type, *inputs, **attributes):
    return on_map((op_type, inputs, attributes))


def _positive(op_type, *inputs):
    return on_map(("Abs", (), {}), ("Add", (1.0,), {}), (op_type, inputs, {}))


def _select(comparison):
    s = Sketch()
    left, right = s.input(MAP), s.input((4, 1, 6))
    s.op("Where", s.op(comparison, left, right), left, normal(7, 1))
    return s.model()


def _logic():
    s = Sketch()
    left, right = (s.op("Cast", s.input((2, 9), ir.DataType.INT64), to=ir.DataType.BOOL) for _ in range(2))
    either = s.op("Or", s.op("And", left, s.op("Not", right)), s.op("Xor", left, right))
    s.op("Cast", s.op("Expand", s.op("Transpose", either), [3, 9, 2]), to=ir.DataType.FLOAT)
    return s.model()


def _integers(dtype):
    s = Sketch()
    x, two = s.input((2, 9), dtype), np.array(2, dtype.numpy())
    y = s.op("Concat", s.op("Mul", s.op("Add", x, two), x), s.op("Sub", x, two), axis=0)
    y = s.op("Gather", s.op("Slice", s.op("Transpose", y), [1], [8], [0]), [3, 0], axis=1)
    s.op("Where", s.op("Less", y, two), s.op("Expand", y, [2, 7, 2]), two)
    return s.model()


def _embedding(dtype):
    s = Sketch()
    s.op("Gather", normal(5, 8), s.op("Sub", s.input((2, 9), dtype), np.array(1, dtype.numpy())))
    return s.model()


def _pixels():
    s = Sketch()
    pixels = s.op("Cast", s.input((1, 7, 6, 3), ir.DataType.UINT8), to=ir.DataType.FLOAT)
    s.op("Conv", s.op("Transpose", pixels, perm=[0, 3, 1, 2]), normal(4, 3, 3, 3))
    return s.model()


def _shared_outputs():
    s = Sketch()
    x = s.input((3, 5))
    y = s.op("Mul", x, x)
    s.op("Identity", x), s.op("Identity", y), s.op("Identity", y), s.op("Tanh", y)
    return s.model()


def _resize(mode, sampling, factors=(2.0, 2.0), **attributes):
    return nhwc("Resize", None, [1.0, 1.0, *factors], mode=mode, coordinate_transformation_mode=sampling, **attributes)


_UNARY = "Abs Ceil Cos Elu Exp Floor Gelu HardSigmoid HardSwish LeakyRelu Mish Neg Relu Round Sigmoid Sin Softplus Tanh"
_RANK_5 = ("Reshape", ([1, 2, 2, 7, 6],), {})

CASES = {
    **{op: nhwc(op) for op in _UNARY.split()},
    **{op: _positive(op) for op in ("Log", "Reciprocal", "Sqrt")},
    **{op: nhwc(op, MAP) for op in ("Add", "Sub", "Mul", "Max", "Min")},
    **{f"{op} broadcast both ways": one_op(op, (3, 1, 5), (2, 1, 4, 1)) for op in ("Add", "Sub", "Mul", "Max")},
    **{f"{op} by a constant": nhwc(op, 2 + normal(7, 1)) for op in ("Add", "Sub", "Mul", "Div", "Min")},
    **{f"{op} at rank 5": on_map(_RANK_5, (op, ((2, 1, 7, 1),), {})) for op in ("Add", "Mul", "Max")},
    **{op: _select(op) for op in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")},
    "Sub from a constant": one_op("Sub", normal(5), (3, 5)),
    "Add of scalars": one_op("Add", (), ()),
    "Pow": _positive("Pow", 1.5),
    "Pow of negatives": nhwc("Pow", 3),
    "PRelu": nhwc("PRelu", normal(4, 1, 1)),
    "Clip": nhwc("Clip", -0.5, 0.7),
    "Clip from above": nhwc("Clip", None, 0.7),
    "ReLU6": on_map(("Mul", ((1,),), {}), ("Add", (5.0,), {}), ("Clip", (0.0, 6.0), {})),
    "two activations in a row": on_map(
        ("Add", (MAP,), {}), ("Relu", (), {}), ("Clip", (0.0, 6.0), {}), ("Relu", (), {})
    ),
    "Gelu by tanh": nhwc("Gelu", approximate="tanh"),
    "HardSigmoid of PyTorch": on_map(("Mul", (3.0,), {}), ("HardSigmoid", (), {"alpha": 1 / 6})),
    "logic": _logic(),
    "int32": _integers(ir.DataType.INT32),
    "int64": _integers(ir.DataType.INT64),
    "pixels": _pixels(),
    "outputs that share a tensor": _shared_outputs(),
    "Conv SAME": one_op("Conv", MAP, normal(5, 4, 3, 3), normal(5), pads=[1, 1, 1, 1]),
    "Conv strided": one_op("Conv", MAP, normal(5, 4, 3, 3), pads=[1, 1, 1, 1], strides=[2, 2]),
    "Conv dilated": one_op("Conv", MAP, normal(5, 4, 3, 2), normal(5), pads=[2, 0, 2, 1], dilations=[2, 3]),
    "Conv dilated SAME": one_op("Conv", MAP, normal(5, 4, 3, 3), normal(5), pads=[2] * 4, dilations=[2, 2]),
    "Conv auto_pad": one_op("Conv", MAP, normal(5, 4, 2, 2), auto_pad="SAME_LOWER"),
    "Conv of one filter": one_op("Conv", MAP, normal(1, 4, 1, 1), normal(1)),
    "Conv 1x1 strided": one_op("Conv", MAP, normal(5, 4, 1, 1), strides=[2, 2]),
    "Conv over the whole map": one_op("Conv", (2, 4, 7, 6), normal(5, 4, 7, 6)),
    "Conv grouped": one_op("Conv", MAP, normal(6, 2, 3, 3), normal(6), group=2),
    "Conv depthwise": one_op("Conv", MAP, normal(8, 1, 3, 3), normal(8), group=4, strides=[1, 2], pads=[1] * 4),
    "Conv depthwise dilated": one_op("Conv", MAP, normal(4, 1, 3, 3), group=4, dilations=[2, 2], pads=[2] * 4),
    "Conv of a signal": one_op("Conv", (2, 4, 11), normal(5, 4, 3), normal(5), pads=[2, 0], strides=[2]),
    "ConvTranspose": one_op("ConvTranspose", MAP, normal(4, 3, 3, 3), normal(3), strides=[2, 2], pads=[1] * 4),
    "Gemm": one_op("Gemm", (3, 8), normal(5, 8), normal(5), transB=1),
    "Gemm of a flattened map": on_map(("Reshape", ([1, -1],), {}), ("Gemm", (normal(5, 168),), {"transB": 1})),
    "Gemm of activations": one_op("Gemm", (8, 3), (5, 8), normal(3, 1), transA=1, transB=1),
    "MatMul by a constant": nhwc("MatMul", normal(6, 5)),
    "MatMul of activations": one_op("MatMul", (2, 1, 3, 4), (3, 4, 5)),
    "MatMul by a stack of constants": one_op("MatMul", (2, 3, 4), normal(2, 4, 5)),
    "MatMul with a constant on the left": one_op("MatMul", normal(3, 4), (2, 4, 5)),
    "MatMul of vectors": one_op("MatMul", (4,), (4,)),
    "MatMul then Relu": on_map(("MatMul", ((6, 3),), {}), ("Relu", (), {})),
    "MaxPool SAME": one_op("MaxPool", MAP, kernel_shape=[3, 3], pads=[1] * 4),
    "MaxPool padded": one_op("MaxPool", MAP, kernel_shape=[2, 2], pads=[1] * 4, strides=[2, 2]),
    "MaxPool ceil_mode": one_op("MaxPool", MAP, kernel_shape=[3, 3], strides=[3, 2], ceil_mode=1),
    "MaxPool of a signal": one_op("MaxPool", (1, 4, 11), kernel_shape=[3], strides=[2], pads=[1, 1]),
    "AveragePool SAME": one_op("AveragePool", MAP, kernel_shape=[3, 3], pads=[1] * 4),
    "AveragePool with pads counted": one_op("AveragePool", MAP, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
    "AveragePool with pads left out": one_op("AveragePool", MAP, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]),
    "AveragePool ceil_mode": one_op("AveragePool", MAP, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
    "AveragePool ceil_mode with pads counted": one_op(
        "AveragePool", MAP, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1, count_include_pad=1
    ),
    "GlobalAveragePool": nhwc("GlobalAveragePool"),
    "GlobalMaxPool": nhwc("GlobalMaxPool"),
    **{f"Resize {mode}": _resize("linear", mode) for mode in ("half_pixel", "align_corners", "asymmetric")},
    "Resize down": _resize("linear", "half_pixel", (1.0, 0.5)),
    "Resize nearest": _resize("nearest", "asymmetric", (2.0, 3.0), nearest_mode="floor"),
    **{f"DepthToSpace {m}": one_op("DepthToSpace", (1, 8, 3, 2), blocksize=2, mode=m) for m in ("DCR", "CRD")},
    "SpaceToDepth": one_op("SpaceToDepth", (1, 3, 4, 6), blocksize=2),
    **{f"{op} over {axis}": nhwc(op, axis=axis) for op in ("Softmax", "LogSoftmax") for axis in (1, 2)},
    "LpNormalization": nhwc("LpNormalization", axis=1),
    "LpNormalization by sums": nhwc("LpNormalization", axis=1, p=1),
    "MaxPool of a volume": one_op("MaxPool", (1, 2, 4, 6, 5), kernel_shape=[2, 2, 2], strides=[2, 2, 1]),
    "LayerNormalization": nhwc("LayerNormalization", normal(7, 6), normal(7, 6), axis=2),
    "InstanceNormalization": nhwc("InstanceNormalization", normal(4), normal(4)),
    "GroupNormalization": nhwc("GroupNormalization", normal(4), normal(4), num_groups=2),
    "BatchNormalization": nhwc("BatchNormalization", normal(4), normal(4), normal(4), 1 + normal(4) ** 2),
    **{f"Reduce{op}": nhwc(f"Reduce{op}", [2], keepdims=0) for op in ("L2", "Max", "Mean", "Min", "Prod", "Sum")},
    **{f"Reduce{op} over {axes}": nhwc(f"Reduce{op}", axes) for op in ("Mean", "Sum") for axes in ([1], [1, 3])},
    **{f"Reduce{op} at rank 5": on_map(_RANK_5, (f"Reduce{op}", ([2, 4],), {})) for op in ("Mean", "Max")},
    "ReduceSum of all": nhwc("ReduceSum", keepdims=0),
    "ArgMax": nhwc("ArgMax", axis=1),
    "ArgMin": nhwc("ArgMin", axis=2, keepdims=0),
    "ArgMax of a vector": one_op("ArgMax", (9,), keepdims=0),
    "Concat": nhwc("Concat", (1, 3, 7, 6), normal(1, 2, 7, 6), axis=1),
    "Split": nhwc("Split", [1, 3], axis=1, outputs=2),
    "Slice": nhwc("Slice", [1, -4], [END, -1], [1, 3]),
    "Slice with steps": nhwc("Slice", [1, -1], [END, -END], [2, 3], [2, -1]),
    "Slice at rank 5": on_map(_RANK_5, ("Slice", ([1], [4], [3]), {})),
    "Gather": nhwc("Gather", [[0, -1], [2, 1]], axis=2),
    "Gather of one index": nhwc("Gather", -2, axis=1),
    **{f"Gather by {dtype.name}": _embedding(dtype) for dtype in (ir.DataType.INT32, ir.DataType.INT64)},
    "Pad": nhwc("Pad", [0, 1, 2, 0, 0, 0, 1, 3]),
    "Pad with a value": nhwc("Pad", [1, 2], 0.5, [-2]),
    "Pad by reflection": nhwc("Pad", [0, 0, 2, 1, 0, 0, 1, 2], mode="reflect"),
    "Pad by a negative amount": nhwc("Pad", [0, 0, -1, 1, 0, 0, 2, -2]),
    "LSTM": one_op("LSTM", (3, 1, 4), normal(1, 8, 4), normal(1, 8, 2), normal(1, 16), hidden_size=2),
    "Pad of a matrix": one_op("Pad", (3, 5), [1, 0, 2, 1]),
    "Expand": one_op("Expand", (4, 1, 6), [2, 4, 3, 6]),
    "Tile": nhwc("Tile", [1, 2, 1, 3]),
    "Reshape across the channels": nhwc("Reshape", [14, 12]),
    "Transpose at rank 6": one_op("Transpose", (2, 3, 2, 4, 2, 3), perm=[1, 0, 5, 2, 4, 3]),
}
