"""A case on either side of every limit, on the BPU and on its CPU."""

import numpy as np
import onnx_ir as ir
import pytest

from targets.bpu.lookup import UNARY_OPS
from targets.limits import fallback_refusal, find_mistakes, refusal
from targets.registry import load_target
from tests.limit_cases import Edge, assert_both_sides
from tests.random_graphs import Sketch, one_op

MAP, LINE = (1, 8, 8, 8), (1, 8, 8)
NEAREST = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}


def ones(*shape):
    return np.ones(shape, np.float32)


def edge(build, inside, outside, type_=None):
    return Edge(build(inside), build(outside), type_)


def conv(channels=8, kernel=(1, 1), filters=None, group=1, size=64, **attributes):
    weights = ones(filters or group, channels // group, *kernel)
    return one_op("Conv", (1, channels, size, size), weights, group=group, **attributes)


def deconv(kernel=(4, 4), strides=(2, 2), channels=8, batch=1, **attributes):
    return one_op("ConvTranspose", (batch, channels, 8, 8), ones(channels, 1, *kernel), strides=strides, **attributes)


def gemm(features=8, outputs=8, **attributes):
    return one_op("Gemm", (1, features), ones(outputs, features), transB=1, **attributes)


def pool(kernel=2, op_type="MaxPool", **attributes):
    return one_op(op_type, (1, 1, 600, 600), kernel_shape=[kernel] * 2, **attributes)


def resize(*factors, **changes):
    return one_op("Resize", MAP, None, [1.0] * (4 - len(factors)) + [float(f) for f in factors], **NEAREST | changes)


def pad(*widths, **attributes):
    return one_op("Pad", MAP, [*widths, 0, 0, 0, 0], **attributes)


def typed(op_type, dtype, *inputs, shape=MAP, **attributes):
    """The first input has this type. Among the others, a (type, shape) pair is another computed one."""
    s = Sketch()
    rest = [s.input(each[1], each[0]) if isinstance(each, tuple) else each for each in inputs]
    s.op(op_type, s.input(shape, dtype), *rest, **attributes)
    return s.model()


def computed(op_type, *inputs, **attributes):
    return typed(op_type, FLOAT, *inputs, **attributes)


FLOAT, INT32, INT64, BOOL = ir.DataType.FLOAT, ir.DataType.INT32, ir.DataType.INT64, ir.DataType.BOOL
# A node of each op that works on maps, given the shape of its input.
ON_MAPS = {
    "AveragePool": lambda shape: one_op("AveragePool", shape, kernel_shape=[2] * len(shape[2:])),
    "Conv": lambda shape: one_op("Conv", shape, ones(8, 8, *[1] * len(shape[2:]))),
    "ConvTranspose": lambda shape: one_op(
        "ConvTranspose", shape, ones(8, 8, *[2] * len(shape[2:])), strides=[2] * len(shape[2:])
    ),
    "GlobalMaxPool": lambda shape: one_op("GlobalMaxPool", shape),
    "MaxPool": lambda shape: one_op("MaxPool", shape, kernel_shape=[2] * len(shape[2:])),
    "Resize": lambda shape: one_op("Resize", shape, None, [1.0, 1.0] + [2.0] * len(shape[2:]), **NEAREST),
}


def reshaped(model, shape):
    """For shapes that ONNX's own inference would refuse."""
    model.graph.inputs[0].shape = ir.Shape(shape)
    return model


def with_indices():
    return one_op("MaxPool", MAP, kernel_shape=[2, 2], outputs=2)


def common_edges():
    blocks = [lambda size, op=op: one_op(op, (1, 144, 6, 6), blocksize=size) for op in ("DepthToSpace", "SpaceToDepth")]
    return [
        Edge(one_op("Relu", MAP), one_op("Relu", ("n", 8, 8, 8))),
        *(edge(ON_MAPS[op], MAP, LINE) for op in ON_MAPS if op != "AveragePool"),
        *(edge(build, 2, 3) for build in blocks),
        *(Edge(build(2), reshaped(build(2), LINE)) for build in blocks),
        Edge(conv(), one_op("Conv", MAP, (8, 8, 1, 1))),
        Edge(deconv(), one_op("ConvTranspose", MAP, (8, 8, 2, 2), strides=[2, 2])),
        Edge(gemm(), one_op("Gemm", (1, 8), (8, 8))),
        Edge(gemm(), gemm(alpha=2.0)),
        Edge(deconv((4, 4), (4, 4)), deconv((3, 3), (4, 4))),
        Edge(deconv(), deconv(dilations=[2, 2])),
        Edge(one_op("Clip", MAP, 0.0), one_op("Clip", MAP, ())),
        Edge(pad(0, 0, 1, 1), one_op("Pad", MAP, [0] * 8, ())),
        Edge(pad(0, 0, 0, 1), pad(0, 0, -1, 1)),
        Edge(pad(0, 0, 1, 1), pad(0, 0, 1, 1, mode="edge")),
        Edge(one_op("Pow", MAP, 2.0), one_op("Pow", MAP, (1,))),
        Edge(one_op("Pow", MAP, [2.0]), one_op("Pow", MAP, ones(8))),
        Edge(one_op("Slice", MAP, [0], [4], [1]), computed("Slice", [0], (INT64, [1]), [1])),
        *(
            edge(lambda step: one_op("Slice", MAP, [4], [9 * step], [1], [step]), *steps)
            for steps in [(1, -1), (256, 257)]
        ),
        Edge(pool(), pool(dilations=[2, 2])),
        Edge(pool(), with_indices()),
        Edge(resize(2, 2), resize(2, 2, mode="cubic")),
        Edge(resize(2, 2), resize(2, 1, 1)),
        Edge(resize(4, 4), resize(3, 3)),
        Edge(resize(2, 4), resize(4, 2)),
        Edge(resize(2, 2), resize(2, 2, nearest_mode="ceil")),
        Edge(resize(2, 2), resize(2, 2, coordinate_transformation_mode="half_pixel_symmetric")),
        Edge(resize(2, 2), resize(2.1, 2.1)),
        edge(lambda shape: one_op("ArgMax", shape, axis=1), MAP, LINE),
        edge(lambda axis: one_op("ArgMax", MAP, axis=axis), 1, 2),
        edge(lambda axis: one_op("Split", (2, 8, 8, 8), [1, 1] if axis == 0 else [4, 4], axis=axis, outputs=2), 1, 0),
    ]


def silu(shape):
    s = Sketch()
    x = s.input(shape)
    s.op("Mul", x, s.op("Sigmoid", x))
    return s.model()


def flatten_for_gemm(size):
    s = Sketch()
    s.op("Gemm", s.op("Reshape", s.input([1, 2, size, size]), [1, -1]), ones(2 * size * size, 2))
    model = s.model()
    reader = model.graph[-1]
    model.graph.outputs.clear()
    model.graph.remove(reader)  # still a reader, but no longer the node that is judged
    return model


def shuffle(perm):
    s = Sketch()
    merge = s.op("Reshape", s.op("Transpose", s.op("Reshape", s.input(MAP), [1, 2, 4, 8, 8]), perm=perm), list(MAP))
    s.graph.remove(merge.producer())
    return s.model()


def x3_edges():
    parameters = {"Pow": [2.0]}
    pairs = [lambda shape, op=op: one_op(op, shape, shape) for op in ("Add", "Mul")]
    pairs.append(lambda shape: one_op("Concat", shape, shape, axis=2))
    return [
        *common_edges(),
        edge(lambda batch: one_op("Relu", (batch, 1, 1, 1)), 128, 129),
        *(edge(lambda shape, op=op: one_op(op, shape, *parameters.get(op, [])), MAP, LINE) for op in UNARY_OPS),
        edge(silu, MAP, LINE),
        edge(lambda size: conv(kernel=(size, 1)), 7, 8),
        edge(lambda count: conv(filters=count), 4096, 4097),
        edge(conv, 2048, 2049),
        edge(lambda channels: conv(channels, (5, 5)), 1310, 1311),
        edge(lambda each: conv(dilations=[each] * 2), 4, 3),
        edge(lambda stride: conv(dilations=[2, 2], strides=[stride] * 2), 1, 2),
        edge(lambda dilations: conv(dilations=dilations), [2, 4], [4, 2]),
        edge(lambda dilations: conv(kernel=(1, 3), dilations=dilations), [1, 2], [2, 2]),
        edge(lambda size: deconv((size, size)), 14, 15),
        edge(lambda count: deconv(channels=count), 2048, 2049),
        edge(lambda width: deconv(pads=[width] * 4), 1, 2),
        edge(lambda stride: deconv(strides=(stride, stride)), 4, 3),
        edge(lambda strides: deconv(strides=strides), (2, 4), (4, 2)),
        edge(lambda extra: deconv(output_padding=[extra] * 2), 0, 1),
        edge(gemm, 4096, 4097),
        edge(lambda count: gemm(outputs=count), 4096, 4097),
        edge(lambda size: one_op("GlobalMaxPool", (1, 1, size, 4)), 1024, 1025),
        edge(pool, 64, 65),
        edge(lambda stride: pool(strides=[stride] * 2), 185, 186),
        *(edge(build, MAP, LINE) for build in pairs),
        *(edge(build, (1, 2048, 2, 2), (1, 2049, 2, 2)) for build in pairs),
        edge(lambda axis: one_op("Concat", MAP, ones(*MAP), axis=axis), 1, 0),
        edge(lambda axis: one_op("Slice", (2, 8, 8, 8), [0], [1], [axis]), 1, 0),
        edge(lambda other: one_op("Mul", MAP, other), (1, 8, 1, 1), (1,)),
        edge(lambda other: one_op("Add", MAP, other), ones(8, 1, 1), (1, 8, 1, 1)),
        edge(lambda other: one_op("Mul", MAP, other), (1, 8, 1, 1), (1, 1, 8, 8)),
        edge(lambda batch: one_op("Mul", (2, 8, 8, 8), (batch, 8, 1, 1)), 2, 1),
        Edge(resize(4, 4), resize(4, 4, mode="linear")),
        edge(lambda count: one_op("DepthToSpace", (1, count, 2, 2), blocksize=2), 16, 8),
        edge(lambda count: one_op("ArgMax", (1, count, 2, 2), axis=1), 64, 65),
        Edge(pad(0, 0, 1, 0), pad(0, 1, 0, 0)),
        Edge(pad(0, 0, 1, 0), one_op("Pad", LINE, [0, 0, 1, 0, 0, 0])),
        edge(lambda shape: one_op("Split", shape, [3, 5], axis=1, outputs=2), MAP, LINE),
        edge(lambda shape: one_op("Slice", shape, [0], [4], [1]), MAP, LINE),
        edge(lambda shape: one_op("Reshape", shape, [1, -1]), (1, 8, 1, 1), (1, 8, 2, 1)),
        edge(flatten_for_gemm, 7, 8),
        edge(shuffle, [0, 2, 1, 3, 4], [0, 1, 2, 4, 3]),
    ]


def bayes_edges(largest_filter, most_classes):
    binary, reductions = ("Add", "Max", "Mul", "Sub"), ("ReduceMax", "ReduceMean", "ReduceSum")
    five = (2, 2, 2, 2, 2)
    return [
        *common_edges(),
        edge(lambda rank: one_op("Relu", (1,) * rank), 10, 11),
        edge(lambda size: one_op("Relu", (size, 1)), 4096, 4097),
        edge(lambda size: one_op("Relu", (1, size)), 65536, 65537),
        edge(lambda size: one_op("Relu", (1, size, 1024, 1024)), 1024, 1025),
        edge(lambda size: conv(kernel=(size, 16), group=8), 16, 17),
        edge(lambda size: conv(kernel=(size, 1)), 31, 32),
        edge(conv, 8192, 8193),
        edge(lambda channels: conv(channels, (4, 4)), largest_filter // 16, largest_filter // 16 + 1),
        edge(lambda stride: conv(strides=[stride] * 2), 256, 257),
        edge(lambda width: conv(pads=[width] * 4), 256, 257),
        edge(lambda each: conv(dilations=[each] * 2, size=16 * 17), 16, 17),
        edge(lambda stride: conv(dilations=[2, 2], strides=[stride] * 2), 1, 2),
        edge(lambda size: conv(dilations=[2, 2], size=size), 8, 9),
        edge(lambda each: conv(dilations=[each] * 2), 1, 2, "int16"),
        edge(gemm, 8192, 8193),
        edge(lambda count: gemm(outputs=count), 8192, 8193),
        edge(lambda batch: deconv(batch=batch), 128, 129),
        edge(lambda count: deconv(channels=count), 2048, 2049),
        edge(lambda size: deconv((size, size)), 14, 15),
        Edge(deconv((1, 2), (1, 2)), deconv((1, 1), (1, 2))),
        edge(lambda count: deconv((8, 8), channels=count), 1023, 1024),
        edge(lambda width: deconv((6, 6), (3, 3), pads=[width] * 4), 1, 2),
        edge(lambda size: deconv((size, size), (3, 3), pads=[1] * 4), 6, 5),
        edge(lambda extra: deconv(strides=(4, 4), output_padding=[extra] * 2), 1, 2),
        edge(lambda stride: deconv((14, 14), (stride, stride)), 14, 15),
        edge(lambda strides: deconv(strides=strides), (1, 2), (1, 1)),
        edge(pool, 256, 257),
        edge(pool, 31, 32, "int16"),
        edge(lambda stride: pool(strides=[stride] * 2), 256, 257),
        edge(lambda width: pool(pads=[width] * 4), 256, 257),
        edge(lambda size: one_op("GlobalMaxPool", (1, 1, size, 4)), 256, 257),
        *(edge(lambda shape, op=op: one_op(op, shape, shape), (1, 8), (8,)) for op in binary),
        *(edge(lambda shape, op=op: one_op(op, five, shape), five, (1, 2, 2, 2, 2)) for op in binary),
        *(edge(lambda shape, op=op: one_op(op, five, shape), (2, 2, 1, 2, 1), (2, 1, 2, 1, 2)) for op in binary),
        edge(lambda shape: one_op("Max", shape, (1, 8, 1, 8)), MAP, (1, 8, 8, 1)),
        edge(lambda right: one_op("MatMul", LINE, right), LINE, (8, 8)),
        edge(lambda right: one_op("MatMul", (8, 8), right), ones(8, 8), (8, 8), "int16"),
        edge(lambda size: one_op("MatMul", (1, 2, size), (1, size, 2)), 8192, 8193),
        edge(lambda size: one_op("MatMul", (1, size, 2, 2), (1, size, 2, 2)), 4096, 4097),
        edge(lambda right: one_op("MatMul", (2, 3, 4, 4), right), (2, 1, 4, 4), (1, 3, 4, 4)),
        edge(lambda shape: one_op("ArgMin", shape, axis=1), MAP, LINE),
        edge(lambda axis: one_op("ArgMin", MAP, axis=axis), 1, 2),
        *(
            edge(lambda count, op=op: one_op(op, (1, count, 2, 2), axis=1), most_classes, most_classes + 1)
            for op in ("ArgMax", "ArgMin")
        ),
        edge(lambda axis: one_op("Concat", MAP, MAP, axis=axis), 1, 0),
        edge(lambda shape: one_op("Expand", (1, 8, 1, 1), shape), [1, 8, 1, 4], [1, 8, 4, 4]),
        edge(lambda repeats: one_op("Tile", MAP, repeats), [1, 1, 1, 2], [1, 1, 2, 2]),
        edge(lambda shape: one_op("Gather", shape, [0], axis=1), MAP, five),
        edge(lambda indices: computed("Gather", indices), [0], (INT64, [1])),
        edge(lambda indices: computed("GatherElements", indices, shape=(4,)), [0], (INT64, [1])),
        edge(lambda count: computed("TopK", count, outputs=2), [1], (INT64, [1])),
        *(
            edge(lambda on, key=key: one_op("TopK", MAP, [1], outputs=2, **{key: on}), 1, 0)
            for key in ("sorted", "largest")
        ),
        *(edge(lambda shape, op=op: one_op(op, shape, [1]), five, (*five, 2)) for op in reductions),
        *(edge(lambda axes, op=op: one_op(op, MAP, axes), [1], [1, 2]) for op in reductions),
        *(edge(lambda keep, op=op: one_op(op, MAP, [1], keepdims=keep), 1, 0) for op in reductions[:2]),
        edge(lambda size: one_op("ReduceMax", (1, size), [1]), 8192, 8193),
        *(edge(lambda size, op=op: one_op(op, (1, size), [1]), 4096, 4097) for op in reductions[1:]),
    ]


def test_x3():
    assert_both_sides(load_target("bpu-x3"), x3_edges())


@pytest.mark.parametrize(
    ("name", "largest_filter", "most_classes"), [("bpu-ultra", 65535, 64), ("bpu-x5", 32767, 8191)]
)
def test_bayes(name, largest_filter, most_classes):
    assert_both_sides(load_target(name), bayes_edges(largest_filter, most_classes))


def recurrent(op_type, *extra, read_all=False, **attributes):
    gates = {"GRU": 3, "LSTM": 4, "RNN": 1}[op_type]
    model = one_op(
        op_type, (3, 1, 2), ones(1, gates, 2), ones(1, gates, 1), *extra, hidden_size=1, outputs=2, **attributes
    )
    if not read_all:
        model.graph.outputs.pop(0)
    return model


def cpu_edges():
    five, six = (2,) * 5, (2,) * 6
    return [
        edge(lambda last: one_op("ArgMax", MAP, select_last_index=last), 0, 1),
        edge(lambda shape: one_op("Min", shape, (2,)), five, six),
        edge(ON_MAPS["AveragePool"], MAP, LINE),
        edge(lambda how: pool(auto_pad=how), "NOTSET", "SAME_UPPER"),
        edge(lambda pads: conv(pads=pads), [1, 0, 1, 0], [1, 0, 0, 0]),
        Edge(pool(), pool(dilations=[2, 2])),
        Edge(pool(), pool(storage_order=1)),
        Edge(pool(), with_indices()),
        Edge(pad(0, 1, 0, 0), pad(0, -1, 0, 0)),
        Edge(pad(0, 1, 0, 0), pad(1, 0, 0, 0)),
        edge(lambda way: recurrent("GRU", direction=way), "forward", "reverse"),
        Edge(recurrent("RNN"), recurrent("RNN", ones(1, 2))),
        Edge(recurrent("RNN"), recurrent("RNN", read_all=True)),
        edge(lambda p: one_op("LpNormalization", MAP, p=p), 2, 3),
        edge(lambda shape: one_op("NonZero", shape), MAP, LINE),
        edge(lambda slope: one_op("PRelu", MAP, slope), ones(8, 1, 1), ones(8, 8)),
        edge(lambda how: resize(3, 3, coordinate_transformation_mode=how), "align_corners", "tf_crop_and_resize"),
        edge(lambda how: resize(3, 3, mode="cubic", coordinate_transformation_mode=how), "half_pixel", "asymmetric"),
        edge(lambda dtype: typed("Abs", dtype), FLOAT, INT32),
        edge(lambda dtype: typed("Gather", dtype, [0]), INT64, BOOL),
        edge(lambda dtype: typed("Transpose", dtype), INT32, INT64),
        edge(lambda dtype: typed("Where", BOOL, (dtype, MAP), (dtype, MAP)), INT64, INT32),
    ]


def test_cpu():
    """Ops share these limits, so one op stands for each."""
    target, broken = load_target("bpu-x3"), set()
    for index, case in enumerate(cpu_edges()):
        inside, outside = case.inside.graph[-1], case.outside.graph[-1]
        assert fallback_refusal(target, inside) is None, index
        assert fallback_refusal(target, outside), index
        op = target.ops[outside.op_type]
        for limit in op.fallback_limits:
            alone = {outside.op_type: op.model_copy(update={"fallback_limits": (limit,)})}
            broken |= {limit} if fallback_refusal(target.model_copy(update={"ops": alone}), outside) else set()
    stated = {limit for op in target.ops.values() for limit in op.fallback_limits}
    assert stated - broken == set()


def test_a_refusal_names_the_rule():
    assert (
        refusal(load_target("bpu-x3"), conv(kernel=(9, 9)).graph[0], "int8") == "kernel 9x9, bpu-x3 allows at most 7x7"
    )


@pytest.mark.parametrize("name", ["bpu-x3", "bpu-ultra", "bpu-x5"])
def test_every_name_in_the_data_means_something(name):
    assert list(find_mistakes(load_target(name))) == []
