"""Peak memory when a 2.2 GB model is converted at `--effort fast`.

    python -m benchmarks.large_model [--target qnn-htp] [--pickle]

The model is eight 8320 x 8320 layers with random weights. It needs about 12 GB of temporary disk space.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.process import CONVERT, measure

LAYERS, WIDTH = 8, 8320
GIGABYTES = LAYERS * WIDTH * WIDTH * 4 / 1e9
MOST_TIMES_ITS_SIZE = 3


def write_model(path: Path, pickled: bool) -> None:
    torch.manual_seed(0)
    layers = (layer for _ in range(LAYERS) for layer in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU()))
    model = torch.nn.Sequential(*layers)[:-1].eval()
    if pickled:
        torch.save(model, path)
    else:
        torch.onnx.export(model, (torch.zeros(1, WIDTH),), path, verbose=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--target", default="qnn-htp")
    parser.add_argument("--pickle", action="store_true", help="start from torch.save instead of ONNX")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model, samples = Path(folder, "model.pt" if options.pickle else "model.onnx"), Path(folder, "samples.npy")
        write_model(model, options.pickle)
        np.save(samples, np.random.default_rng(0).standard_normal((10, WIDTH), np.float32))
        files = ["--model", model, "--calib", samples, "--out", Path(folder, "out")]
        cost = measure([*CONVERT, *files, "--target", options.target, "--effort", "fast"])
    print(f"{cost}: {cost.peak_gb / GIGABYTES:.1f} times the model's size")
    return int(cost.peak_gb >= MOST_TIMES_ITS_SIZE * GIGABYTES)


if __name__ == "__main__":
    sys.exit(main())
