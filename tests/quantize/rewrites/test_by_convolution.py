import numpy as np
import pytest

from tests.quantize.rewrites.helpers import lowered
from tests.random_graphs import one_op

MAP = (2, 3, 4, 6)


def op_types(model):
    return [node.op_type for node in model.graph]


def test_prelu_as_residual():
    slopes = np.reshape([0.1, -0.5, 2.0], (3, 1, 1))
    assert op_types(lowered(one_op("PRelu", MAP, slopes), "prelu_as_residual")) == ["Clip", "Mul", "Add"]
    assert op_types(lowered(one_op("PRelu", MAP, [0.3]), "prelu_as_residual")) == ["LeakyRelu"]


def test_space_to_depth_as_conv():
    assert op_types(lowered(one_op("SpaceToDepth", MAP, blocksize=2), "space_to_depth_as_conv")) == ["Conv"]


@pytest.mark.parametrize("factor", [2.0, 4.0])
def test_linear_resize_as_conv(factor):
    model = one_op("Resize", MAP, None, [1.0, 1.0, factor, factor], mode="linear")
    assert op_types(lowered(model, "linear_resize_as_conv"))[-1] == "Conv"
