"""Nodes that the HTP refuses or gets wrong, which must come out equal and wholly in the asked type."""

import pytest

from targets.limits import is_plain, refusal
from targets.registry import load_target
from tests.quantize.rewrites.helpers import lowered, ops
from tests.targets.qnn.edges import MAP, VOLUME, Computed, T, after_pad, half_read_split, op, weights

PADS = [0, 0, 1, 1] * 2
SCALE = weights(4)


@pytest.mark.parametrize(
    ("model", "type_", "new_op"),
    [
        (op("Conv", MAP, (4, 4, 3, 3), SCALE), "uint8", "Add"),
        (op("Conv", MAP, weights(4, 1, 2, 2), group=4, strides=[2, 2], dilations=[2, 2]), "uint8", "Conv"),
        (half_read_split(), "uint8", "Slice"),
        (op("Pad", MAP, [0] * 6 + [1, 1]), "uint16", "Concat"),
        (op("ConvTranspose", MAP, weights(4, 2, 2, 2), group=2, strides=[2, 2]), "uint8", "Conv"),
        (op("Gemm", (3, 8), weights(5, 8), weights(3, 5), transB=1), "uint8", "Add"),
        (op("Gemm", (3, 8), (5, 8), (5,), transB=1), "uint16", "MatMul"),
        (op("Gemm", (3, 8), (8, 5)), "uint16", "MatMul"),
        (op("AveragePool", MAP, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1), "uint8", "Conv"),
        (op("AveragePool", MAP, kernel_shape=[2, 2], pads=[1] * 4, count_include_pad=1), "fp16", "Conv"),
        (op("MaxPool", VOLUME, kernel_shape=[2, 2, 2]), "uint8", "Reshape"),
        (op("GlobalAveragePool", MAP), "int16", "ReduceMean"),
        (op("BatchNormalization", MAP, SCALE, SCALE, SCALE, SCALE**2 + 0.5), "uint8", "Conv"),
        (op("PRelu", MAP, weights(4, 1, 1)), "uint16", "Relu"),
        (op("Clip", MAP, -1.0, 1.0), "uint16", "Max"),
        (op("HardSwish", MAP), "bf16", "Clip"),
        (op("Sin", VOLUME), "uint8", "Reshape"),
        (op("ReduceL1", MAP, [1, -1], keepdims=0), "uint8", "Abs"),
        (op("ReduceL2", MAP, [2, 3]), "uint8", "Sqrt"),
        (op("ReduceSumSquare", MAP), "uint8", "ReduceSum"),
        (op("Pad", MAP, PADS, -9.0), "uint8", "Concat"),
        (op("Pad", MAP, PADS, mode="edge"), "fp16", "Concat"),
        (op("Pad", MAP, [0] * 6 + [1, 1]), "bf16", "Concat"),
        (after_pad("GlobalAveragePool"), "uint8", "Conv"),
        (op("Gather", MAP, [[-2, 0], [-1, 0]], axis=-1), "uint16", "Reshape"),
        (op("Gather", (4, 3), Computed(T.INT64, 2, 3, 2, 4)), "uint8", "Reshape"),
        (op("Gather", VOLUME, [0, 0]), "uint16", "Reshape"),
        (op("Resize", MAP, None, [1.0, 1.0, 1.3, 1.3]), "uint8", "Gather"),
        (op("Cast", Computed(T.BOOL, 2, 8), to=int(T.INT64)), "uint8", "Cast"),
    ],
    ids=lambda each: each if isinstance(each, str) else each.graph[-1].op_type,
)
def test_the_result_fits(model, type_, new_op):
    target = load_target("qnn-htp-v81", 88)

    def refusals(graph):
        return [why for node in graph if (why := refusal(target, node, "plain" if is_plain(node) else type_))]

    result = lowered(model, target, type_)
    assert refusals(model.graph) and not refusals(result.graph)
    assert new_op in ops(result)
