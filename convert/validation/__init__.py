"""The quantized model against the fp32 reference: scores, gates and the verdict. Described in docs/validation.md."""

from convert.validation.records import Gate, OutputScores, Score, Validation
from convert.validation.reference import Reference
from convert.validation.scoring import Metric, score, validate
from convert.validation.verdict import check_gates_apply

__all__ = [
    "Gate",
    "Metric",
    "OutputScores",
    "Reference",
    "Score",
    "Validation",
    "check_gates_apply",
    "score",
    "validate",
]
