"""The geometry of a convolution or a pool, however its attributes spell it."""

import functools
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from targets import measures
from targets.base.encoding import Array
from targets.base.graph import attribute, shape_of

Sizes = tuple[int, ...]


@dataclass(frozen=True)
class Window:
    """Each field has one item per spatial axis. `before` and `after` are the pads."""

    size: Sizes
    output: Sizes
    kernel: Sizes
    strides: Sizes
    dilations: Sizes
    before: Sizes
    after: Sizes

    @classmethod
    def of(cls, node: ir.Node) -> "Window":
        size, output = shape_of(node.inputs[0])[2:], shape_of(node.outputs[0])[2:]
        geometry = (size, output, measures.kernel(node), measures.stride(node), measures.dilation(node))
        pads, mode = measures.padding(node), attribute(node, "auto_pad", "NOTSET")
        if mode == "VALID":
            pads = (0, 0) * len(size)
        window = cls(*geometry, pads[: len(size)], pads[len(size) :])
        if not mode.startswith("SAME") and "output_shape" not in node.attributes:
            return window
        totals = np.maximum(window._total_pads(node), 0)
        before = totals // 2 if mode == "SAME_UPPER" else totals - totals // 2
        return cls(*geometry, as_sizes(before), as_sizes(totals - before))

    def _total_pads(self, node: ir.Node) -> Array:
        if node.op_type == "ConvTranspose":
            return self.full_transposed_size + np.array(attribute(node, "output_padding", 0)) - self.output
        return self._reach - self.size

    @property
    def pads(self) -> Sizes:
        return self.before + self.after

    @property
    def span(self) -> Sizes:
        """The kernel with the gaps that dilation leaves."""
        return as_sizes((np.array(self.kernel) - 1) * self.dilations + 1)

    @property
    def _reach(self) -> Array:
        return (np.array(self.output) - 1) * self.strides + self.span

    @property
    def covering_after(self) -> Sizes:
        """The trailing pads with what `ceil_mode` lets the last window hang over."""
        return as_sizes(np.maximum(self._reach - self.size - self.before, self.after))

    @property
    def full_transposed_size(self) -> Array:
        """What a ConvTranspose writes before its pads are cut off."""
        return (np.array(self.size) - 1) * self.strides + self.span

    def counts(self, include_pad: bool) -> Array:
        """The number of cells that an AveragePool divides by, at each output position."""
        per_axis = []
        for axis, size in enumerate(self.size):
            starts = np.arange(self.output[axis]) * self.strides[axis] - self.before[axis]
            cells = starts[:, None] + np.arange(self.kernel[axis]) * self.dilations[axis]
            low, high = (-self.before[axis], size + self.after[axis]) if include_pad else (0, size)
            per_axis.append(((cells >= low) & (cells < high)).sum(1))
        return np.maximum(functools.reduce(np.multiply.outer, per_axis), 1)


def as_sizes(values: Array) -> Sizes:
    return tuple(int(value) for value in values)


def tensor_pads(before: Sizes, after: Sizes) -> list[int]:
    """Spatial pads as the Pad op takes them."""
    return [0, 0, *before, 0, 0, *after]
