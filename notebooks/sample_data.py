"""Samples for the notebooks that need no download. With your own model, use your own data."""

import itertools
import tempfile
from pathlib import Path

from convert.cli import demo

_SUBJECTS = ("the film", "her performance", "the script", "this sequel", "the ending", "the soundtrack")
_OPINIONS = (
    "is a quiet delight",
    "never finds its feet",
    "is funnier than it has any right to be",
    "drags on for far too long",
    "is neither good nor bad",
    "left me cold",
    "rewards a second look",
    "is hardly the disaster that some expected",
)
_AFTERTHOUGHTS = ("", ", but the cast does what it can")


def photographs() -> tuple[Path, Path]:
    """A calibration and an evaluation folder of crops from scikit-image's photographs. No photograph is in both."""
    return demo.write_views("calib", demo.CALIBRATION), demo.write_views("eval", demo.VALIDATION)


def reviews() -> Path:
    """A text file of made-up film reviews, one a line."""
    path = Path(tempfile.mkdtemp(), "reviews.txt")
    parts = itertools.product(_SUBJECTS, _OPINIONS, _AFTERTHOUGHTS)
    path.write_text("".join(f"{subject} {opinion}{more}.\n" for subject, opinion, more in parts), encoding="utf-8")
    return path
