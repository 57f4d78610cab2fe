"""What onert loads: a package folder with `model.circle` and its manifest, and for ACL the map of backends."""

import importlib.util
import json
from collections import Counter
from pathlib import Path

from targets.base.errors import ToolchainError
from targets.onert.backends import cpu_operators
from targets.onert.circle.program import Program
from targets.onert.circle.translate import translate
from targets.schema import Target
from targets.vendor import Handover, Written

INSTALL = "pip install 'npu-convert[onert]'"
MODEL_FILE = "model.circle"
_MANIFEST = {
    "major-version": "1",
    "minor-version": "0",
    "patch-version": "0",
    "models": [MODEL_FILE],
    "model-types": ["circle"],
}


def require(target: Target) -> None:
    if not all(map(importlib.util.find_spec, ("circle_schema", "flatbuffers"))):
        raise ToolchainError(f"Writing a Circle file for {target.name} needs circle-schema. Install it: {INSTALL}")


def write(handover: Handover, folder: Path) -> Written:
    require(handover.target)
    from targets.onert.circle.flatbuffer import serialize  # imports the optional packages

    backend = handover.target.chip["backend"]
    program = translate(handover.tuned, handover.plan, backend)
    (folder / "metadata").mkdir(parents=True, exist_ok=True)
    (folder / MODEL_FILE).write_bytes(serialize(program))
    (folder / "metadata" / "MANIFEST").write_text(json.dumps(_MANIFEST, indent=2) + "\n", encoding="utf-8")
    notes = [f"{MODEL_FILE} takes the input {name!r} as NHWC, not NCHW." for name in program.channels_last]
    if backend == "cpu":
        return Written("BACKENDS=cpu onert_run .", (*notes, *_speed_notes(program)), program.channels_last)
    notes += _write_backend_map(program, backend, folder)
    return Written(". ./backends.env && onert_run .", tuple(notes), program.channels_last)


def _write_backend_map(program: Program, backend: str, folder: Path) -> list[str]:
    """Returns what the user should know about the map."""
    on_cpu = cpu_operators(program, backend)
    entries = ";".join(f"{index}=cpu" for index in on_cpu)
    settings = f"export BACKENDS='{backend};cpu'\nexport OP_BACKEND_MAP='{entries}'\n"
    (folder / "backends.env").write_text(settings, encoding="utf-8")
    notes = [f"Not run on {backend}, which needs an Arm board: the file is checked against onert's table only."]
    if on_cpu:
        kinds = Counter(operator.kind for operator in on_cpu.values())
        notes.append(
            f"{len(on_cpu)} of {len(program.operators)} operators run on the cpu backend "
            f"({', '.join(f'{count} {kind}' for kind, count in kinds.most_common())}). onert does not fall back by "
            "itself: load the model with the settings in backends.env."
        )
    return notes


def _speed_notes(program: Program) -> list[str]:
    layers = (operator for operator in program.operators if operator.kind == "CONV_2D")
    if any(layer.inputs[1].encoding and layer.inputs[1].encoding.axis is not None for layer in layers):
        return [
            "Per-channel weights are the most accurate, but onert's cpu backend runs them in a slow kernel. "
            "docs/vendors/onert.md shows how to ask for per-tensor weights instead."
        ]
    return []
