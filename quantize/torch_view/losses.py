"""The objective, for PyTorch tensors."""

import torch
from torch import Tensor

from calibrate.metrics.kinds import OutputKind
from quantize.objective import Objective

_PROBABILITY_FLOOR = 1e-4


def _logits(kind: OutputKind, output: Tensor) -> Tensor:
    """In the shape (samples, rows, classes)."""
    output = output.reshape(len(output), 1) if output.ndim == 1 else output
    moved = output.movedim(kind.axis + 1 if kind.axis >= 0 else kind.axis, -1)
    rows = moved.reshape(len(output), -1, moved.shape[-1])
    if rows.shape[-1] == 1:
        rows = torch.cat([1 - rows if kind.probabilities else torch.zeros_like(rows), rows], -1)
    return rows.clamp_min(_PROBABILITY_FLOOR).log() if kind.probabilities else rows


def loss(objective: Objective, name: str, expected: Tensor, actual: Tensor) -> Tensor:
    total = objective.noise_weight(name) * (actual - expected).square().mean()
    if objective.kinds[name].is_scores:
        want, got = (_logits(objective.kinds[name], each).log_softmax(-1) for each in (expected, actual))
        total = total + (want.exp() * (want - got)).sum(-1).mean()
    return total


def random_projection(objective: Objective, name: str, output: Tensor, generator: torch.Generator) -> Tensor:
    """A random linear function of the output. The mean square of its change, per sample, is the objective."""

    def signs(like: Tensor) -> Tensor:
        return (torch.randint(0, 2, like.shape, generator=generator) * 2 - 1).to(like)

    total = (output * signs(output)).sum() * (objective.noise_weight(name) / output[0].numel()) ** 0.5
    if objective.kinds[name].is_scores:
        logits = _logits(objective.kinds[name], output)
        shares = logits.detach().softmax(-1)
        draw = shares.sqrt() * signs(shares)
        total = total + (logits * (draw - shares * draw.sum(-1, keepdim=True))).sum() / (2 * logits.shape[1]) ** 0.5
    return total
