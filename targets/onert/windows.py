"""The sliding window of a convolution or a pool, against the two paddings that Circle knows."""

import math
from dataclasses import dataclass

import onnx_ir as ir

from targets import measures
from targets.base.graph import attribute, shape_of


@dataclass(frozen=True)
class Window:
    """Per spatial axis."""

    # The cells that the windows really reach outside the input: ceil_mode adds some, and a stride may skip some.
    pads: tuple[tuple[int, int], ...]
    # Circle's SAME padding gives these pads.
    same: bool

    @property
    def padded(self) -> bool:
        return any(map(any, self.pads))


def window_of(node: ir.Node) -> Window:
    pads, same = [], True
    geometry = measures.kernel(node), measures.stride(node), measures.dilation(node), measures.padding(node)
    for size, result, kernel, stride, dilation, before in zip(
        measures.map_size(node), shape_of(node.outputs[0])[2:], *geometry
    ):
        total = max((result - 1) * stride + (kernel - 1) * dilation + 1 - size, 0)
        pads.append((before, max(total - before, 0)))
        same = same and result == math.ceil(size / stride) and before == total // 2
    return Window(tuple(pads), same)


def counts_padding(node: ir.Node) -> bool:
    """Whether an AveragePool divides every window by the whole kernel."""
    window, stated = window_of(node), measures.padding(node)
    within_pads = all(after <= limit for (_, after), limit in zip(window.pads, stated[len(window.pads) :]))
    return not window.padded or (bool(attribute(node, "count_include_pad")) and within_pads)
