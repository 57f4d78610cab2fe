"""Resize in the forms that targets take. Whether two forms are equal is found by resizing a ramp with each."""

import numpy as np
import onnx_ir as ir

from quantize.rewrites.evaluate import evaluate
from quantize.rewrites.match import rank_of
from targets import measures
from targets.base.encoding import Array
from targets.base.graph import attribute, constant, input_at, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule

_COORDINATES = "coordinate_transformation_mode"


def _positions(node: ir.Node, **changes: str) -> dict[int, Array] | None:
    """For each axis that changes, where in the input each output cell is read."""
    odd = attribute(node, "antialias") or attribute(node, "keep_aspect_ratio_policy") != "stretch"
    if odd or attribute(node, "mode") == "cubic" or attribute(node, _COORDINATES) == "tf_crop_and_resize":
        return None
    if not measures.constant_parameters(node):
        return None
    settings = {name: attribute(node, name) for name in ("mode", "nearest_mode", _COORDINATES)} | changes
    probe, rank = ir.node("Resize", [], settings), rank_of(node.inputs[0])
    scales = constant(input_at(node, 2))
    given = {} if scales is None else dict(zip((a % rank for a in attribute(node, "axes") or range(rank)), scales))
    found = {}
    for axis, (before, after) in enumerate(zip(shape_of(node.inputs[0]), shape_of(node.outputs[0]))):
        if before != after or given.get(axis, 1) != 1:
            size = (np.array([1, given[axis]], np.float32),) if given else (None, np.array([1, after], np.int64))
            found[axis] = evaluate(probe, np.arange(before, dtype=np.float32)[None], None, *size)[0][0]
    return found


def _respelt(node: ir.Node, edit: Edit, coordinates: str, rounding: str) -> ir.Value | None:
    changes = {_COORDINATES: coordinates, "nearest_mode": rounding}
    if all(attribute(node, name) == value for name, value in changes.items()):
        return None
    old, new = _positions(node), _positions(node, **changes)
    if old is None or new is None or not all(np.allclose(old[axis], new[axis], 1e-6, 1e-6) for axis in old):
        return None
    return edit.like(node, *node.inputs, **changes)


@rule("Resize")
def resize_as_half_pixel(node: ir.Node, edit: Edit) -> Replacement:
    """`half_pixel` with `round_prefer_ceil`, where that reads the same cells."""
    return _respelt(node, edit, "half_pixel", "round_prefer_ceil")


@rule("Resize")
def resize_as_asymmetric(node: ir.Node, edit: Edit) -> Replacement:
    """`asymmetric` with `floor`, where that reads the same cells."""
    return _respelt(node, edit, "asymmetric", "floor")


@rule("Resize")
def resize_nearest_as_gather(node: ir.Node, edit: Edit) -> Replacement:
    if attribute(node, "mode") != "nearest" or (positions := _positions(node)) is None:
        return None
    value = operand(node)
    for axis, indices in positions.items():
        value = edit.op("Gather", value, edit.ints(indices), axis=axis)
    return value
