"""The one place that starts ONNX Runtime, and the one that writes ONNX files."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array
from targets.base.graph import name_of
from targets.base.memory import release_freed_memory

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import

import onnxruntime as ort

Feed = Mapping[str, Array]

# Protobuf stops at 2 GB, and serializing costs two more copies of the weights.
_LARGEST_SINGLE_FILE = 1 << 30
_LARGE_WEIGHTS = 1 << 24
_SMALLEST_LENT = 1 << 14
_LENT_TYPES = {ir.DataType[name] for name in ("FLOAT", "FLOAT16", "INT8", "UINT8", "INT16", "UINT16")}
_FATAL_ONLY = 4
# It fuses away a Conv's result that is also an output of the graph.
_FAULTY = frozenset({"ConvAddActivationFusion"})


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def weight_bytes(model: ir.Model) -> int:
    return sum(value.const_value.nbytes for value in model.graph.initializers.values() if value.const_value is not None)


def _make_room_for(model: ir.Model) -> None:
    """Before a step that copies the weights."""
    if weight_bytes(model) > _LARGE_WEIGHTS:
        release_freed_memory()


def save_model(model: ir.Model, path: Path) -> None:
    """Write one file, or for a large model `path` and `path.data`."""
    _make_room_for(model)
    data_file = f"{path.name}.data" if weight_bytes(model) > _LARGEST_SINGLE_FILE else None
    ir.save(_self_contained(model), path, format="protobuf", external_data=data_file)


def _self_contained(model: ir.Model) -> ir.Model:
    """A copy that names none of the user's data files. They stay mapped: other graphs have views of them."""
    copy = model.clone()
    for value in (each for graph in copy.graphs() for each in graph.initializers.values()):
        if isinstance(tensor := value.const_value, ir.ExternalTensor):
            value.const_value = ir.Tensor(tensor.numpy(), tensor.dtype, name=value.name)
    return copy


class Session:
    """A model in ONNX Runtime. Several threads may call `run` at once.

    Optimizations are off, so that the graph computes what it says: the optimizer fuses and drops quantizers.
    `optimized` is for float graphs, where it changes only the last bits.
    """

    def __init__(self, model: ir.Model | Path, *, optimized: bool = False, threads: int = 1) -> None:
        options = ort.SessionOptions()
        levels = ort.GraphOptimizationLevel
        options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimized else levels.ORT_DISABLE_ALL
        if optimized:  # a tensor's statistics are then taken while it is still in the cache, and it is freed sooner
            options.execution_order = ort.ExecutionOrder.PRIORITY_BASED
        options.enable_mem_pattern = False  # it would allocate each thread's activations a second time
        options.intra_op_num_threads = threads
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        source = model if isinstance(model, Path) else self._lend_weights(model, options)
        self._session = ort.InferenceSession(source, options, ["CPUExecutionProvider"], disabled_optimizers=_FAULTY)
        self.inputs: list[str] = [name_of(value) for value in self._session.get_inputs()]
        self.outputs: list[str] = [name_of(value) for value in self._session.get_outputs()]

    def _lend_weights(self, model: ir.Model, options: ort.SessionOptions) -> bytes:
        """The model without its large weights, which ONNX Runtime reads from our memory instead of a protobuf."""
        _make_room_for(model)
        stub = _self_contained(model)
        self._lent = {}
        for name, value in stub.graph.initializers.items():
            tensor = value.const_value
            if tensor is not None and value.uses() and tensor.nbytes >= _SMALLEST_LENT and tensor.dtype in _LENT_TYPES:
                self._lent[name] = ort.OrtValue.ortvalue_from_numpy(np.ascontiguousarray(tensor.numpy()))
                value.const_value = ir.ExternalTensor(
                    "lent", 0, tensor.nbytes, tensor.dtype, shape=ir.Shape(tensor.shape.numpy()), name=name
                )
        if self._lent:
            options.add_external_initializers(list(self._lent), list(self._lent.values()))
        if weight_bytes(model) > _LARGEST_SINGLE_FILE:
            options.add_session_config_entry("session.disable_prepacking", "1")  # it would copy every weight
        return bytes(ir.to_proto(stub).SerializeToString())

    def run(self, feed: Feed) -> dict[str, Array]:
        return dict(zip(self.outputs, self._session.run(None, {name: feed[name] for name in self.inputs})))
