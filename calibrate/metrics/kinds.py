"""What a model's output is, which decides how its error is measured and judged."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from targets.base.encoding import Array

Task = Literal["classes", "tokens", "embedding", "regression", "mask", "image", "detections", "labels"]

# The default budget of `--precision auto`.
MOST_KL = 0.01
LEAST_SQNR_DB = 25.0

# A stored probability below half a step becomes 0, whose logarithm would make any KL infinite.
_PROBABILITY_FLOOR = 1e-4


@dataclass(frozen=True)
class OutputKind:
    task: Task
    # Why we think so, for the report.
    reason: str = ""
    # The axis of the classes, the embedding, the channels, or a detection's fields.
    axis: int = -1
    # The scores have been through Softmax or Sigmoid.
    probabilities: bool = False
    # False where the output has the form of class scores but nothing shows that a softmax of it means anything.
    certain: bool = True
    # Its rows were chosen by TopK or NonMaxSuppression, so equal results may come in another order.
    selected: bool = False

    @property
    def is_scores(self) -> bool:
        """Whether the error is judged by KL and top-1 agreement. Otherwise it is judged by SQNR."""
        return self.task in ("classes", "tokens") and self.certain

    def rows(self, output: Array) -> Array:
        """The output as a matrix, with `axis` along each row."""
        moved = np.moveaxis(np.atleast_1d(output), self.axis, -1)
        return moved.reshape(-1, moved.shape[-1] or 1)

    def logits(self, output: Array) -> Array:
        """Scores as rows of logits, for `kl_divergence`. A lone score stands for the classes no and yes."""
        rows = self.rows(output)
        if rows.shape[1] == 1:
            rows = np.hstack([1 - rows if self.probabilities else np.zeros_like(rows), rows])
        return np.log(np.maximum(rows, _PROBABILITY_FLOOR)) if self.probabilities else rows
