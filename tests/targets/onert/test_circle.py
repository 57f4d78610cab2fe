"""The Circle writer against onert's own cpu backend."""

from collections import Counter

import numpy as np
import pytest

from calibrate.metrics.basic import sqnr_db
from quantize.request import Override
from targets.base.graph import size_of
from targets.onert import handover as writer
from targets.onert.backends import cpu_operators
from targets.onert.circle.translate import translate
from targets.onert.kernels import kernel
from tests.random_graphs import CNN_BLOCKS, Sketch, one_op, random_graph
from tests.support import feeds_for, handover_for, outputs_of
from tests.targets.onert.spelling_cases import CASES, MAP, nhwc, normal, on_map

worker = pytest.importorskip("targets.onert.worker", reason="onert is not installed")
pytest.importorskip("circle_schema", reason="circle-schema is not installed")

PRECISIONS = ("fp32", "uint8", "int8")


def program_of(handover):
    return translate(handover.tuned, handover.plan, handover.target.chip["backend"])


def kinds(model, precision="uint8", target="onert-cpu"):
    return Counter(operator.kind for operator in program_of(handover_for(model, target, precision)).operators)


def assert_onert_follows(model, handover, folder):
    """On samples like the calibration's, and on larger ones, where kernels must saturate."""
    images = writer.write(handover, folder).channels_last
    few_values = sum(map(size_of, model.graph.outputs)) < 100  # an SQNR needs a few hundred to settle
    runtime, usual = worker.Runtime(str(folder)), feeds_for(model, 64 if few_values else 8, seed=1)
    larger = [{name: np.asarray(3 * x + 1) if x.dtype.kind == "f" else x for name, x in f.items()} for f in usual]
    rounded = any(not encoding.is_float for encoding in handover.plan.tensors.values())
    for feeds in (usual, larger):
        runs = (runtime.run(x.transpose(0, 2, 3, 1) if name in images else x for name, x in f.items()) for f in feeds)
        real = np.concatenate([output.ravel() for outputs in runs for output in outputs])
        exact, simulated = outputs_of(model, feeds), outputs_of(handover.quantized, feeds)
        if rounded:  # they differ in how they round ties, and each such step spreads through the later layers
            assert sqnr_db(simulated, real) > min(sqnr_db(exact, simulated) - 3, 40)
            assert sqnr_db(exact, real) > sqnr_db(exact, simulated) - 1.5
        else:
            assert sqnr_db(exact, real) > 80


@pytest.mark.parametrize("case", CASES)
def test_each_spelling_computes_the_validated_model(case, tmp_path):
    for precision in PRECISIONS:
        assert_onert_follows(CASES[case], handover_for(CASES[case], "onert-cpu", precision), tmp_path)


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.vendor) for seed in range(8, 100))])
def test_random_graphs_have_no_silent_mismatch(seed, tmp_path):
    model = random_graph(seed)
    for precision in PRECISIONS:
        assert_onert_follows(model, handover_for(model, "onert-cpu", precision), tmp_path)


@pytest.mark.parametrize("target", ["onert-acl-cl", "onert-acl-neon"])
@pytest.mark.parametrize("seed", range(3))
def test_files_for_acl_compute_the_validated_model_on_the_cpu_backend(target, seed, tmp_path):
    model = random_graph(seed, CNN_BLOCKS)
    for precision in ("fp32", "uint8"):
        handover = handover_for(model, target, precision)
        assert_onert_follows(model, handover, tmp_path)
        program, backend = program_of(handover), handover.target.chip["backend"]
        on_acl = [op for index, op in enumerate(program.operators) if index not in cpu_operators(program, backend)]
        assert all(op.inputs[0].kernel_type in kernel(backend, op.kind).types for op in on_acl)
        assert all(x.encoding is None or x.encoding.axis is None for op in on_acl for x in op.inputs)


@pytest.mark.parametrize("precision", ["uint8", "int8"])
@pytest.mark.parametrize(
    "override",
    [
        Override(op="Conv", precision="float"),
        Override(op="Relu", precision="float"),
        Override(op="Gemm", precision="float"),
        Override(op="Softmax", range=(-1.0, 1.0)),
    ],
    ids=str,
)
def test_overrides_are_respelt_too(override, precision, tmp_path):
    model = on_map(
        ("Conv", (normal(4, 4, 3, 3), normal(4)), {}),
        ("Relu", (), {}),
        ("Reshape", ([1, -1],), {}),
        ("Gemm", (normal(5, 80) / 8,), {"transB": 1}),
        ("Softmax", (), {}),
    )
    assert_onert_follows(model, handover_for(model, "onert-cpu", precision, overrides=(override,)), tmp_path)


def test_a_residual_classifier_is_nothing_but_its_layers():
    s = Sketch()
    x = s.op("Relu", s.op("Conv", s.input(MAP), normal(4, 4, 3, 3), pads=[1] * 4))
    x = s.op("Clip", s.op("Add", x, s.op("Conv", x, normal(4, 1, 3, 3), group=4, pads=[1] * 4)), 0.0, 6.0)
    s.op("Gemm", s.op("Reshape", x, [1, -1]), normal(5, 168), transB=1)
    model, layers = s.model(), {"DEPTHWISE_CONV_2D": 1, "ADD": 1}
    assert kinds(model, "fp32") == layers | {"CONV_2D": 1, "RESHAPE": 1, "FULLY_CONNECTED": 1}
    assert kinds(model) == layers | {"QUANTIZE": 1, "CONV_2D": 2, "RESHAPE": 2, "DEQUANTIZE": 1}


@pytest.mark.parametrize("precision", PRECISIONS)
def test_patches_become_tokens_with_no_transposition(precision):
    model = on_map(
        ("Reshape", ([1, 4, 42],), {}), ("Transpose", (), {"perm": [0, 2, 1]}), ("MatMul", (normal(4, 5),), {})
    )
    assert "TRANSPOSE" not in kinds(model, precision)


def test_heads_are_merged_with_one_transposition():
    s = Sketch()
    heads = s.op("Transpose", s.op("Sigmoid", s.input((1, 3, 7, 4))), perm=[0, 2, 1, 3])
    s.op("MatMul", s.op("Reshape", heads, [7, 12]), normal(12, 5))
    assert kinds(s.model())["TRANSPOSE"] == 1


def test_a_map_is_transposed_once_to_leave_as_nchw():
    assert kinds(nhwc("Sigmoid"))["TRANSPOSE"] == 1
    assert "TRANSPOSE" not in kinds(one_op("Sigmoid", MAP))


def test_int8_ops_that_run_in_uint8_share_their_conversions():
    model = on_map(("Sigmoid", (), {}), ("Tanh", (), {}), ("GlobalAveragePool", (), {}))
    assert kinds(model, "int8")["QUANTIZE"] == 1


def test_acl_gets_no_kernel_that_it_would_run_wrongly():
    dilated = handover_for(CASES["Conv dilated"], "onert-acl-cl", "uint8")
    (conv,) = (operator for operator in program_of(dilated).operators if operator.kind == "CONV_2D")
    assert (conv.options["dilationHFactor"], conv.options["dilationWFactor"], conv.fallback) == (1, 1, False)
    for case, kind in (("MaxPool padded", "PADV2"), ("Resize half_pixel", "RESIZE_BILINEAR")):
        program = program_of(handover_for(CASES[case], "onert-acl-cl", "uint8"))
        assert kind in {operator.kind for operator in cpu_operators(program, "acl_cl").values()}


def test_acl_keeps_the_kernels_that_only_it_has():
    assert "PRELU" in kinds(CASES["PRelu"], target="onert-acl-neon")
    assert "RESIZE_NEAREST_NEIGHBOR" in kinds(CASES["Resize nearest"], target="onert-acl-cl")
    assert "RESIZE_NEAREST_NEIGHBOR" not in kinds(CASES["Resize nearest"], target="onert-acl-neon")
