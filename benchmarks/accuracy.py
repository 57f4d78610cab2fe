"""The error of each workload against the best other tool at equal precision.

python -m benchmarks.accuracy DATA WORK [--rows qnn-htp:int8 ...] [--effort normal] [--models resnet18 ...]
"""

import csv
from pathlib import Path
from statistics import geometric_mean

from benchmarks.process import convert
from benchmarks.score import score
from benchmarks.workload import TRANSFORMERS, WORKLOADS, parser_with_folders, workload

# The group of peers.csv that has the same number types.
GROUPS = {"qnn-htp:int8": "u8", "bpu-x3:int8": "s8", "qnn-htp:uint16": "u16", "qnn-htp:auto": None}


def best_peer(name: str, group: str | None) -> dict[str, str] | None:
    """Among the tools that do no training."""
    with Path(__file__).with_name("peers.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if (row["workload"], row["group"]) == (name, group)]
    return min((row for row in rows if "adaround" not in row["recipe"]), key=lambda row: float(row["kl"]), default=None)


def report(row: str, names: list[str], effort: str, data: Path, work: Path) -> None:
    target, precision = row.split(":")
    ratios = []
    for name in (name for name in names if GROUPS[row] != "s8" or name not in TRANSFORMERS):
        folder, out = workload(name, data, work), work / "out" / f"{name}-{target}-{precision}-{effort}"
        cost = convert(folder, target, precision, effort, out)
        found, peer = score(folder, out / "model.quant.onnx"), best_peer(name, GROUPS[row])
        values = {kind: size / (2 if "16" in kind else 1) for kind, size in found["activation_bytes"].items()}
        wide_values = sum(count for kind, count in values.items() if "16" in kind) / sum(values.values())
        wide_multiplies = sum(share for kind, share in found["mac_share"].items() if "16" in kind)
        line = f"{row} {effort} {name}: KL {found['kl']:.3g}, {found['sqnr_db']} dB"
        line += f", top-1 {found['top1']} of {found['top1_fp32']}, agreement {found['agreement']}"
        if peer is not None:
            ratios.append(found["kl"] / float(peer["kl"]))
            line += f"; {ratios[-1]:.3f} of {peer['recipe']}, {found['sqnr_db'] - float(peer['sqnr_db']):+.1f} dB"
        line += (
            f"; at 16 bits {wide_multiplies:.0%} of multiplies, {wide_values:.0%} of {sum(values.values()):.3g} values"
        )
        print(f"{line}; float edges {found['float_edges']}; {cost.cpu_s:.0f} CPU s, {cost.peak_gb:.2f} GB", flush=True)
    if ratios:
        print(f"{row} {effort}: geometric mean {geometric_mean(ratios):.3f} of the best peer's KL", flush=True)


def main() -> None:
    parser = parser_with_folders(__doc__)
    parser.add_argument("--rows", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--models", nargs="+", default=list(WORKLOADS), help="workloads, or names of timm models")
    args = parser.parse_args()
    for row in args.rows:
        report(row, args.models, args.effort, args.data, args.work)


if __name__ == "__main__":
    main()
