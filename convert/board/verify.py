"""`--verify`: build the hand-over in the vendor's toolchain, run it, and hold it to our simulation."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from calibrate.runner import run_samples
from convert.board.gaps import FLOOR_DB, OutputGap, gap_failures, output_gaps
from convert.faults import stage
from targets import vendor
from targets.base.errors import ConvertError
from targets.base.progress import Progress
from targets.base.runtime import Feed, Session
from targets.base.yaml_file import Strict
from targets.vendor import Build, Handover

MOST_SAMPLES = 16

ProofLevel = Literal["table only", "compiled", "run in the vendor's runtime"]


class Proof(Strict):
    """How far the vendor's own tools have confirmed a result. Nothing here runs on a board."""

    level: ProofLevel = "table only"
    toolchain: str | None = None
    samples: int = 0
    outputs: tuple[OutputGap, ...] = ()
    segments: int | None = None
    # The compiler's estimate.
    latency_us: float | None = None
    # What the toolchain built, kept in deploy/.
    artifacts: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def verify(handover: Handover, folder: Path, samples: Sequence[Feed], segments: int, progress: Progress) -> Proof:
    """`folder` holds the hand-over and receives what is built. A toolchain's failure is recorded, not raised."""
    toolchain = vendor.toolchain(handover.target)
    if toolchain is None:
        return Proof(notes=(f"{handover.target.name} has no toolchain that can be run here: it was not verified.",))
    feeds = list(samples[:MOST_SAMPLES])
    proof = Proof()
    with tempfile.TemporaryDirectory(prefix="npu-convert-", ignore_cleanup_errors=True) as scratch:
        try:
            with stage("building in the vendor's toolchain", progress):
                build = toolchain.build(handover, folder, Path(scratch))
                proof = _compiled(build, folder, segments)
            with stage("running in the vendor's runtime", progress):
                return _run(proof, handover, feeds, toolchain.run(handover, build, feeds))
        except ConvertError as error:
            return proof.model_copy(update={"failures": (*proof.failures, str(error))})


def _compiled(build: Build, folder: Path, segments: int) -> Proof:
    for artifact in build.artifacts:
        shutil.copyfile(artifact, folder / artifact.name)
    failures = [f"{build.toolchain} departs from the plan: {departure}" for departure in build.departures]
    if build.segments > segments:
        failures.append(f"{build.toolchain} made {build.segments} NPU segments, where {segments} were planned.")
    return Proof(
        level="compiled",
        toolchain=build.toolchain,
        segments=build.segments,
        latency_us=build.latency_us,
        artifacts=tuple(artifact.name for artifact in build.artifacts),
        failures=tuple(failures),
        notes=build.notes,
    )


def _run(proof: Proof, handover: Handover, feeds: list[Feed], measured: Sequence[Feed]) -> Proof:
    exact, simulated = (list(run_samples(Session(model), feeds)) for model in (handover.untuned, handover.quantized))
    gaps = output_gaps(exact, simulated, measured)
    floors = (
        f"The runtime's own arithmetic sets the error of output {gap}. A gap counts only under {FLOOR_DB:g} dB."
        for gap in gaps
        if gap.is_wide and gap.passed
    )
    changes = {
        "level": "run in the vendor's runtime",
        "samples": len(feeds),
        "outputs": gaps,
        "failures": (*proof.failures, *gap_failures(gaps, f"In {proof.toolchain}")),
        "notes": (*proof.notes, *floors),
    }
    return proof.model_copy(update=changes)
