"""Least squares and rounding with error feedback, for a batch of linear layers. Knows nothing of graphs.

Shapes: weights (groups, outputs, inputs), rows (groups, rows, inputs), targets (groups, rows, outputs).
"""

import numpy as np
import torch
from torch import Tensor

# Inputs are treated in blocks, each against the error that the others leave: the cost grows with their square.
_LARGEST_BLOCK = 1152
_PANEL = 64
_TINY = 1e-30
_ROWS_FOR_HALF_TRUST = 300
_RIDGES = (1e-4, 2e-3, 0.03, 0.25, 2.0, 16.0, 1e3)
# Of the covariance that rounding relies on, for each input per row.
_DAMPING = 0.2
_OUTPUTS_TRIED = 96


class Solver:
    def __init__(self, weights: Tensor, rows: Tensor, targets: Tensor, *, has_bias: bool) -> None:
        """Takes over `rows` and `targets`, and changes them."""
        self.weights = weights.clone()
        self._count, inputs = rows.shape[1:]
        self._row_mean = rows.mean(1, keepdim=True) * has_bias
        self._target_mean = targets.mean(1, keepdim=True) * has_bias
        self._rows = rows.sub_(self._row_mean)
        self._residual = targets.sub_(self._target_mean).baddbmm(self._rows, self.weights.mT, alpha=-1)
        self._fit_gains(targets)
        size = -(-inputs // -(-inputs // _LARGEST_BLOCK))
        self._blocks = [slice(start, start + size) for start in range(0, inputs, size)]
        self._grams: list[Tensor] = []

    @property
    def bias(self) -> Tensor:
        """That which makes the mean output right, by channel."""
        return (self._target_mean - self._row_mean @ self.weights.mT).flatten()

    def refit(self) -> None:
        """Move the weights toward those that map the rows to the targets, as far as one half of the rows shows it to
        help the other half. Most of the error is noise, and fitting that in every layer would double it.
        """
        halves = slice(None, self._count // 2), slice(self._count // 2, None)
        for block in self._blocks:
            rows = [self._rows[:, half, block] for half in halves]
            grams = [_gram(each) for each in rows]
            pulls = [each.mT @ self._residual[:, half] for each, half in zip(rows, halves)]
            gram = grams[0] + grams[1]
            variances = gram.diagonal(dim1=1, dim2=2)
            typical = variances.mean(1, keepdim=True)
            unit = (variances + typical) / 2 + (typical == 0)
            ridge = _best_ridge(grams, pulls, unit)
            change = _solve(gram, ridge[:, None] * unit, pulls[0] + pulls[1])
            self.weights[..., block] += change.mT
            if block is not self._blocks[-1]:
                self._residual.baddbmm_(self._rows[..., block], change, alpha=-1)
            variances += (_DAMPING * gram.shape[1] / self._count + _RIDGES[0]) * unit
            self._grams.append(gram)

    def _fit_gains(self, targets: Tensor) -> None:
        """One factor per output is so few unknowns that it needs little caution, and a ridge would hold it back."""
        made = targets - self._residual
        pull, power = (self._residual * made).sum(1), made.square().sum(1)
        common = pull.sum() / power.sum().clamp_min(_TINY)
        own = (pull / power.clamp_min(_TINY)).clamp(-0.5, 0.5)
        trust = self._count / (self._count + _ROWS_FOR_HALF_TRUST) * power / (power + 0.01 * power.mean() + _TINY)
        change = common + trust * (own - common)
        self.weights *= 1 + change[..., None]
        self._residual -= made * change[:, None]

    def round(self, step: Tensor, lowest: Tensor, highest: Tensor) -> None:
        """Round to multiples of `step` within bounds in steps, all by output channel, as (groups, outputs)."""
        for block, gram in zip(self._blocks, self._grams):
            codes = _round_with_feedback(self.weights[..., block] / step[..., None], gram, lowest, highest)
            self.weights[..., block] = codes * step[..., None]


def _gram(rows: Tensor) -> Tensor:
    """rows' rows. Of a large one, only the blocks on and above the diagonal are computed."""
    half = rows.shape[2] // 2
    if half < _PANEL:
        return rows.mT @ rows
    left, right = rows[..., :half], rows[..., half:]
    corner = left.mT @ right
    return torch.cat([torch.cat([_gram(left), corner], 2), torch.cat([corner.mT, _gram(right)], 2)], 1)


def _solve(gram: Tensor, ridge: Tensor, pull: Tensor) -> Tensor:
    factor, failed = torch.linalg.cholesky_ex(gram + torch.diag_embed(ridge))
    return torch.cholesky_solve(pull, factor).nan_to_num_() * (failed == 0)[:, None, None]


def _best_ridge(grams: list[Tensor], pulls: list[Tensor], unit: Tensor) -> Tensor:
    """For each group, the ridge with which a fit to the first half of the rows helps the second half most."""
    some = slice(None, None, -(-pulls[0].shape[2] // _OUTPUTS_TRIED))
    ridges = [ridge for ridge in _RIDGES if ridge >= 0.01 * (grams[0].shape[1] / _LARGEST_BLOCK) ** 2]
    gains = []
    for ridge in ridges:
        change = _solve(grams[0], ridge * unit, pulls[0][..., some])
        gains.append((change * (2 * pulls[1][..., some] - grams[1] @ change)).sum((1, 2)))
    return unit.new_tensor(ridges)[torch.stack(gains).argmax(0)]


def _round_with_feedback(weights: Tensor, gram: Tensor, lowest: Tensor, highest: Tensor) -> Tensor:
    """Round one input at a time, the strongest first, letting those still to come make up for the error so far.

    With gram = L D L' and L unit triangular, the error is a sum of squares, and each rounding minimizes one.
    """
    order = gram.diagonal(dim1=1, dim2=2).sum(0).argsort(stable=True)
    factor, failed = torch.linalg.cholesky_ex(gram[:, order][:, :, order])
    factor[failed > 0] = torch.eye(len(order), device=gram.device)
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
