"""The encodings that a model was trained with, as notes on its values that follow them through rewrites."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import along
from targets.base.encoding import Array, Encoding
from targets.base.graph import array_of, is_constant, shape_of
from targets.base.rewrite import Edit
from targets.base.types import code_range

_KEY = "npu_convert.trained_encoding"


def trained_encoding(value: ir.Value | None) -> Encoding | None:
    """The grid on which the user's model rounded this activation or weight, if it did."""
    return None if value is None else value.meta.get(_KEY)


def set_trained_encoding(value: ir.Value, encoding: Encoding) -> None:
    value.meta[_KEY] = encoding


def derived(edit: Edit, weight: ir.Value, change: Callable[[Array], Array]) -> ir.Value:
    """A new constant, `change(weight)`. `change` may move, repeat and scale elements and add zeros, but not sum them.

    A trained encoding undergoes the same change, and is kept if it is still per tensor or per channel.
    """
    data = change(array_of(weight))
    value = edit.const(data, data.dtype)
    if (encoding := trained_encoding(weight)) is not None:
        scales, offsets = (
            change(np.broadcast_to(_spread(each, encoding, weight), shape_of(weight)))
            for each in (encoding.scale, (encoding.scale * encoding.zero_point).astype(np.float32))
        )
        if (changed := _gathered(encoding, scales, offsets)) is not None:
            set_trained_encoding(value, changed)
    return value


def reshaped(edit: Edit, value: ir.Value, shape: Sequence[int]) -> ir.Value:
    """A value in another shape: a new constant, or else a Reshape."""
    return derived(edit, value, lambda data: data.reshape(shape)) if is_constant(value) else edit.reshape(value, shape)


def _spread(parameter: Array, encoding: Encoding, weight: ir.Value) -> Array:
    return parameter if encoding.axis is None else along(parameter, encoding.axis, len(shape_of(weight)))


def _gathered(encoding: Encoding, scales: Array, offsets: Array) -> Encoding | None:
    """The encoding that has these scales, element by element. A scale of zero marks an element that is zero."""
    steps = np.abs(scales)
    zero_points = np.rint(np.divide(offsets, scales, out=np.zeros(scales.shape), where=steps > 0))
    if encoding.zero_point.any():
        zero_points = np.where(scales < 0, sum(code_range(encoding.type)) - zero_points, zero_points)
    for axis in (None, *range(steps.ndim)):
        others = tuple(each for each in range(steps.ndim) if each != axis)
        step = steps.max(others, keepdims=True)
        zero_point = np.where(steps > 0, zero_points, -np.inf).max(others, keepdims=True)
        if step.any() and np.all((steps == 0) | ((steps == step) & (zero_points == zero_point))):
            shape = () if axis is None else (-1,)
            scale, zero_point = np.where(step > 0, step, step.max()), np.where(step > 0, zero_point, 0)
            return Encoding.of(encoding.type, scale.reshape(shape), zero_point.reshape(shape), axis)
    return None
