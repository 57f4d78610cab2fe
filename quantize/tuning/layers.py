"""Conv, ConvTranspose, Gemm and MatMul as one thing: per group, a matrix that multiplies rows of inputs."""

import math

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor

from targets import measures
from targets.base.graph import attribute, shape_of, size_of, weight_axis


class Layer:
    """A row is one output position of one sample, with all its channels."""

    def __init__(self, node: ir.Node) -> None:
        self.node = node
        self.is_conv = node.op_type.startswith("Conv")
        self.groups: int = attribute(node, "group", 1)
        self.channels = shape_of(node.outputs[0])[1 if self.is_conv else -1]
        self.positions = size_of(node.outputs[0]) // self.channels
        self.inputs = size_of(node.inputs[1]) // self.channels

    @staticmethod
    def covers(node: ir.Node) -> bool:
        plain = attribute(node, "auto_pad", "NOTSET") in ("NOTSET", "VALID") and not attribute(node, "output_shape")
        unscaled = (attribute(node, "alpha", 1), attribute(node, "beta", 1), attribute(node, "transA", 0)) == (1, 1, 0)
        return weight_axis(node) is not None and plain and unscaled and size_of(node.outputs[0]) > 0

    def matrix(self, weights: Tensor) -> Tensor:
        """In the shape (groups, outputs, inputs)."""
        if self.node.op_type == "ConvTranspose":
            return weights.unflatten(0, (self.groups, -1)).transpose(1, 2).flatten(2)
        return (weights.T if weight_axis(self.node) else weights).reshape(self.groups, -1, self.inputs)

    def weights(self, matrix: Tensor) -> Tensor:
        """The inverse of `matrix`."""
        shape = shape_of(self.node.inputs[1])
        if self.node.op_type == "ConvTranspose":
            return matrix.unflatten(2, (shape[0] // self.groups, -1)).transpose(1, 2).reshape(shape)
        return (matrix[0].T if weight_axis(self.node) else matrix).reshape(shape).contiguous()

    def output_rows(self, y: Tensor, positions: Tensor) -> Tensor:
        """(rows, channels), for `positions` of shape (samples, count)."""
        first = torch.arange(len(positions), device=y.device)[:, None] * self.positions
        return self._flat(y).index_select(0, (first + positions).flatten())

    def input_rows(self, x: Tensor, positions: Tensor) -> Tensor:
        """(groups, rows, inputs): what the layer multiplies to get `output_rows`."""
        if not self.is_conv:
            return self.output_rows(x, positions)[None]
        flat = self._flat(x)
        taps, inside = self._taps(positions)
        first = torch.arange(len(positions), device=x.device)[:, None, None] * (len(flat) // len(x))
        patches = flat.index_select(0, (first + taps).flatten())
        if not inside.all():
            patches *= inside.reshape(-1, 1)
        grouped = patches.reshape(positions.numel(), taps.shape[-1], self.groups, -1)
        return grouped.permute(2, 0, 3, 1).reshape(self.groups, positions.numel(), self.inputs)

    def _flat(self, x: Tensor) -> Tensor:
        moved = x.movedim(2, -1) if self.is_conv else x
        return moved.reshape(-1, moved.shape[-1])

    def _taps(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """For each position and kernel cell, the input position that it reads, and whether that is no padding."""
        node = self.node
        (batch, _, *before), after = shape_of(node.inputs[0]), shape_of(node.outputs[0])[2:]
        kernel = measures.kernel(node)
        item, *places = np.unravel_index(positions.cpu().numpy()[..., None], (batch, *after))
        cells = np.unravel_index(np.arange(math.prod(kernel)), kernel)
        index, inside = item, np.True_
        geometry = zip(places, cells, before, measures.stride(node), measures.dilation(node), measures.padding(node))
        for place, cell, size, stride, dilation, pad in geometry:
            if node.op_type == "Conv":
                at = place * stride + cell * dilation - pad
            else:
                at, remainder = np.divmod(place + pad - cell * dilation, stride)
                inside = inside & (remainder == 0)
            inside = inside & (at >= 0) & (at < size)
            index = index * size + np.clip(at, 0, size - 1)
        return torch.as_tensor(index, device=positions.device), torch.as_tensor(inside, device=positions.device)
