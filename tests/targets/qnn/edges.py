"""A graph just inside and one just outside each limit of the HTP."""

import numpy as np
import onnx_ir as ir

from targets.base.graph import shape_of
from tests.limit_cases import Edge
from tests.random_graphs import Sketch

T = ir.DataType
MAP, VOLUME = (1, 4, 8, 8), (1, 4, 6, 6, 6)


class Computed:
    """An input that is not float, or a parameter that is not constant."""

    def __init__(self, dtype, *shape):
        self.dtype, self.shape = dtype, shape


def op(op_type, *inputs, result=None, **attributes):
    """A tuple is the shape of a float input. `result` is the output's shape, where ONNX cannot infer it."""
    sketch = Sketch()

    def value(each):
        if isinstance(each, Computed):
            return sketch.input(each.shape, each.dtype)
        return sketch.input(each) if isinstance(each, tuple) else each

    outputs = sketch.op(op_type, *map(value, inputs), **attributes)
    for output in (outputs if isinstance(outputs, list) else [outputs]) if result else ():
        output.dtype, output.shape = output.dtype or T.FLOAT, ir.Shape(result)
    return sketch.model()


def after_pad(op_type, *parameters, **attributes):
    sketch = Sketch()
    sketch.op(op_type, sketch.op("Pad", sketch.input(MAP), [0, 0, 1, 1] * 2), *parameters, **attributes)
    return sketch.model()


def half_read_split():
    model = op("Split", MAP, axis=3, num_outputs=2, outputs=2)
    model.graph.outputs.pop()
    return model


def weights(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def varied(op_type, inputs, name, inside, outside, type_=None, **attributes):
    """The same node but for one attribute."""
    return Edge(*(op(op_type, *inputs, **attributes, **{name: value}) for value in (inside, outside)), type_)


def computed(op_type, data, *parameters, type_=None, **attributes):
    """The same node with its first parameter as a constant, and as an input."""
    inside, first = op(op_type, data, *parameters, **attributes), np.asarray(parameters[0])
    dynamic = Computed(T.FLOAT if first.dtype.kind == "f" else T.INT64, *first.shape)
    result = shape_of(inside.graph.outputs[0])
    return Edge(inside, op(op_type, data, dynamic, *parameters[1:], **attributes | {"result": result}), type_)


def _convolutions(name):
    flat, deep, bias = weights(4, 4, 3, 3), weights(4, 4, 3, 3, 3), weights(4)
    yield Edge(op(name, MAP, flat), op(name, VOLUME, deep), "int16")
    yield Edge(op(name, MAP, flat), op(name, VOLUME, deep), "bf16")
    yield computed(name, MAP, flat, type_="int16")
    yield Edge(op(name, MAP, flat.shape), op(name, VOLUME, deep.shape), "uint16")
    yield Edge(op(name, MAP, flat, bias), op(name, MAP, flat, (4,)))
    yield Edge(op(name, MAP, flat.shape), op(name, MAP, flat.shape, bias))


def _layers():
    yield from (*_convolutions("Conv"), *_convolutions("ConvTranspose"))
    yield varied("Conv", (MAP, weights(4, 1, 3, 3)), "strides", [1, 1], [2, 2], group=4, dilations=[2, 2])
    yield varied("Conv", (MAP, weights(4, 1, 2, 2)), "strides", [1, 1], [2, 2], group=4)
    yield varied("Conv", (VOLUME, weights(4, 4, 2, 2, 2)), "dilations", [1] * 3, [2] * 3)
    yield varied("ConvTranspose", (MAP, weights(4, 4, 2, 2)), "dilations", [1, 1], [2, 2])
    yield varied("ConvTranspose", (MAP, weights(4, 2, 2, 2)), "group", 1, 2)
    yield varied("ConvTranspose", (VOLUME, weights(4, 4, 2, 1, 2)), "pads", [0] * 6, [1, 0, 1] * 2, strides=[2] * 3)
    rows, matrix = (3, 8), weights(5, 8)
    yield computed("Gemm", rows, matrix, transB=1, type_="uint16")
    yield Edge(op("Gemm", rows, matrix, weights(1, 5), transB=1), op("Gemm", rows, matrix, weights(3, 5), transB=1))
    yield varied("Gemm", (rows, matrix), "alpha", 1.0, 2.0, transB=1)
    yield varied("Gemm", (rows, matrix, weights(5)), "beta", 1.0, 2.0, transB=1)
    yield Edge(op("PRelu", MAP, weights(1, 1, 1)), op("PRelu", MAP, weights(4, 1, 1)), "uint16")


def _pools():
    window, cube = {"kernel_shape": [3, 3]}, {"kernel_shape": [3, 3, 3]}
    for name in ("AveragePool", "MaxPool"):
        yield varied(name, (MAP,), "dilations", [1, 1], [2, 2], **window)
        yield Edge(op(name, MAP, **window), op(name, VOLUME, **cube), "bf16")
    for name in ("GlobalAveragePool", "GlobalMaxPool"):
        yield Edge(op(name, MAP), op(name, VOLUME), "bf16")
    yield Edge(*(op("AveragePool", (1, 4, size, size), strides=[2, 2], ceil_mode=1, **window) for size in (7, 8)))
    yield varied(
        "AveragePool", ((1, 4, 10, 10),), "strides", [2, 2], [3, 3], pads=[1] * 4, count_include_pad=1, **window
    )
    yield varied("AveragePool", (MAP,), "kernel_shape", [3, 3], [2, 2], "fp16", pads=[1] * 4, count_include_pad=1)
    yield varied("AveragePool", (VOLUME,), "count_include_pad", 0, 1, pads=[1] * 6, **cube)
    yield Edge(op("AveragePool", MAP, **window), after_pad("AveragePool", **window))
    yield Edge(op("GlobalAveragePool", MAP), after_pad("GlobalAveragePool"))
    yield Edge(op("ReduceMean", MAP, [2, 3]), after_pad("ReduceMean", [2, 3]))
    yield varied("MaxPool", (MAP,), "outputs", 1, 2, **window)
    yield Edge(op("MaxPool", MAP, **window), op("MaxPool", (2, *MAP[1:]), **window), "bf16")
    yield Edge(op("GlobalMaxPool", MAP), op("GlobalMaxPool", (2, *MAP[1:])), "bf16")


def _norms():
    tokens, scale = (1, 8, 8), weights(4)
    yield Edge(op("LayerNormalization", tokens, weights(8)), op("LayerNormalization", tokens, weights(8, 8), axis=1))
    yield varied("LayerNormalization", (tokens, weights(8)), "outputs", 1, 2)
    yield computed("LayerNormalization", tokens, weights(8), weights(8))
    yield computed("BatchNormalization", MAP, scale, scale, scale, scale**2 + 0.5, type_="fp16")
    yield computed("InstanceNormalization", MAP, scale, scale)
    yield computed("GroupNormalization", MAP, scale, scale, num_groups=2, result=MAP)
    yield Edge(op("Softmax", (64, 511)), op("Softmax", (64, 512)))
    yield varied("LpNormalization", (MAP,), "p", 2, 1)
    yield Edge(op("LRN", MAP, size=3), op("LRN", VOLUME, size=3))


def _indexing():
    rows, indices = (3, 8), [[1], [0], [2]]
    yield from (varied(name, (MAP,), "select_last_index", 0, 1) for name in ("ArgMax", "ArgMin"))
    yield from (varied("CumSum", (rows, 1), flag, 0, 1) for flag in ("exclusive", "reverse"))
    yield varied("ScatterND", (rows, indices, rows), "reduction", "add", "max", "fp16")
    for type_, inside, outside in (("uint8", "max", "min"), ("uint16", "mul", "max"), ("fp16", "none", "add")):
        yield varied("ScatterElements", (rows, indices, (3, 1)), "reduction", inside, outside, type_, axis=1)
    yield varied("RoiAlign", (MAP, [[0.0, 1.0, 4.0, 5.0]], [0]), "mode", "avg", "max", "fp16")
    for name in ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"):
        yield computed(name, rows, [1])
    yield computed("Clip", rows, 0.0, 1.0)
    yield Edge(op("Clip", rows, 0.0, 1.0), op("Clip", rows, 0.2, 1.0))
    labels, hot = Computed(T.INT64, 2, 3), (4, [0.0, 1.0])
    yield Edge(op("OneHot", labels, *hot), op("OneHot", Computed(T.INT64, 1, 2, 3), *hot), "fp16")
    yield computed("OneHot", labels, *hot, type_="fp16")
    yield varied("Gather", (rows, [[0, 1], [1, 0]]), "axis", 0, 1)
    yield Edge(op("Gather", rows, [2]), op("Gather", rows, [-1]))
    yield Edge(*(op("Gather", (20, 16), np.arange(count) * 7 % 20) for count in (24, 25)))
    yield Edge(op("CumSum", rows, 1), op("CumSum", rows, 0))
    yield computed("CumSum", rows, 1)
    yield computed("Expand", rows, [2, 3, 8])
    yield computed("Slice", rows, [1], [2])
    yield computed("Split", rows, [4, 4], axis=1, outputs=2)
    yield Edge(op("Split", rows, [4, 4], axis=1, outputs=2), half_read_split())
    yield computed("Tile", rows, [2, 1])
    yield computed("TopK", rows, [2], outputs=2, type_="fp16")


def _pads_and_resizes():
    pads, double = [0, 0, 1, 1] * 2, [1.0, 1.0, 2.0, 2.0]
    yield computed("Pad", MAP, pads)
    yield varied("Pad", (MAP, pads), "mode", "edge", "wrap")
    yield varied("Pad", (MAP, pads), "mode", "reflect", "edge", "fp16")
    yield Edge(op("Pad", MAP, pads), op("Pad", MAP, [0] * 6 + [1, 1]), "fp16")
    yield Edge(op("Pad", MAP, pads), op("Pad", MAP, pads, 0.0), "int16")
    yield Edge(op("Pad", MAP, pads), after_pad("Pad", pads))
    yield Edge(op("Pad", MAP, [0] * 7 + [1]), op("Pad", MAP, [0] * 6 + [1, 1]))
    yield Edge(op("Pad", MAP, pads, 0.0), op("Pad", MAP, pads, -9.0))
    yield Edge(op("Pad", MAP, pads), op("Pad", MAP, [1] * 4, None, [2, 3]))

    def linear(shape, scales, **attributes):
        return op("Resize", shape, None, scales, mode="linear", **attributes)

    plain = linear(MAP, double)
    yield Edge(plain, linear(MAP, (4,), result=(1, 4, 16, 16)))
    yield Edge(plain, linear(MAP, double, antialias=1))
    yield Edge(plain, linear((8, 8), [1.0, 1.0]))
    yield Edge(plain, linear(MAP, [1.0, 2.0, 1.0, 1.0]))
    yield Edge(plain, linear(MAP, double, coordinate_transformation_mode="half_pixel_symmetric"))
    yield Edge(*(linear((1, 4, size, size), [1.0, 1.0, 1.5, 1.5]) for size in (6, 7)))
    nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric"}
    yield varied("Resize", (MAP, None, double), "nearest_mode", "floor", "round_prefer_ceil", **nearest)
    yield Edge(plain, op("Resize", MAP, None, double, nearest_mode="floor", **nearest), "bf16")


def _integers():
    def cast(source, result):
        return op("Cast", Computed(source, 2, 8), to=int(result))

    def both(name, inside, outside, count=1):
        return Edge(*(op(name, *[Computed(dtype, 2, 8)] * count) for dtype in (inside, outside)), "plain")

    yield Edge(cast(T.UINT8, T.FLOAT), cast(T.INT32, T.FLOAT))
    yield Edge(cast(T.FLOAT, T.INT32), cast(T.FLOAT, T.UINT8), "fp16")
    yield Edge(cast(T.BOOL, T.INT32), cast(T.BOOL, T.INT64), "plain")
    yield Edge(*(op("Cast", Computed(T.INT32, *shape), to=int(T.INT64)) for shape in (MAP, VOLUME)), "plain")
    yield both("Equal", T.INT32, T.BOOL, 2)
    yield both("Transpose", T.INT32, T.INT64)
    yield both("Add", T.INT32, T.INT16, 2)


def _of_rank(name, rank):
    shape, booleans = VOLUME[:rank], Computed(T.BOOL, *VOLUME[:rank])
    scale, first = weights(4), np.zeros([1] * rank, np.int64)
    inputs = {
        **dict.fromkeys(("And", "Or", "Xor"), (booleans, booleans)),
        **dict.fromkeys(("Max", "Min"), (shape, shape)),
        "BatchNormalization": (shape, scale, scale, scale, scale**2 + 0.5),
        "Cast": (Computed(T.INT32, *shape),),
        "Clip": (shape, 0.0, 1.0),
        "CumSum": (shape, 3),
        "Gather": (shape, [0]),
        "GatherElements": (shape, first),
        "GatherND": (shape, [[0, 1]]),
        "GridSample": (shape, (1, *[3] * (rank - 2), rank - 2)),
        "GroupNormalization": (shape, scale, scale),
        "LayerNormalization": (shape, weights(6)),
        "Not": (booleans,),
        "PRelu": (shape, [0.2]),
        "Reshape": (shape, [*shape[:-2], 4, -1]),
        "Resize": (shape, None, [1.0, 1.0, *[2.0] * (rank - 2)]),
        "ScatterElements": (shape, first, first.shape),
        "TopK": (shape, [2]),
    }
    attributes = {
        "Cast": {"to": int(T.FLOAT)},
        "GroupNormalization": {"num_groups": 2, "result": shape},
        "Resize": {"mode": "linear"},
        "Softmax": {"axis": 0},
        "TopK": {"outputs": 2},
    }
    return op(name, *inputs.get(name, (shape,)), **attributes.get(name, {}))


def _ranks(target):
    for name, row in target.ops.items():
        for limit in (limit for limit in row.limits if limit.of == "largest_rank"):
            type_ = next(each for each in limit.types or row.types if each in row.types)
            yield Edge(_of_rank(name, 4), _of_rank(name, 5), "plain" if name in ("And", "Not", "Or", "Xor") else type_)
    yield Edge(op("Relu", VOLUME), op("Relu", (1, *VOLUME)))
    yield Edge(op("Relu", (2, 8)), op("Relu", ("batch", 8)))


def htp_edges(target):
    return [*_layers(), *_pools(), *_norms(), *_indexing(), *_pads_and_resizes(), *_integers(), *_ranks(target)]
