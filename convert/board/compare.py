"""`convert compare`: hold a board's outputs for the reference inputs to our simulation."""

import os
from pathlib import Path
from typing import Literal

from convert.board.description import DESCRIPTION_FILE, Description
from convert.board.dumps import read_dumps
from convert.board.gaps import OutputGap, gap_failures, output_gaps
from convert.board.reference import EXACT, EXPECTED, INPUTS
from convert.output import DEPLOY_FOLDER
from convert.records import read_record
from targets.base.errors import InputError
from targets.base.yaml_file import Strict


class BoardReport(Strict):
    version: Literal[1] = 1
    target: str
    samples: int
    reference_samples: int
    outputs: tuple[OutputGap, ...]
    failures: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not self.failures


def compare(folder: str | os.PathLike[str], outputs: str | os.PathLike[str]) -> BoardReport:
    """Score what a board gave for the inputs in `folder`/deploy/reference/inputs.

    `outputs` is a folder laid out like deploy/reference/expected, an .npz with an array per output, or an .npy.
    """
    home = Path(folder).expanduser()
    deploy = home if (home / DESCRIPTION_FILE).is_file() else home / DEPLOY_FOLDER
    description = read_record(Description, deploy / DESCRIPTION_FILE)
    exact, expected = (read_dumps(deploy / name, description.outputs) for name in (EXACT, EXPECTED))
    measured = read_dumps(Path(outputs).expanduser(), description.outputs)
    if extra := sorted(measured.keys() - expected.keys()):
        raise InputError(
            f"{outputs} holds a sample {extra[0]}, but {deploy / INPUTS} has only samples 0 to {len(expected) - 1}. "
            "Run just those on the board, and keep their numbers."
        )
    gaps = output_gaps(*([side[index] for index in sorted(measured)] for side in (exact, expected, measured)))
    return BoardReport(
        target=description.target,
        samples=len(measured),
        reference_samples=len(expected),
        outputs=gaps,
        failures=tuple(gap_failures(gaps, "In the dumped files")),
    )
