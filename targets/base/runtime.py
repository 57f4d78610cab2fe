"""The one place that starts ONNX Runtime, and the one that writes ONNX files."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import onnx_ir as ir

from targets.base.encoding import Array
from targets.base.graph import name_of

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import

import onnxruntime as ort

Feed = Mapping[str, Array]

# Protobuf stops at 2 GB, and serializing costs two more copies of the weights.
_LARGEST_SINGLE_FILE = 1 << 30
_LARGEST_IN_MEMORY = 1 << 28
_FATAL_ONLY = 4


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def weight_bytes(model: ir.Model) -> int:
    return sum(value.const_value.nbytes for value in model.graph.initializers.values() if value.const_value is not None)


def save_model(model: ir.Model, path: Path) -> None:
    """Write one file, or for a large model `path` and `path.data`."""
    if weight_bytes(model) > _LARGEST_SINGLE_FILE:
        ir.save(model, path, format="protobuf", external_data=f"{path.name}.data")
    else:
        path.write_bytes(_serialize(model))


def _serialize(model: ir.Model) -> bytes:
    """The whole model, also where its weights lie in the user's external data files."""
    if any(isinstance(value.const_value, ir.ExternalTensor) for value in model.graph.initializers.values()):
        model = ir.external_data.load_to_model(model.clone())
    return bytes(ir.to_proto(model).SerializeToString())


class Session:
    """A model in ONNX Runtime. Several threads may call `run` at once.

    Optimizations are off, so that the graph computes what it says: the optimizer fuses and drops quantizers.
    `optimized` is for float graphs, where it changes only the last bits.
    """

    def __init__(self, model: ir.Model | Path, *, optimized: bool = False, threads: int = 1) -> None:
        options = ort.SessionOptions()
        levels = ort.GraphOptimizationLevel
        options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimized else levels.ORT_DISABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        source: Path | bytes
        if isinstance(model, Path):
            source = model
        elif weight_bytes(model) > _LARGEST_IN_MEMORY:
            self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            source = Path(self._folder.name, "model.onnx")
            ir.save(model, source, external_data="weights")
            options.add_session_config_entry("session.disable_prepacking", "1")  # it would copy every weight
        else:
            source = _serialize(model)
        self._session = ort.InferenceSession(source, options, ["CPUExecutionProvider"])
        self.inputs: list[str] = [name_of(value) for value in self._session.get_inputs()]
        self.outputs: list[str] = [name_of(value) for value in self._session.get_outputs()]

    def run(self, feed: Feed) -> dict[str, Array]:
        return dict(zip(self.outputs, self._session.run(None, {name: feed[name] for name in self.inputs})))
