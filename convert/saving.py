"""Writing one result's folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from convert import output
from convert.board.package import handover_of, write_deploy
from convert.board.verify import Proof, verify
from convert.candidate import Candidate
from convert.faults import stage
from convert.records import write_record
from convert.report.pages import page
from convert.result import Deployment, Report, Result
from targets.base.runtime import save_model
from targets.base.yaml_file import write_yaml

_DEFAULT_PARENT = Path("out")


def default_folder(*names: str) -> Path:
    return _DEFAULT_PARENT / folder_name("-".join(names))


def folder_name(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", text).lstrip(".")


def save(candidate: Candidate, report: Report, out: str | os.PathLike[str] | None) -> Result:
    given = out or candidate.choice.options.out
    folder = Path(given).expanduser() if given else default_folder(report.model.name, candidate.choice.target_name)
    with stage(f"writing {folder}"), output.staged(folder) as staging:
        saved = write_result(candidate, report, staging, folder)
    return Result(saved, folder)


def write_result(candidate: Candidate, report: Report, staging: Path, folder: Path) -> Report:
    """Fill `staging` with what will be moved to `folder`. Returns the report as it is written."""
    save_model(candidate.prepared.reference, staging / output.REFERENCE_FILE)
    save_model(candidate.quantized.model, staging / output.QUANTIZED_FILE)
    deployment, proof = _hand_over(candidate, staging / output.DEPLOY_FOLDER)
    sizes = {
        "fp32_bytes": _model_bytes(staging / output.REFERENCE_FILE),
        "quantized_bytes": _model_bytes(staging / output.QUANTIZED_FILE),
    }
    changes = {
        "failures": (*report.failures, *proof.failures),
        "model": report.model.model_copy(update=sizes),
        "proof": proof,
        "deploy": deployment,
        "files": tuple(sorted([*output.files_in(staging), output.PAGE_FILE, output.RECIPE_FILE, output.REPORT_FILE])),
        "recipe": candidate.recipe(folder),
    }
    saved, inputs = report.model_copy(update=changes), candidate.inputs
    _write_recipe(saved.recipe, candidate.live, staging / output.RECIPE_FILE)
    write_record(saved, staging / output.REPORT_FILE)
    html = page(saved, inputs.validation, inputs.pixels, inputs.class_names)
    (staging / output.PAGE_FILE).write_text(html, encoding="utf-8", errors="replace")
    return saved


def _hand_over(candidate: Candidate, deploy: Path) -> tuple[Deployment, Proof]:
    handover, proof = handover_of(candidate), Proof()
    with stage(f"writing the hand-over for {handover.target.name}", candidate.progress):
        written = write_deploy(candidate, handover, deploy)
    if candidate.choice.options.verify:
        samples, segments = candidate.prepared.validation_samples, candidate.quantized.placed.segments
        proof = verify(handover, deploy, samples, segments, candidate.progress)
    return Deployment(command=written.command, notes=written.notes), proof


def _write_recipe(recipe: dict[str, Any], live: Sequence[str], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        if missing := [name for name in live if name not in recipe or name == "preprocess"]:
            file.write(f"# To repeat the run, give these Python objects again: {', '.join(missing)}\n")
        write_yaml(recipe, file)


def _model_bytes(path: Path) -> int:
    """With the weights that a large model keeps in a second file."""
    return sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))
