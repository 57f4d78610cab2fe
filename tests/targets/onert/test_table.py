import csv
import re
from pathlib import Path

import numpy as np
import onnx_ir as ir
import pytest

import targets.onert
from targets.base.yaml_file import read_yaml
from targets.limits import fallback_refusal, find_mistakes, refusal
from targets.onert.circle.translate import SPELLINGS
from targets.onert.kernels import BACKENDS, kernel
from targets.registry import load_target
from tests.limit_cases import Edge, assert_both_sides
from tests.random_graphs import Sketch, one_op
from tests.support import SHARED

TARGETS = ["onert-cpu", "onert-acl-cl", "onert-acl-neon"]
MAP = (1, 4, 8, 8)
TWICE = [1.0, 1.0, 2.0, 2.0]
# The published names that differ from Circle's by more than case and underscores.
CIRCLE_NAMES = {
    "AvgPool2D": "AVERAGEPOOL2D",
    "Concat": "CONCATENATION",
    "InstanceNormalize": "INSTANCENORM",
    "L2Pool": "L2POOL2D",
    "LocalResponseNormalize": "LOCALRESPONSENORMALIZATION",
    "ReduceAny(All)": "REDUCEALL",
    "ReduceSum(Sum)": "SUM",
}


def test_every_published_cell_is_ours_or_a_recorded_correction():
    path = SHARED / "tables" / "onert-ops.csv"
    if not path.is_file():
        pytest.skip("onert's published table is not beside the repository")
    listed = read_yaml(Path(targets.onert.__file__).with_name("kernels.yaml"))["listed"]
    ours = {name.replace("_", ""): name for row in listed for name in row["kernels"]}
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert len(rows) == len(ours) == 106
    for row in rows:
        name = ours[CIRCLE_NAMES.get(row["op"]) or re.sub(r"\(.*", "", row["op"]).upper()]
        for backend in BACKENDS:
            columns = {"fp32": "float", "uint8": "uint8", "int8": "int8"}
            published = {type_ for type_, column in columns.items() if row[f"{backend}_{column}"] == "1"}
            found = kernel(backend, name)
            assert (set(found.types) == published) == (found.source == "table"), (name, backend)
            assert found.source == "table" or found.note


@pytest.mark.parametrize("name", TARGETS)
def test_whatever_a_target_takes_can_be_written(name):
    target = load_target(name)
    assert list(find_mistakes(target)) == []
    assert {op for op, row in target.ops.items() if row.types or row.fallback} <= SPELLINGS.keys()


def test_rows_follow_their_kernels():
    cpu, cl, neon = (load_target(name).ops for name in TARGETS)
    assert (cpu["MaxPool"].types, cpu["MaxPool"].source) == (("uint8", "fp32"), "compiler")
    assert "int8" in cpu["Conv"].types and "int8" not in cl["Conv"].types
    assert "uint8" in cl["Mul"].types and "uint8" not in neon["Mul"].types
    assert cpu["LayerNormalization"].types == ("fp32",)


def test_acl_leaves_attention_to_the_cpu_backend():
    target, product = load_target("onert-acl-cl"), one_op("MatMul", (2, 3), (3, 4)).graph[0]
    assert "BATCH_MATMUL" in refusal(target, product, "fp32")
    assert fallback_refusal(target, product) is None
    assert fallback_refusal(target, one_op("Erf", MAP).graph[0])


def ones(*shape):
    return np.ones(shape, np.float32)


def changed(op_type, *inputs, inside=None, type=None, **outside):
    """One node, and the same with some attributes changed."""
    inside = inside or {}
    return Edge(one_op(op_type, *inputs, **inside), one_op(op_type, *inputs, **inside | outside), type)


def with_axes_input(op_type):
    s = Sketch()
    s.op(op_type, s.input(MAP), s.input([1], ir.DataType.INT64))
    return s.model()


def on_integers(op_type, dtype):
    s = Sketch()
    s.op(op_type, s.input(MAP, dtype), s.input(MAP, dtype))
    return s.model()


def resize(scales=TWICE, mode="linear", sampling="asymmetric", **attributes):
    return one_op("Resize", MAP, None, scales, mode=mode, coordinate_transformation_mode=sampling, **attributes)


def common_edges(target):
    pool, filters, mul_type = {"kernel_shape": [3, 3]}, ones(4, 4, 3, 3), target.ops["HardSigmoid"].types[0]
    conv, gemm = one_op("Conv", MAP, filters), ((2, 3), ones(3, 4), ones(4))
    yield Edge(conv, one_op("Conv", (*MAP, 8), ones(4, 4, 1, 1, 1)))
    yield Edge(conv, one_op("Conv", MAP, (4, 4, 3, 3)))
    yield changed("Conv", MAP, filters, auto_pad="SAME_LOWER")
    yield from (changed("Gemm", *gemm, **{name: 2.0}) for name in ("alpha", "beta"))
    yield Edge(one_op("Gemm", *gemm), one_op("Gemm", *gemm[:2], ones(2, 4)))
    yield Edge(one_op("MatMul", *gemm[:2]), one_op("MatMul", (2, 3), (3, 4)))
    for op in ("AveragePool", "MaxPool"):
        yield Edge(one_op(op, MAP, **pool), one_op(op, (*MAP, 8), kernel_shape=[2, 2, 2]))
        yield changed(op, MAP, inside=pool, auto_pad="SAME_UPPER")
        yield changed(op, MAP, inside=pool, dilations=[2, 1])
    yield changed("AveragePool", MAP, inside=pool | {"pads": [1] * 4}, strides=[2, 2])
    yield changed("MaxPool", MAP, inside=pool, outputs=2)
    yield Edge(one_op("GlobalMaxPool", MAP), one_op("GlobalMaxPool", (*MAP, 8)))
    for outside in (resize(mode="cubic"), resize(antialias=1), resize(sampling="half_pixel_symmetric")):
        yield Edge(resize(), outside, "fp32")
    yield Edge(resize([1.0, 1.0, 1.5, 1.5]), resize([1.0, 1.0, 1.3, 1.3]), "fp32")
    yield Edge(resize(), resize([1.0, 2.0, 1.0, 1.0]), "fp32")
    yield Edge(resize(), resize(mode="nearest", nearest_mode="ceil"), "fp32")
    yield from (Edge(one_op(op, MAP, MAP), one_op(op, MAP, MAP, MAP)) for op in ("Max", "Min"))
    yield Edge(one_op("Clip", MAP, 0.0), one_op("Clip", MAP, ()))
    yield Edge(one_op("Clip", MAP, 0.0, 6.0), one_op("Clip", MAP, 0.0, 5.0), "int8")
    yield changed("HardSigmoid", MAP, alpha=-0.2, type=mul_type)
    yield changed("LayerNormalization", MAP, ones(8), outputs=2, type="fp32")
    yield changed("LpNormalization", MAP, p=1, type="fp32")
    yield from (changed(op, MAP, select_last_index=1) for op in ("ArgMax", "ArgMin"))
    for op in (name for name, row in target.ops.items() if name.startswith("Reduce") and row.types):
        yield Edge(one_op(op, MAP, [1]), with_axes_input(op), "fp32")
    s = Sketch()
    s.op("Slice", s.input(MAP), s.input([1], ir.DataType.INT64), [4])
    yield Edge(one_op("Slice", MAP, [0], [4]), s.model())
    pads = [0, 0, 1, 1] * 2
    yield changed("Pad", MAP, pads, mode="edge")
    for outside in ((MAP, pads, ()), (MAP, [0, 0, -1, 0] * 2), ((*MAP, 2), [1] * 10)):
        yield Edge(one_op("Pad", MAP, pads), one_op("Pad", *outside))
    yield Edge(one_op("Relu", MAP), one_op("Relu", ("n", 4)))
    yield Edge(one_op("Relu", (1, 4)), one_op("Relu", (0, 4)))
    for op in ("Add", "Sub", "Mul", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"):
        yield Edge(on_integers(op, ir.DataType.INT32), on_integers(op, ir.DataType.UINT8), "plain")
    yield changed("Cast", MAP, inside={"to": ir.DataType.INT32}, to=ir.DataType.INT16, type="fp32")


def test_each_limit_of_cpu_has_a_case_on_either_side():
    target = load_target("onert-cpu")
    own = [
        Edge(one_op("Pow", MAP, 2), on_integers("Pow", ir.DataType.INT32), "fp32"),
        changed("Elu", MAP, alpha=0.5, type="fp32"),
        Edge(resize(sampling="align_corners"), resize(sampling="half_pixel"), "int8"),
        changed("DepthToSpace", MAP, inside={"blocksize": 2}, mode="CRD", type="int8"),
        Edge(one_op("Relu", (2,) * 6), one_op("Relu", (2,) * 7)),
    ]
    assert_both_sides(target, [*common_edges(target), *own])


@pytest.mark.parametrize("name", TARGETS[1:])
def test_each_limit_of_acl_has_a_case_on_either_side(name):
    target, pads, dilated = load_target(name), [0, 0, 1, 1] * 2, {"dilations": [2, 2]}
    own = [
        Edge(
            one_op("Conv", MAP, ones(4, 1, 3, 3), group=4, **dilated), one_op("Conv", MAP, ones(4, 4, 3, 3), **dilated)
        ),
        Edge(resize(), resize(sampling="align_corners")),
        Edge(one_op("Pad", MAP, pads, 0.0), one_op("Pad", MAP, pads, 1.0)),
        Edge(one_op("Relu", (2,) * 4), one_op("Relu", (2,) * 5)),
        Edge(on_integers("Add", ir.DataType.INT32), on_integers("Add", ir.DataType.INT64), "plain"),
    ]
    assert_both_sides(target, [*common_edges(target), *own])
