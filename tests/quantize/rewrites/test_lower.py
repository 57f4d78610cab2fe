import onnx_ir as ir
import pytest

from quantize.rewrites.catalogue import catalogue
from quantize.rewrites.lower import lower
from quantize.rewrites.simplify import simplify
from quantize.rewrites.target_edit import Fit, fit
from targets.base import rewrite
from targets.base.errors import InputError
from targets.base.graph import sources
from targets.base.rewrite import Applied
from targets.registry import load_target, target_names
from tests.quantize.rewrites.helpers import at_most, chip, lowered, normal, ops, simplified
from tests.quantize.rewrites.test_attention import transformer
from tests.random_graphs import one_op, random_graph
from tests.support import ROOT, graph

SWISH = ["hardswish_as_mul", "hardsigmoid_as_clip", "clip_as_min_max"]


def test_a_node_that_the_target_takes_is_left_alone():
    assert ops(lowered(one_op("HardSwish", (8,)), chip(when_refused=SWISH))) == ["HardSwish"]


def test_rules_chain_and_are_reported_under_the_users_node():
    model, target = one_op("HardSwish", (8,)), chip(when_refused=SWISH, without=["HardSwish", "HardSigmoid", "Clip"])
    result = lowered(model, target)
    assert ops(result) == ["Add", "Max", "Min", "Mul", "Mul"]
    assert all(sources(node) == ["HardSwish_0"] for node in result.graph)
    assert lower(model, target, "uint8") == [Applied(name, "HardSwish_0") for name in SWISH]


def test_a_chain_that_ends_refused_leaves_no_trace():
    model = one_op("HardSwish", (8,))
    result = lowered(model, chip(when_refused=SWISH, without=["HardSwish", "HardSigmoid", "Clip", "Min"]))
    assert ir.to_proto(result) == ir.to_proto(model)


@pytest.mark.parametrize(
    ("swish", "gate", "lowers"),
    [
        ({"types": ["uint16"]}, {}, True),
        ({"types": ["uint16"]}, {"types": ["uint16"]}, False),
        ({"types": [], "fallback": True}, {"types": ["uint16"]}, True),
        ({"types": [], "fallback": True}, {"types": [], "fallback": True}, False),
        ({"types": []}, {"types": [], "fallback": True}, True),
    ],
)
def test_a_rule_is_kept_only_if_the_result_is_placed_better(swish, gate, lowers):
    target = chip(when_refused=["hardswish_as_mul"], HardSwish=swish, HardSigmoid=gate)
    assert ("HardSigmoid" in ops(lowered(one_op("HardSwish", (8,)), target))) == lowers


def test_a_type_that_cannot_mix_with_the_asked_one_is_no_home():
    target, node = load_target("qnn-htp-v81", soc=88), one_op("Tanh", (8,)).graph[0]
    assert fit(target, node, "fp16") == Fit.ASKED_TYPE
    assert fit(target, node, "bf16") > Fit.OTHER_TYPE


def test_the_layer_keeps_its_name_among_the_reshapes():
    target = chip(when_refused=["matmul_as_gemm", "gemm_as_conv"], without=["MatMul", "Gemm"])
    result = lowered(one_op("MatMul", (2, 3, 4), normal(4, 5)), target)
    assert ops(result) == ["Reshape", "Conv", "Reshape"]
    assert result.graph[1].name == "MatMul_0"


def test_a_dilated_kernel_is_filled_and_then_cut():
    limits = [*at_most("kernel", 5)["limits"], *at_most("dilation", 1)["limits"]]
    target = chip(when_refused=["dilation_as_zeros", "large_kernel_in_parts"], Conv={"limits": limits})
    model = one_op("Conv", (1, 2, 12, 12), normal(3, 2, 3, 3), dilations=[3, 3], pads=[3] * 4)
    assert ops(lowered(model, target)).count("Conv") == 4


def test_tidying_does_not_undo_a_rule():
    model = one_op("Gemm", (3, 4), normal(5, 4), normal(5), transB=1)
    assert ops(lowered(model, "bias_as_add")) == ["Gemm", "Add"]


def test_tidying_leaves_a_scale_that_was_put_behind_a_layer():
    model = graph("(float[3,4] x) => (float[3,5] y) { a = MatMul(x, w) y = Mul(a, s) }", w=normal(4, 5), s=normal(5))
    assert ops(lowered(model, chip())) == ["MatMul", "Mul"]


def test_a_misspelt_rule_is_named():
    with pytest.raises(InputError, match="Did you mean 'gelu_as_erf'"):
        lower(one_op("Gelu", (4,)), chip(["gelu_to_erf"]), "uint8")


@pytest.mark.parametrize("name", target_names())
def test_random_graphs_keep_their_results_on_every_target(name):
    target = load_target(name)
    for index, type_ in enumerate(filter(target.has, target.arithmetic)):
        model = simplified(random_graph(8 * target_names().index(name) + index), tolerance=1e-4)
        lowered(model, target, type_, tolerance=1e-3 if "gelu_as_tanh" in target.lowerings.when_refused else 1e-4)


def test_the_work_grows_in_step_with_the_graph(monkeypatch):
    edits, start = [], rewrite.Edit.__init__
    monkeypatch.setattr(rewrite.Edit, "__init__", lambda *arguments: edits.append(start(*arguments)))
    counts = []
    for blocks in (4, 40):
        model = transformer(blocks=blocks)
        simplify(model)
        lower(model, chip(["matmul_as_gemm"]), "uint8")
        counts.append(len(edits) - sum(counts))
    assert counts[1] <= 11 * counts[0]


def test_the_manual_lists_every_rule():
    manual = (ROOT / "docs" / "rewrites.md").read_text()
    assert [name for name in catalogue() if f"`{name}`" not in manual] == []
