"""The time of every command, of each vendor's hand-over and of the Python API.

python -m benchmarks.commands DATA WORK [NAME ...]
"""

import sys
from pathlib import Path

from benchmarks.process import CONVERT, measure
from benchmarks.workload import parser_with_folders, workload

# A small and a large model that played no part in tuning.
MODELS = ("convnext_atto.d2_in1k", "swin_tiny_patch4_window7_224.ms_in1k")
TARGETS = ("qnn-htp", "bpu-x5", "axera-m57", "onert-cpu")
QUICK_COMMANDS = (("--help",), ("targets",), ("targets", "qnn-htp"), ("targets", "qnn-htp", "--op", "Conv"))
REPEATS = 5
API = """
import sys, convert
convert.run(sys.argv[1], calib=sys.argv[2], out=sys.argv[3], target="qnn-htp", precision="int8", effort="fast")
"""
SUITE = "cases: [{model: ../model.onnx, calib: ../calib.npz, target: qnn-htp, precision: int8, effort: fast}]\n"


def quickest(command: list[str]) -> float:
    return min(measure(command).wall_s for _ in range(REPEATS))


def commands(folder: Path) -> dict[str, list[str | Path]]:
    model, samples, out = folder / "model.onnx", folder / "calib.npz", folder / "commands"
    out.mkdir(exist_ok=True)
    (out / "suite.yaml").write_text(SUITE, encoding="utf-8")
    fast = [*CONVERT, "--model", model, "--calib", samples, "--precision", "int8", "--effort", "fast"]
    return {
        "check": [*CONVERT, "check", "--model", model, "--target", "qnn-htp"],
        "check, all targets": [*CONVERT, "check", "--model", model, "--target", "all"],
        **{f"fast, {target}": [*fast, "--target", target, "--out", out / target] for target in TARGETS},
        "fast, qnn-htp, from Python": [sys.executable, "-c", API, model, samples, out / "api"],
        "compare": [*CONVERT, "compare", out / "qnn-htp", out / "qnn-htp/deploy/reference/expected"],
        "regress, first run": [*CONVERT, "regress", out / "suite.yaml", "--update-baseline"],
        "regress, unchanged": [*CONVERT, "regress", out / "suite.yaml"],
    }


def main() -> None:
    parser = parser_with_folders(__doc__)
    parser.add_argument("names", nargs="*", default=MODELS, metavar="NAME", help="workloads, or names of timm models")
    args = parser.parse_args()
    floor = quickest([sys.executable, "-c", "import onnxruntime"])
    for arguments in QUICK_COMMANDS:
        wall_s = quickest([*CONVERT, *arguments])
        print(f"{' '.join(arguments)}: {wall_s:.2f} s, {wall_s / floor:.2f} times importing onnxruntime", flush=True)
    for name in args.names:
        for label, command in commands(workload(name, args.data, args.work.resolve())).items():
            print(f"{name} {label}: {measure(command)}", flush=True)


if __name__ == "__main__":
    main()
