"""What `pulsar2 build` takes: a float route, which Axera documents, and a Q/DQ route, which carries our scales."""

import json
import shlex
from pathlib import Path
from typing import Any

import onnx_ir as ir

from targets.axera.archives import write_archives
from targets.axera.config import float_config, qdq_config
from targets.axera.spelling import respelt
from targets.base.graph import name_of
from targets.base.runtime import save_model
from targets.schema import Target
from targets.vendor import Handover, Written


def write(handover: Handover, folder: Path) -> Written:
    target, inputs = handover.target, [name_of(value) for value in handover.untuned.graph.inputs]
    archives = write_archives(handover.calibration, inputs, folder)
    # Pulsar2 finds its own ranges on this route, so weights that were tuned to ours would do harm.
    float_route = _route(target, folder, "", handover.untuned, float_config(handover, archives))
    qdq_route = _route(target, folder, ".qdq", handover.quantized, qdq_config(handover, archives))
    notes = (
        "Not compiled: the files are checked against Pulsar2's documentation and op table only.",
        "The accuracy figures describe the Q/DQ route. On the float route Pulsar2 picks its own ranges, and only "
        "the types of the layers carry over.",
        f"The Q/DQ route, which Axera documents for other chips but not for the {target.chip['target_hardware']}, "
        f"is: {qdq_route}",
    )
    return Written(float_route, notes)


def _route(target: Target, folder: Path, tag: str, model: ir.Model, config: dict[str, Any]) -> str:
    """Write a model and its configuration, and return the command that builds them."""
    model_file, config_file = f"model{tag}.onnx", f"config{tag}.json"
    save_model(respelt(model), folder / model_file)
    (folder / config_file).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
    options = ["--target_hardware", target.chip["target_hardware"], "--input", model_file, "--config", config_file]
    return shlex.join(["pulsar2", "build", *options, "--output_dir", f"build{tag}"])
