"""Wall time and peak memory of whole processes, side by side with other tools. Run it on a quiet machine.

python -m benchmarks.speed DATA WORK --aimet PYTHON --hb-mapper PROGRAM [--only fast ort-u8-minmax ...]

It exits 1 if a goal is missed.
"""

import argparse
import math
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.process import Cost, convert, measure
from benchmarks.workload import TRANSFORMERS, WORKLOADS, parser_with_folders, workload

PEERS = Path(__file__).with_name("peers.py")
# One fp32 pass of ONNX Runtime over the same samples.
FLOOR = """
import sys, numpy, onnxruntime
session, columns = onnxruntime.InferenceSession(sys.argv[1]), dict(numpy.load(sys.argv[2]))
for at in range(len(next(iter(columns.values())))):
    session.run(None, {name: column[at : at + 1] for name, column in columns.items()})
"""
HB_MAPPER_CONFIG = """
model_parameters: {onnx_model: model.onnx, march: bernoulli2, working_dir: built, output_model_file_prefix: model}
input_parameters: {input_type_rt: featuremap, input_layout_rt: NCHW, input_type_train: featuremap,
  input_layout_train: NCHW, norm_type: no_preprocess}
calibration_parameters: {calibration_type: default, cal_data_dir: samples, cal_data_type: float32}
compiler_parameters: {compile_mode: latency, optimize_level: O0}
"""
# These two take many minutes a model. hb_mapper gets the two that it finishes soonest.
ONLY_ON = {"aimet-u8-adaround": ("resnet18", "mobilenetv3"), "hb_mapper": ("resnet18", "mobilenetv2")}
EFFORTS = ("fast", "normal", "best")
# Ours, the others of which the quickest counts, and the most that the ratio of wall times may be.
GOALS = [
    ("fast", ("ort-u8-percentile", "aimet-u8"), 0.5),
    ("fast", ("ort-u8-minmax",), 1.2),
    ("normal", ("aimet-u8-adaround",), 0.05),
    ("normal", ("hb_mapper",), 0.5),
    ("best", ("aimet-u8-adaround",), 0.25),
    ("auto", ("normal",), 1.5),
    *((effort, ("floor",), math.inf) for effort in EFFORTS),
]
MOST_GB_FOR_A_CNN = {"fast": 1, "normal": 2, "best": 4}


def hb_mapper(program: str, folder: Path, scratch: Path) -> Cost:
    """Its default calibration, and its quickest compilation. It takes opset 11, which our hand-over has."""
    convert(folder, "bpu-x3", "int8", "fast", scratch / "ours")
    (scratch / "model.onnx").write_bytes((scratch / "ours/deploy/vendor-calibrated/model.onnx").read_bytes())
    (scratch / "samples").mkdir(exist_ok=True)
    for index, sample in enumerate(np.load(folder / "calib.npz")["input"]):
        sample.tofile(scratch / f"samples/{index}.bin")
    (scratch / "config.yaml").write_text(HB_MAPPER_CONFIG)
    with_its_compiler = f"PATH={Path(program).parent}:{os.environ['PATH']}"
    return measure(
        ["env", with_its_compiler, program, "makertbin", "--config", "config.yaml", "--model-type", "onnx"], scratch
    )


def contenders(args: argparse.Namespace) -> dict[str, Callable[[Path, Path], Cost]]:
    def ours(precision: str, effort: str) -> Callable[[Path, Path], Cost]:
        return lambda folder, scratch: convert(folder, "qnn-htp", precision, effort, scratch / "ours")

    def peer(python: str, recipe: str) -> Callable[[Path, Path], Cost]:
        return lambda folder, scratch: measure([python, PEERS, recipe, folder, scratch / "model.onnx"], scratch)

    return {
        "floor": lambda folder, _: measure([sys.executable, "-c", FLOOR, folder / "model.onnx", folder / "calib.npz"]),
        **{effort: ours("int8", effort) for effort in EFFORTS},
        "auto": ours("auto", "normal"),
        **{recipe: peer(sys.executable, recipe) for recipe in ("ort-u8-minmax", "ort-u8-percentile")},
        **{recipe: peer(args.aimet, recipe) for recipe in ("aimet-u8", "aimet-u8-adaround") if args.aimet},
        **({"hb_mapper": lambda folder, scratch: hb_mapper(args.hb_mapper, folder, scratch)} if args.hb_mapper else {}),
    }


def results(costs: dict[str, dict[str, Cost]]) -> Iterator[tuple[str, float, float]]:
    """Each figure of which both sides were run, with its goal. `costs` is by workload, then by contender."""
    for ours, others, most in GOALS:
        rows = [row for row in costs.values() if {ours, *others} <= row.keys()]
        if ratios := [row[ours].wall_s / min(row[other].wall_s for other in others) for row in rows]:
            yield f"{ours} / {' or '.join(others)}, geometric mean of {len(rows)}", geometric_mean(ratios), most
    for effort, most in MOST_GB_FOR_A_CNN.items():
        if peaks := [row[effort].peak_gb for name, row in costs.items() if effort in row and name not in TRANSFORMERS]:
            yield f"{effort}, most GB of {len(peaks)} CNNs", max(peaks), most


def main() -> int:
    parser = parser_with_folders(__doc__)
    parser.add_argument("--aimet", help="the python of an environment that has aimet-onnx")
    parser.add_argument("--hb-mapper", help="the path of hb_mapper")
    parser.add_argument("--only", nargs="+", help="run just these contenders")
    parser.add_argument("--models", nargs="+", default=list(WORKLOADS), help="workloads, or names of timm models")
    args = parser.parse_args()
    costs: dict[str, dict[str, Cost]] = {name: {} for name in args.models}
    for name in args.models:
        folder = workload(name, args.data, args.work.resolve())
        for contender, run in contenders(args).items():
            if (args.only and contender not in args.only) or name not in ONLY_ON.get(contender, [name]):
                continue
            scratch = folder.parent / "speed" / f"{name}-{contender}"
            scratch.mkdir(parents=True, exist_ok=True)
            costs[name][contender] = run(folder, scratch)
            print(f"{name} {contender}: {costs[name][contender]}", flush=True)
    for label, value, most in results(costs):
        print(f"{label}: {value:.3g}" + (f", over the goal of {most}" if value > most else ""))
    return int(any(value > most for _, value, most in results(costs)))


if __name__ == "__main__":
    sys.exit(main())
