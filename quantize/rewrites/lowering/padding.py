"""Padding in the forms that targets take."""

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import scalar
from quantize.rewrites.signs import is_never_negative
from quantize.rewrites.window import Window, as_sizes, tensor_pads
from targets import measures
from targets.base.graph import attribute, input_at, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule

_MOST_SLICES = 64


@rule("AveragePool", "Conv", "ConvTranspose", "LpPool", "MaxPool")
def explicit_pads(node: ir.Node, edit: Edit) -> Replacement:
    """`pads` in place of `auto_pad` and of a ConvTranspose's `output_shape`."""
    if attribute(node, "auto_pad") == "NOTSET" and "output_shape" not in node.attributes:
        return None
    window = Window.of(node)
    changes = {"auto_pad": None, "output_shape": None, "pads": window.pads}
    if node.op_type == "ConvTranspose":
        extra = as_sizes(np.array(window.output) + window.before + window.after - window.full_transposed_size)
        changes["output_padding"] = extra if any(extra) else None
    return edit.like(node, *node.inputs, **changes)


@rule("AveragePool", "Conv", "MaxPool")
def pads_as_pad_node(node: ir.Node, edit: Edit) -> Replacement:
    """A Pad, then the op with no pads of its own."""
    x, window = operand(node), Window.of(node)
    after = window.covering_after
    if not is_float(x) or not any(window.before + after):
        return None
    # No fill is below every value yet fits a fixed-point range. Repeating the edge adds no new value to a window.
    repeats_edge = node.op_type == "MaxPool" and not is_never_negative(x)
    if repeats_edge and max(window.dilations) > 1:
        return None
    padded = edit.op("Pad", x, edit.ints(tensor_pads(window.before, after)), mode="edge" if repeats_edge else None)
    result = edit.like(node, padded, *node.inputs[1:], pads=None, auto_pad=None, ceil_mode=None)
    if node.op_type != "AveragePool":
        return result
    correction = np.prod(window.kernel) / window.counts(bool(attribute(node, "count_include_pad")))
    return result if np.all(correction == 1) else edit.op("Mul", result, edit.const(correction[None, None]))


@rule("Pad")
def pad_as_slices(node: ir.Node, edit: Edit) -> Replacement:
    """Per axis, a Concat of the tensor with slices of itself or with a constant block."""
    value, mode, fill = operand(node), attribute(node, "mode"), scalar(input_at(node, 2)) or 0
    if not measures.constant_parameters(node) or input_at(node, 3) is not None or value.dtype is None:
        return None
    dtype, pads = value.dtype.numpy(), np.reshape(measures.padding(node), (2, -1))
    if mode != "constant" and (pads.min() < 0 or pads.sum() > _MOST_SLICES):
        return None
    if (np.minimum(pads, 0).sum(0) + shape_of(value) <= 0).any():
        return None  # nothing of the input is left
    for axis, (before, after) in enumerate(pads.T.tolist()):
        size = shape_of(value)[axis]
        if mode == "constant":
            kept = edit.slice(value, axis, max(-before, 0), size + min(after, 0))
            blocks = (
                np.full([max(n, 0) if i == axis else s for i, s in enumerate(shape_of(kept))], fill)
                for n in (before, after)
            )
            lead, trail = ([edit.const(block, dtype)] if block.size else [] for block in blocks)
        else:
            kept, sources = value, np.pad(np.arange(size), (before, after), mode).tolist()
            outside = sources[:before], sources[before + size :]
            rows = {index: edit.slice(value, axis, index, index + 1) for index in sorted({*outside[0], *outside[1]})}
            lead, trail = ([rows[index] for index in side] for side in outside)
        value = edit.op("Concat", *lead, kept, *trail, axis=axis) if lead or trail else kept
    return value
