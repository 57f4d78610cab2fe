"""A user's script is often called quantize.py, and Python then finds it in place of our package."""

import importlib.util
from pathlib import Path

_SIBLINGS = ("calibrate", "quantize", "targets")


def refuse_shadowed_packages() -> None:
    """Raise ImportError before the user's script is imported, which would run it."""
    for name in _SIBLINGS:
        try:
            spec = importlib.util.find_spec(name)
        except ValueError:  # a module made by hand stands in sys.modules
            spec = None
        found = Path(spec.origin) if spec and spec.origin else Path(name)
        if found.resolve() != (Path(__file__).parent.parent / name / "__init__.py").resolve():
            yours = found.parent if found.name == "__init__.py" else found
            raise ImportError(
                f"{yours} hides npu-convert's own `{name}` package. "
                f"Rename it, for example to my_{yours.name}, or take its folder off Python's path.",
                name=name,
            )
