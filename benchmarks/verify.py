"""Each workload through `--verify`: the error in the vendor's runtime against that of our simulation.

python -m benchmarks.verify DATA WORK --rows qnn-htp:int8 qnn-htp-v81:bf16:88 ... [--models resnet18 ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx_ir as ir

import convert
from benchmarks.workload import WORKLOADS, parser_with_folders, workload
from convert.board.gaps import FLOOR_DB, OutputGap
from convert.board.verify import MOST_SAMPLES, Proof

MOST_GAP_DB = 1.5


def follows(gap: OutputGap) -> bool:
    """Unlike `--verify`, this allows nothing extra for sampling noise."""
    return gap.measured_db >= min(gap.simulated_db - MOST_GAP_DB, FLOOR_DB)


def holds(proof: Proof) -> bool:
    return bool(proof.outputs) and not proof.failures and all(map(follows, proof.outputs))


def describe(proof: Proof) -> str:
    gaps = (f"{gap} ({gap.measured_db - gap.simulated_db:+.2f} dB)" for gap in proof.outputs)
    facts = [*gaps, f"{proof.samples} samples", f"{proof.segments} segment(s)", *proof.failures]
    return f"{'holds' if holds(proof) else 'FAILS'}; {'; '.join(facts)}"


def verify_rows(folder: Path, rows: list[str], effort: str, samples: int) -> bool:
    """A row that gives the same file as an earlier one, for the same chip, is not run again."""
    with np.load(folder / "eval.npz") as archive:
        first = {name: column[:samples] for name, column in archive.items()}
    job = convert.Job(folder / "model.onnx", calib=folder / "calib.npz", eval=first, effort=effort, verify=True)
    row_of_file: dict[tuple[str, str | None, bytes], str] = {}
    all_hold = True
    for row in rows:
        target, precision, soc = (*row.split(":"), None)[:3]
        candidate = job.quantize(target=target, precision=precision, soc=soc)
        earlier = row_of_file.setdefault((target, soc, ir.to_proto(candidate.quantized.model).SerializeToString()), row)
        if earlier != row:
            print(f"{folder.name} {row}: the same file as {earlier}", flush=True)
            continue
        with tempfile.TemporaryDirectory() as out:
            proof = candidate.validate().save(Path(out, "result")).report.proof
        types = sorted({f"{each.place} {each.type}" for each in candidate.quantized.plan.nodes.values()})
        print(f"{folder.name} {row}: {describe(proof)}; nodes in {', '.join(types)}", flush=True)
        all_hold &= holds(proof)
    return all_hold


def main() -> int:
    parser = parser_with_folders(__doc__)
    parser.add_argument("--rows", nargs="+", required=True, metavar="TARGET:PRECISION[:SOC]")
    parser.add_argument("--models", nargs="+", default=list(WORKLOADS), help="workloads, or names of timm models")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--samples", type=int, default=MOST_SAMPLES, help=f"to run, at most {MOST_SAMPLES}")
    args = parser.parse_args()
    folders = [workload(name, args.data, args.work) for name in args.models]
    verdicts = [verify_rows(folder, args.rows, args.effort, args.samples) for folder in folders]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
