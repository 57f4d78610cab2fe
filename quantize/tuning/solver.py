"""Least squares and rounding with error feedback, for a batch of linear layers. Knows nothing of graphs.

Shapes: weights (groups, outputs, inputs), rows (groups, rows, inputs), targets (groups, rows, outputs).
"""

import numpy as np
import torch
from torch import Tensor

from quantize.lab import K

# Inputs are treated in blocks, each against the error that the others leave: the cost grows with their square.
_LARGEST_BLOCK = 1152
_PANEL = 64


class Solver:
    def __init__(self, weights: Tensor, rows: Tensor, targets: Tensor, *, has_bias: bool) -> None:
        """Takes over `rows` and `targets`, and changes them."""
        self.weights = weights.clone()
        self._count, inputs = rows.shape[1:]
        self._row_mean = rows.mean(1, keepdim=True) * has_bias
        self._target_mean = targets.mean(1, keepdim=True) * has_bias
        self._rows = rows.sub_(self._row_mean)
        self._residual = targets.sub_(self._target_mean).baddbmm_(self._rows, self.weights.mT, alpha=-1)
        size = -(-inputs // -(-inputs // K("block", _LARGEST_BLOCK)))
        self._blocks = [slice(start, start + size) for start in range(0, inputs, size)]
        self._grams = [self._gram(block) for block in self._blocks]

    @property
    def bias(self) -> Tensor:
        """That which makes the mean output right, by channel."""
        return (self._target_mean - self._row_mean @ self.weights.mT).flatten()

    @property
    def error(self) -> float:
        return float(self._residual.square().mean())

    def refit(self) -> None:
        """Move the weights toward those that map the rows to the targets, the less the fewer rows there are."""
        for block, gram in zip(self._blocks, self._grams):
            pull = self._rows[..., block].mT @ self._residual
            self._set(block, self.weights[..., block] + torch.cholesky_solve(pull, torch.linalg.cholesky(gram)).mT)

    def round(self, step: Tensor, lowest: Tensor, highest: Tensor) -> None:
        """Round to multiples of `step` within bounds in steps, all by output channel, as (groups, outputs)."""
        for block, gram in zip(self._blocks, self._grams):
            codes = _round_with_feedback(self.weights[..., block] / step[..., None], gram, lowest, highest)
            self._set(block, codes * step[..., None])

    def _set(self, block: slice, weights: Tensor) -> None:
        self._residual.baddbmm_(self._rows[..., block], (weights - self.weights[..., block]).mT, alpha=-1)
        self.weights[..., block] = weights

    def _gram(self, block: slice) -> Tensor:
        rows = self._rows[..., block]
        gram = rows.mT @ rows
        diagonal = gram.diagonal(dim1=1, dim2=2)
        scarcity = self._rows.shape[2] / self._count
        typical = diagonal.mean(1, keepdim=True)
        ridge = K("ridge", 0.3) * scarcity ** K("rpow", 1.0) + K("rmin", 1e-4)
        diagonal += ridge * (K("rown", 0.5) * diagonal + (1 - K("rown", 0.5)) * typical) + (typical == 0)
        return gram


def _round_with_feedback(weights: Tensor, gram: Tensor, lowest: Tensor, highest: Tensor) -> Tensor:
    """Round one input at a time, the strongest first, letting those still to come make up for the error so far.

    With gram = L D L' and L unit triangular, the error is a sum of squares, and each rounding minimizes one.
    """
    order = gram.diagonal(dim1=1, dim2=2).sum(0).argsort(stable=True)
    factor = torch.linalg.cholesky(gram[:, order][:, :, order])
    feedback = (factor / factor.diagonal(dim1=1, dim2=2)[:, None]).mT.contiguous().cpu()
    exact = weights[..., order].mT.contiguous().cpu()
    wanted, errors = exact.clone(), torch.zeros_like(exact)
    # NumPy views of the same memory: its calls are several times cheaper, and there is a set for every input.
    feedback_, exact_, wanted_, errors_, low, high = (
        t.cpu().numpy() for t in (feedback, exact, wanted, errors, lowest, highest)
    )
    for end in range(exact.shape[1], 0, -_PANEL):
        start = max(end - _PANEL, 0)
        wanted[:, start:end].baddbmm_(feedback[:, start:end, end:], errors[:, end:])
        for at in range(end - 1, start - 1, -1):
            column = wanted_[:, at]
            column += (feedback_[:, at : at + 1, at + 1 : end] @ errors_[:, at + 1 : end])[:, 0]
            np.minimum(np.maximum(np.rint(column, out=column), low, out=column), high, out=column)
            np.subtract(exact_[:, at], column, out=errors_[:, at])
    return wanted.mT[..., order.argsort().cpu()].to(weights.device)
