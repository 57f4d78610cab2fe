"""What tests of every package share."""

from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir

from calibrate.metrics.basic import sqnr_db
from calibrate.samples.dataset import Samples
from quantize.api import Calibration, quantize
from quantize.request import Request
from quantize.rewrites.simplify import simplify
from targets.base.graph import IR_VERSION, OPSET, shape_of
from targets.base.runtime import Session
from targets.registry import load_target
from targets.vendor import Handover

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def graph(text, **constants):
    """A model in the internal form, from `(float[1,3] x) => (float[1,3] y) { y = Add(x, c) }` and its constants.

    A node is named after its first output, with `_node` added.
    """
    proto = onnx.parser.parse_model(f'<ir_version: {IR_VERSION}, opset_import: ["" : {OPSET}]> test {text}')
    for name, data in constants.items():
        array = np.asarray(data)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    for node in proto.graph.node:
        node.name = node.name or f"{node.output[0]}_node"
    return ir.from_proto(onnx.shape_inference.infer_shapes(proto, strict_mode=True, data_prop=True))


def feeds_for(model, count=8, seed=0):
    """Normal values for float inputs, and zeros and ones for the rest."""
    rng = np.random.default_rng(seed)

    def draw(value):
        shape, dtype = shape_of(value), value.dtype.numpy()
        return np.asarray(rng.normal(size=shape) if dtype.kind == "f" else rng.integers(0, 2, shape), dtype)

    return [{value.name: draw(value) for value in model.graph.inputs} for _ in range(count)]


def outputs_of(model, feeds):
    """Every output for every feed, as one flat array."""
    session = Session(model)
    return np.concatenate([np.ravel(output) for feed in feeds for output in session.run(feed).values()])


def sqnr_between(expected_model, actual_model, feeds):
    return sqnr_db(outputs_of(expected_model, feeds), outputs_of(actual_model, feeds))


def target_for(target):
    return load_target(target) if isinstance(target, str) else target


def quantized(model, target, precision="int8", feeds=None, effort="fast", **request):
    """`request` takes the other fields of a `Request`."""
    simple = model.clone()
    simplify(simple)
    calibration = Calibration(simple, Samples.of(feeds or feeds_for(model, 16)))
    return quantize(calibration, Request(target_for(target), precision, effort=effort, **request))


def handover_for(model, target, precision="int8", feeds=None, **request):
    feeds = feeds or feeds_for(model, 16)
    result = quantized(model, target, precision, feeds, **request)
    return Handover(target_for(target), result.on_chip, result.tuned, result.placed.model, result.plan, feeds)
