"""The files that the pages expect their reader to have."""

import shutil

import numpy as np

from targets.base.runtime import save_model
from tests.convert.tiny import cnn, samples
from tests.support import ROOT, graph

_SOURCES = ("calibrate", "convert", "quantize", "targets", "docs", "examples")


def copy_checkout(folder):
    for name in _SOURCES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("out"))


def provide(folder, text):
    """Write those that `text` names."""
    for name, write in _WRITERS.items():
        if name in text:
            write(folder / name)


def _module(path):
    import torch
    from torch import nn

    torch.manual_seed(0)
    torch.save(nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 5)), path)


def _arrays(folder):
    folder.mkdir()
    for index, sample in enumerate(samples()):
        np.save(folder / f"{index}.npy", sample)


def _tables(folder):
    folder.mkdir()
    for index, sample in enumerate(samples()):
        np.savetxt(folder / f"{index}.csv", sample[0], delimiter=",")


def _sensor(path):
    save_model(graph("(float[1,8,8] x) => (float[1,8,8] y) { y = MatMul(x, w) }", w=samples()[0, 0]), path)


def _pose(path):
    text = "(float[1,3,8,8] x) => (float[1,2,1,1] keypoints) { keypoints = Conv(x, w) }"
    save_model(graph(text, w=samples(2, seed=2) / 8), path)


_WRITERS = {
    "net.onnx": lambda path: save_model(cnn(), path),
    "model.onnx": lambda path: save_model(cnn(), path),
    "softsign.onnx": lambda path: save_model(cnn(tail="g = Gemm<transB=1>(f, w3)\n y = Softsign(g)"), path),
    "sensor.onnx": _sensor,
    "pose.onnx": _pose,
    "resnet.pt": _module,
    "calib.npy": lambda path: np.save(path, samples()),
    "data/": _arrays,
    "readings/": _tables,
}
