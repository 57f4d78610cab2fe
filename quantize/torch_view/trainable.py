"""A plan's rounding, in a form that gradients pass through."""

from collections.abc import Mapping
from typing import Any

import onnx_ir as ir
import torch
from torch import Tensor

from quantize.torch_view.rounding import code_offsets, round_trip
from targets.base.encoding import Encoding
from targets.base.graph import name_of
from targets.plan import Plan


class _Round(torch.autograd.Function):
    """Gradients pass straight through where nothing is clipped, and the scale gets one too."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, low: int, high: int) -> Tensor:
        exact = x / scale
        codes = exact.round().clamp_(low, high)
        inside = (exact - codes).abs_() <= 0.5
        ctx.save_for_backward(inside, exact.mul_(inside).neg_().add_(codes))
        return codes.mul_(scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        inside, by_scale = ctx.saved_tensors
        return gradient * inside, (gradient * by_scale).sum(), None, None


class TrainableRounding:
    """`stretches` holds, by tensor, the logarithm of a factor on its scale."""

    def __init__(self, plan: Plan, stretches: Mapping[ir.Value, Tensor]) -> None:
        self._plan, self._stretches = plan, stretches

    def tensor(self, value: ir.Value, x: Tensor) -> Tensor:
        return _rounded(x, self._plan.tensors.get(value.name or ""), self._stretches.get(value))

    def port(self, node: ir.Node, index: int, x: Tensor) -> Tensor:
        return _rounded(x, self._plan.ports.get((name_of(node), index)), None)


def _rounded(x: Tensor, encoding: Encoding | None, stretch: Tensor | None) -> Tensor:
    if encoding is None:
        return x
    if encoding.is_float:
        return x + (round_trip(x.detach(), encoding) - x.detach())
    scale = x.new_tensor(float(encoding.scale))
    result: Tensor = _Round.apply(x, scale if stretch is None else scale * stretch.exp(), *code_offsets(encoding))
    return result
