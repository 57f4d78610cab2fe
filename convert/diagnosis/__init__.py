"""Where the accuracy went, and what to try next. Described in docs/report.md."""

from convert.diagnosis.analysis import diagnose
from convert.diagnosis.records import Diagnosis, Layer, Step

__all__ = ["Diagnosis", "Layer", "Step", "diagnose"]
