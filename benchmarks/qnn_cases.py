"""Seeded one-op graphs for the HTP. Each family draws shapes and attributes from both sides of its op's limits."""

import math
from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from targets.base.graph import shape_of
from tests.random_graphs import Sketch

Family = Callable[[Sketch, str], object]
FAMILIES: dict[str, Family] = {}
_POSITIVE_INPUTS = {"Div", "Log", "Mod", "Pow", "Reciprocal", "Sqrt"}
INT64, BOOL = ir.DataType.INT64, ir.DataType.BOOL


def family(ops):
    def register(build):
        FAMILIES.update(dict.fromkeys(ops.split(), build))

    return register


def draw(op, seed):
    sketch = Sketch(seed)
    FAMILIES[op](sketch, op)
    return sketch.model()


def feeds(model, count, seed=0):
    rng = np.random.default_rng(seed)

    def sample(value):
        if value.dtype != ir.DataType.FLOAT:
            return rng.integers(0, 2, shape_of(value)).astype(value.dtype.numpy())
        data = rng.normal(size=shape_of(value)).astype(np.float32)
        return np.asarray(np.abs(data) + 0.5) if model.graph[-1].op_type in _POSITIVE_INPUTS else data

    return [{value.name: np.asarray(sample(value)) for value in model.graph.inputs} for _ in range(count)]


def _shape(s, *ranks):
    rank = s.pick(*(ranks or (1, 2, 3, 3, 4, 4, 4, 5, 6)))
    sizes = (2, 3, 4) if rank > 4 else (2, 3, 5, 8, 12)
    return [s.pick(1, 1, 2) if axis == 0 and rank > 2 else s.pick(*sizes) for axis in range(rank)]


def _map(s, *ranks):
    spatial = s.pick(*(ranks or (1, 2, 2, 2, 2, 3)))
    return [s.pick(1, 1, 1, 2), s.pick(2, 4, 6), *(s.pick(6, 7, 10, 13) for _ in range(spatial))]


def _axis(s, shape):
    return s.pick(-1, *range(len(shape)))


def _operand(s, shape, positive=False):
    """A second input: whole, broadcast or a scalar, and computed or constant."""
    shape = s.pick(shape, shape, [s.pick(1, size) for size in shape], shape[-1:], [])
    data = s.normal(*shape)
    return s.input(shape) if s.pick(0, 1) else np.abs(data) + np.float32(0.5) if positive else data


@family("""Abs Asin Atan Ceil Cos Erf Exp Floor HardSwish Log Mish Neg Reciprocal Relu Round Selu Sigmoid Sign Sin
    Softplus Softsign Sqrt Tanh IsNaN IsInf ThresholdedRelu""")  # fmt: skip
def _unary(s, op):
    s.op(op, s.input(_shape(s)))


@family("Elu HardSigmoid LeakyRelu")
def _with_alpha(s, op):
    s.op(op, s.input(_shape(s)), alpha=s.pick(1 / 6, 0.2, 1.0))


@family("Gelu")
def _gelu(s, op):
    s.op(op, s.input(_shape(s)), approximate=s.pick("none", "tanh"))


@family("Clip")
def _clip(s, op):
    s.op(op, s.input(_shape(s)), *s.pick((0.0, 6.0), (-1.0, 1.0), (None, 0.5), (0.3,), (0.2, 0.9)))


@family("PRelu")
def _prelu(s, op):
    shape = _map(s)
    s.op(op, s.input(shape), s.normal(*s.pick([1], [shape[1]] + [1] * (len(shape) - 2), shape[-1:]), scale=0.3))


@family("Add Sub Mul Div Max Min Equal Greater GreaterOrEqual Less LessOrEqual")
def _binary(s, op):
    shape = _shape(s)
    operands = [s.input(shape), _operand(s, shape, positive=op == "Div")]
    s.op(op, *s.pick(operands, operands, operands[::-1]))


@family("Pow")
def _pow(s, op):
    shape = _shape(s)
    s.op(op, s.input(shape), s.pick(2.0, 3.0, 0.5, -1.0, 1.7) if s.pick(0, 1, 1) else s.input(shape))


@family("Mod")
def _mod(s, op):
    if s.pick(0, 1):
        s.op(op, s.input(_shape(s)), 0.7, fmod=1)
    else:
        s.op(op, s.input(_shape(s), INT64), 2)


@family("And Or Xor Not")
def _logic(s, op):
    shape = _shape(s)
    s.op(op, *(s.input(shape, BOOL) for _ in range(1 if op == "Not" else 2)))


@family("Where")
def _where(s, op):
    shape = _shape(s)
    s.op(op, s.input(shape, BOOL), _operand(s, shape), _operand(s, shape))


@family("Cast")
def _cast(s, op):
    types = ir.DataType
    source, result = s.rng.choice([types.FLOAT, types.FLOAT, types.INT32, INT64, BOOL, types.UINT8], 2, replace=False)
    s.op(op, s.input(_shape(s), types(source)), to=int(result if result != source else INT64))


def _window(s, spatial, kernels):
    kernel = [s.pick(*kernels) for _ in range(spatial)]
    pads = s.pick([0] * 2 * spatial, [k // 2 for k in kernel] * 2, [0] * spatial + [k // 2 for k in kernel])
    return {"kernel_shape": kernel, "pads": pads, "strides": s.pick(*([step] * spatial for step in (1, 1, 2, 3)))}


@family("Conv ConvTranspose")
def _conv(s, op):
    shape = _map(s)
    window, channels = _window(s, len(shape) - 2, (1, 2, 3, 3)), shape[1]
    group = s.pick(1, 1, 2, channels)
    filters = s.pick(channels, 2 * channels)
    leading = (filters, channels // group) if op == "Conv" else (channels, filters // group)
    weights = s.normal(*leading, *window["kernel_shape"], scale=0.3)
    x, dilations = s.input(shape), [s.pick(1, 1, 2)] * (len(shape) - 2)
    parameters = [s.input(weights.shape) if s.rng.random() < 0.1 else weights, s.normal(filters)]
    s.op(op, x, *parameters[: s.pick(1, 2, 2)], group=group, dilations=dilations, **window)


@family("AveragePool MaxPool LpPool")
def _pool(s, op):
    shape = _map(s)
    attributes = _window(s, len(shape) - 2, (2, 3, 3)) | {"dilations": [s.pick(1, 1, 1, 2)] * (len(shape) - 2)}
    if attributes["strides"][0] < 3:  # with longer strides ONNX's shape inference and runtime round differently
        attributes["ceil_mode"] = s.pick(0, 0, 1) if not any(attributes["pads"]) else 0
    if op == "AveragePool":
        attributes["count_include_pad"] = s.pick(0, 1)
    s.op(op, s.input(shape), **attributes)


@family("GlobalAveragePool GlobalMaxPool")
def _global_pool(s, op):
    s.op(op, s.input(_map(s)))


@family("Gemm")
def _gemm(s, op):
    rows, inner, columns = (s.pick(1, 3, 8, 33) for _ in range(3))
    x, weights = s.input([rows, inner]), s.normal(columns, inner)
    bias = s.pick(None, s.normal(columns), s.normal(columns), s.normal(rows, columns), s.normal(1))
    s.op(op, x, s.input(weights.shape) if s.rng.random() < 0.2 else weights, bias, transB=1)


@family("MatMul")
def _matmul(s, op):
    left = _shape(s)
    right = s.pick([left[-1], 7], [*left[:-2], left[-1], 7], [*left[:-2], left[-1], 7], left[-1:])
    x = s.input(left) if s.pick(1, 1, 1, 0) else s.normal(*left)
    s.op(op, x, s.normal(*right) if isinstance(x, ir.Value) and s.pick(0, 1) else s.input(right))


@family("Softmax LogSoftmax LpNormalization")
def _along_axis(s, op):
    shape = _shape(s)
    s.op(op, s.input(shape), axis=_axis(s, shape), **({"p": s.pick(1, 2, 2)} if op == "LpNormalization" else {}))


@family("LayerNormalization")
def _layer_norm(s, op):
    shape = [*_shape(s)[:-1], s.pick(8, 24)]
    axis = s.pick(-1, -1, max(-2, -len(shape)))
    parameters = [1 + s.normal(*shape[axis:], scale=0.3), s.normal(*shape[axis:])]
    s.op(op, s.input(shape), *parameters[: s.pick(1, 2, 2)], axis=axis)


@family("BatchNormalization InstanceNormalization GroupNormalization")
def _channel_norm(s, op):
    shape = _map(s)
    parameters = [1 + s.normal(shape[1], scale=0.3), s.normal(shape[1])]
    if op == "BatchNormalization":
        parameters += [s.normal(shape[1]), 0.5 + s.normal(shape[1]) ** 2]
    result = s.op(op, s.input(shape), *parameters, **({"num_groups": 2} if op == "GroupNormalization" else {}))
    result.dtype, result.shape = ir.DataType.FLOAT, ir.Shape(shape)


@family("LRN")
def _lrn(s, op):
    s.op(op, s.input(_map(s, 2)), size=s.pick(3, 5), alpha=s.pick(1e-4, 0.5))


@family("ReduceMax ReduceMean ReduceMin ReduceSum ReduceProd ReduceL1 ReduceL2 ReduceSumSquare")
def _reduce(s, op):
    shape = _shape(s)
    axes = sorted({_axis(s, shape) % len(shape) for _ in range(s.pick(1, 1, 2, 3))})
    s.op(op, s.input(shape), axes, keepdims=s.pick(0, 1))


@family("ArgMax ArgMin")
def _arg(s, op):
    shape = _shape(s)
    s.op(op, s.input(shape), axis=_axis(s, shape), keepdims=s.pick(0, 1), select_last_index=s.pick(0, 0, 0, 1))


@family("TopK")
def _top_k(s, op):
    shape = _shape(s)
    s.op(op, s.input(shape), [1], axis=_axis(s, shape), largest=s.pick(1, 1, 0), outputs=2)


@family("CumSum")
def _cumsum(s, op):
    shape = _shape(s)
    s.op(op, s.input(shape), _axis(s, shape), exclusive=s.pick(0, 0, 1), reverse=s.pick(0, 0, 1))


@family("Reshape")
def _reshape(s, op):
    shape = _shape(s)
    s.op(op, s.input(shape), s.pick([1, -1], shape[::-1], [1, *shape]), allowzero=s.pick(0, 1))


@family("Transpose")
def _transpose(s, op):
    shape = _shape(s, 2, 3, 4, 4, 5, 6)
    s.op(op, s.input(shape), perm=np.roll(range(len(shape)), s.pick(1, -1)).tolist())


@family("Concat")
def _concat(s, op):
    shape = _shape(s)
    others = (s.input(shape) if s.pick(0, 1, 1) else s.normal(*shape) for _ in range(s.pick(1, 2)))
    s.op(op, s.input(shape), *others, axis=_axis(s, shape))


@family("Split")
def _split(s, op):
    shape = _shape(s)
    s.op(op, s.input(shape), [1, shape[-1] - 1], axis=-1, outputs=2)


@family("Slice")
def _slice(s, op):
    shape = _shape(s)
    start, end, step = s.pick((1, 99, 1), (0, -1, 1), (0, 99, 2), (-1, -99, -1))
    s.op(op, s.input(shape), [start], [end], [s.pick(-1, len(shape) // 2)], [step])


@family("Tile Expand")
def _repeat(s, op):
    shape = [*_shape(s)[:-1], 1]
    s.op(op, s.input(shape), [*([1] * (len(shape) - 1) if op == "Tile" else shape[:-1]), 3])


@family("Pad")
def _pad(s, op):
    shape, mode = _shape(s), s.pick("constant", "constant", "reflect", "edge", "wrap")
    first = s.pick(0, 1, 2) if len(shape) > 2 else 0
    pads = [s.pick(0, 1, 1) if axis >= first and size > 1 else 0 for axis, size in 2 * list(enumerate(shape))]
    pads[-1] = s.pick(1, 1, 1, -1) if mode == "constant" else 1
    s.op(op, s.input(shape), pads, *([s.pick(0.0, 0.0, 0.5, -9.0)] if mode == "constant" else []), mode=mode)


@family("Gather")
def _gather(s, op):
    shape, indices = _shape(s), s.pick([], [3], [2, 2])
    axis = s.pick(-1, len(shape) // 2)
    if s.pick(0, 1):
        s.op(op, s.input(shape) if s.pick(0, 1) else s.normal(*shape), s.input(indices, INT64), axis=axis)
    else:
        s.op(op, s.input(shape), s.rng.integers(s.pick(0, -2), 2, indices), axis=axis)


@family("GatherElements ScatterElements")
def _by_element(s, op):
    shape = _shape(s)
    indices = s.rng.integers(0, 2, [*shape[:-1], 1])
    if op == "GatherElements":
        s.op(op, s.input(shape), s.input(indices.shape, INT64) if s.pick(0, 1) else indices, axis=-1)
    else:
        reduction = s.pick("none", "none", "add", "mul", "max", "min")
        s.op(op, s.input(shape), indices, s.input(indices.shape), axis=-1, reduction=reduction)


@family("GatherND ScatterND")
def _by_position(s, op):
    shape = _shape(s, 2, 3, 4, 5, 6)
    indices = np.array([[0, 1], [0, 0]])
    if op == "GatherND":
        s.op(op, s.input(shape), indices)
    else:
        s.op(op, s.input(shape), indices, s.input([2, *shape[2:]]), reduction=s.pick("none", "none", "add", "max"))


@family("DepthToSpace SpaceToDepth")
def _blocks(s, op):
    attributes = {"mode": s.pick("DCR", "CRD")} if op == "DepthToSpace" else {}
    s.op(op, s.input([s.pick(1, 2), 36, 6, 12]), blocksize=s.pick(2, 3), **attributes)


@family("Resize")
def _resize(s, op):
    shape, mode = _map(s), s.pick("nearest", "nearest", "linear", "linear", "cubic")
    shape = _map(s, 2) if mode == "cubic" or (mode == "linear" and len(shape) == 3) else shape
    grid = s.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric")
    rounding = s.pick("floor", "floor", "round_prefer_floor", "round_prefer_ceil", "ceil")
    factor = s.pick(2.0, 2.0, 3.0, 1.5, 0.5)
    scales = [1.0, 1.0] + [factor] * (len(shape) - 2)
    size = s.pick([scales], [None, [math.floor(a * b) for a, b in zip(shape, scales)]])
    s.op(op, s.input(shape), None, *size, mode=mode, coordinate_transformation_mode=grid, nearest_mode=rounding)


@family("GridSample")
def _grid_sample(s, op):
    shape = _map(s, 2, 2, 3)
    spatial = len(shape) - 2
    modes = {"mode": s.pick("linear", "nearest"), "padding_mode": s.pick("zeros", "border", "reflection")}
    s.op(op, s.input(shape), s.input([shape[0], *[4] * spatial, spatial]), align_corners=s.pick(0, 1), **modes)


@family("RoiAlign")
def _roi_align(s, op):
    boxes = np.array([[0, 1, 4, 5], [1, 1, 3, 4]], np.float32)
    grid = s.pick("half_pixel", "output_half_pixel")
    settings = {"mode": s.pick("avg", "avg", "max"), "sampling_ratio": s.pick(0, 2), "output_height": 2}
    s.op(op, s.input(_map(s, 2)), boxes, [0, 0], coordinate_transformation_mode=grid, **settings)


@family("OneHot")
def _one_hot(s, op):
    s.op(op, s.input(_shape(s, 1, 2, 3), INT64), 4, [0.0, 1.0])


@family("LSTM GRU")
def _recurrent(s, op):
    gates = 4 * (4 if op == "LSTM" else 3)
    parameters = [s.normal(1, gates, 5, scale=0.4), s.normal(1, gates, 4, scale=0.4), s.normal(1, 2 * gates, scale=0.2)]
    s.op(op, s.input([3, 1, 5]), *parameters, hidden_size=4)
