import pytest

from targets.limits import fallback_refusal, refusal, unchecked
from targets.qnn.tables import data
from targets.registry import load_target
from tests.limit_cases import Edge, assert_both_sides
from tests.targets.qnn.edges import MAP, VOLUME, htp_edges, op, weights


def keeping(target, wanted):
    """The target with only some of its ops' limits."""
    ops = {
        name: row.model_copy(update={"limits": tuple(filter(wanted, row.limits))}) for name, row in target.ops.items()
    }
    return target.model_copy(update={"ops": ops})


def test_each_limit_of_the_htp_has_a_case_on_either_side():
    target = keeping(load_target("qnn-htp-v81", soc=88), lambda limit: not limit.before_sdk)
    assert_both_sides(target, htp_edges(target))


def test_the_htas_own_limits_have_a_case_on_either_side():
    def concat(channels, axis=1):
        return op("Concat", (1, channels, 2, 2), (1, channels, 2, 2), axis=axis)

    target = keeping(load_target("qnn-hta"), lambda limit: limit.of in ("axis", "output_channels"))
    edges = [
        Edge(concat(8), concat(8, axis=2)),
        Edge(concat(2047), concat(2049)),
        Edge(concat(2080), concat(2081)),
        Edge(op("Relu", MAP), op("Relu", VOLUME)),
        Edge(op("Relu", (2, 8)), op("Relu", ("batch", 8))),
    ]
    assert_both_sides(target, edges)


def test_the_dsp_stops_at_rank_4():
    target = load_target("qnn-dsp")
    assert refusal(target, op("Relu", MAP).graph[-1], "uint8") is None
    assert "at most 4" in refusal(target, op("Relu", VOLUME).graph[-1], "uint8")


@pytest.mark.parametrize("name", ["qnn-gpu", "qnn-lpai-v6"])
def test_an_op_is_judged_by_the_qnn_op_that_it_becomes(name):
    target = load_target(name)
    flat, deep = op("Conv", MAP, weights(4, 4, 3, 3)), op("Conv", VOLUME, weights(4, 4, 3, 3, 3))
    assert refusal(target, flat.graph[-1], target.auto[0]) is None
    assert "Conv3d" in refusal(target, deep.graph[-1], target.auto[0])
    assert unchecked(target, flat.graph[-1], target.auto[0])


def test_what_the_compiler_would_take_and_get_wrong_has_no_cpu_fallback():
    target = load_target("qnn-htp")
    window = {"kernel_shape": [3, 3], "strides": [2, 2]}
    assert fallback_refusal(target, op("AveragePool", MAP, ceil_mode=1, **window).graph[-1])
    assert fallback_refusal(target, op("AveragePool", MAP, dilations=[2, 2], **window).graph[-1]) is None


@pytest.mark.parametrize(
    ("model", "type_", "last_without", "first_with"),
    [
        (op("Gelu", MAP), "uint16", "2.1", "2.2"),
        (op("Sin", MAP), "uint8", "2.9", "2.10"),
        (op("Conv", MAP, weights(4, 4, 3, 3)), "int16", "2.25", "2.26"),
        (op("MatMul", VOLUME, VOLUME), "uint8", "2.25.1", "2.26.0"),
        (op("Tile", VOLUME, [1, 1, 1, 1, 2]), "uint8", "2.33", "2.34"),
        (op("TopK", MAP, [2], largest=0, outputs=2), "fp16", "2.28", "2.29"),
        (op("Sqrt", MAP), "int16", "2.38", "2.39"),
        (op("Conv", MAP, weights(4, 1, 3, 3), group=4), "int16", None, "2.53"),
    ],
)
def test_an_older_sdk_lacks_what_came_later(model, type_, last_without, first_with):
    why_not = refusal(load_target("qnn-htp", sdk=last_without), model.graph[-1], type_)
    assert why_not.endswith(f"before SDK {first_with.removesuffix('.0')}")
    assert refusal(load_target("qnn-htp", sdk=first_with), model.graph[-1], type_) is None


def test_the_history_names_only_real_ops():
    named = {op for arrivals in data("htp_history")["arrivals"].values() for each in arrivals for op in each["ops"]}
    assert named <= set(data("backends")["ops"])
