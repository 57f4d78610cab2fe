"""Building a hand-over in the HTP's compiler, and measuring it in the emulator."""

import importlib.util

import numpy as np
import onnx_ir as ir
import pytest

from calibrate.metrics.basic import sqnr_db
from targets.qnn import toolchain
from targets.qnn.handover import write
from tests.support import feeds_for, outputs_of

NEEDS_THE_COMPILER = [
    pytest.mark.vendor,
    pytest.mark.skipif(importlib.util.find_spec("onnxruntime_qnn") is None, reason="needs onnxruntime-qnn"),
]


def built(handover, folder, tamper=None):
    write(handover, folder)
    if tamper:
        model = ir.load(folder / "model.onnx")
        tamper(model.graph)
        ir.save(model, folder / "model.onnx")
    return toolchain.build(handover, folder, folder / "scratch")


def emulated(handover, build, feeds):
    """Every output for every feed, as one flat array."""
    results = toolchain.run(handover, build, feeds)
    return np.concatenate([np.ravel(output) for result in results for output in result.values()])


def gap_db(model, handover, build, feeds=None, floor_db=50):
    """How much further the emulator is from fp32 than the simulation, up to where its own tables set the error."""
    feeds = feeds or feeds_for(model, 6, seed=1)
    exact = outputs_of(model, feeds)
    simulated_db = sqnr_db(exact, outputs_of(handover.quantized, feeds))
    return min(simulated_db, floor_db) - sqnr_db(exact, emulated(handover, build, feeds))
