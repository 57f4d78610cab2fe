"""How time and memory grow with ten times the samples, and with ten times the nodes.

    python -m benchmarks.scaling DATA WORK [--only photographs detector nodes] [--efforts fast normal]

`photographs` is a ResNet-18, and `detector` a YOLO-style network at 640x640 with random weights. Both read a folder of
12-megapixel JPEG files, which are DATA's photographs enlarged and given grain. They take 2 GB in WORK.
"""

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
from PIL import Image, ImageChops

from benchmarks import architectures
from benchmarks.process import CONVERT, measure
from benchmarks.workload import parser_with_folders, workload
from tests.random_graphs import Sketch

SAMPLES = (50, 500)
BLOCKS = (100, 1000)
PHOTOGRAPH_SIZE = (4000, 3000)

Arguments = list[str | Path]


def photograph_folders(data: Path, work: Path) -> list[Path]:
    small, large = folders = [work / f"photographs-{count}" for count in SAMPLES]
    if not small.exists():
        sources = sorted(path for path in (data / "imagenet").glob("*/*") if path.suffix != ".csv")
        grain = Image.effect_noise(PHOTOGRAPH_SIZE, 6).convert("RGB")
        large.mkdir(parents=True, exist_ok=True)
        for index, source in enumerate(sources[: SAMPLES[1]]):
            enlarged = Image.open(source).convert("RGB").resize(PHOTOGRAPH_SIZE, Image.Resampling.BILINEAR)
            ImageChops.add(enlarged, grain, offset=-128).save(large / f"{index}.jpg", quality=90)
        small.mkdir()
        for index in range(SAMPLES[0]):
            (small / f"{index}.jpg").hardlink_to(large / f"{index}.jpg")
    return folders


def photographs(data: Path, work: Path) -> list[Arguments]:
    model = ["--model", workload("resnet18", data, work) / "model.onnx", "--preprocess", "imagenet"]
    return [[*model, "--calib", folder] for folder in photograph_folders(data, work)]


def detector(data: Path, work: Path) -> list[Arguments]:
    torch.manual_seed(0)
    network = architectures.as_if_trained(architectures.Yolo(width=96), torch.rand(2, 3, 640, 640))
    torch.onnx.export(network, (torch.zeros(1, 3, 640, 640),), work / "detector.onnx", verbose=False)
    model = ["--model", work / "detector.onnx", "--preprocess", "yolo"]
    return [[*model, "--calib", folder] for folder in photograph_folders(data, work)]


def nodes(data: Path, work: Path) -> list[Arguments]:
    """Residual blocks of three nodes each, on maps so small that the graph's size is what costs."""
    shape = (1, 8, 8, 8)
    np.save(work / "maps.npy", np.random.default_rng(0).standard_normal((SAMPLES[0], *shape[1:]), np.float32))
    for count in BLOCKS:
        sketch = Sketch()
        x = sketch.input(shape)
        for _ in range(count):
            weights = sketch.normal(8, 8, 3, 3, scale=0.05 / count**0.5)
            x = sketch.op("Add", x, sketch.op("Conv", sketch.op("Relu", x), weights, pads=[1] * 4))
        ir.save(sketch.model(), work / f"blocks-{count}.onnx")
    return [["--model", work / f"blocks-{count}.onnx", "--calib", work / "maps.npy"] for count in BLOCKS]


CASES: dict[str, Callable[[Path, Path], list[Arguments]]] = {
    "photographs": photographs,
    "detector": detector,
    "nodes": nodes,
}


def main() -> None:
    parser = parser_with_folders(__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--efforts", nargs="+", default=["fast", "normal"])
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    pairs = {name: CASES[name](args.data, args.work) for name in args.only}
    for (name, pair), effort in itertools.product(pairs.items(), args.efforts):
        options = ["--target", "qnn-htp", "--precision", "int8", "--effort", effort, "--out", args.work / "scaling"]
        small, large = (measure([*CONVERT, *arguments, *options]) for arguments in pair)
        growth = f"{large.wall_s / small.wall_s:.1f} times the time, {large.peak_gb / small.peak_gb:.2f} the memory"
        print(f"{name} {effort}: {small}; then {large}: {growth}", flush=True)


if __name__ == "__main__":
    main()
