"""Ops that some chips compute coarsely or not at all, built from convolutions, which they compute well."""

import numpy as np
import onnx_ir as ir

from targets.base.graph import attribute, constant, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule
from targets.measures import rank, resize_factors


@rule("PRelu")
def prelu_as_residual(node: ir.Node, edit: Edit) -> Replacement:
    """x + (slope - 1) min(x, 0), which fits one scaling layer with a residual. One slope makes a LeakyRelu."""
    x, slope = operand(node), constant(node.inputs[1])
    if slope is None or not is_float(x):
        return None
    if slope.min() == slope.max():
        return edit.op("LeakyRelu", x, alpha=float(slope.max()))
    return edit.op("Add", edit.op("Mul", edit.op("Clip", x, None, edit.const(0)), edit.const(slope - 1)), x)


@rule("SpaceToDepth")
def space_to_depth_as_conv(node: ir.Node, edit: Edit) -> Replacement:
    """A strided Conv in which each filter picks one value of the block."""
    if not is_float(node.inputs[0]):
        return None
    channels, block = shape_of(node.inputs[0])[1], attribute(node, "blocksize")
    weights = np.eye(block * block * channels).reshape(-1, block, block, channels).transpose(0, 3, 1, 2)
    return edit.op("Conv", operand(node), edit.const(weights), kernel_shape=(block, block), strides=(block, block))


@rule("Resize")
def linear_resize_as_conv(node: ir.Node, edit: Edit) -> Replacement:
    """Enlarging by 2 or 4 between pixel centres is repeating each pixel, then a box filter as wide as the factor."""
    x, factors = operand(node), resize_factors(node)
    if attribute(node, "mode") != "linear" or not is_float(x) or rank(node) != 4 or attribute(node, "antialias"):
        return None
    if attribute(node, "coordinate_transformation_mode") not in ("half_pixel", "pytorch_half_pixel"):
        return None
    scales = constant(node.inputs[2]) if len(node.inputs) > 2 else None
    if factors not in ((1, 1, 2, 2), (1, 1, 4, 4)) or (scales is not None and (scales % 1).any()):
        return None
    factor, channels = int(factors[-1]), shape_of(x)[1]
    nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    value = edit.op("Resize", x, None, edit.const(factors), **nearest)
    for axis in (2, 3):
        value = _extended(edit, value, axis, factor // 2)
    taps = np.array([0.5, *[1] * (factor - 1), 0.5]) / factor
    weights = np.broadcast_to(np.outer(taps, taps), (channels, 1, factor + 1, factor + 1))
    return edit.op("Conv", value, edit.const(weights.copy()), group=channels, kernel_shape=weights.shape[2:])


def _extended(edit: Edit, value: ir.Value, axis: int, width: int) -> ir.Value:
    """With the first and the last `width` rows, which are alike, once more at either end."""
    size = shape_of(value)[axis]
    first, last = (
        edit.op("Slice", value, edit.ints([start]), edit.ints([start + width]), edit.ints([axis]))
        for start in (0, size - width)
    )
    return edit.op("Concat", first, value, last, axis=axis)
