"""ONNX files. Nothing here imports PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError
from onnx_ir.passes.common import InlinePass

from calibrate.samples.dataset import Samples
from calibrate.samples.ports import Port
from convert.loading.base import Metadata, Reference
from convert.loading.normalize import normalize
from convert.loading.skeleton import skeleton_of
from targets.base.errors import InputError
from targets.base.graph import name_of, subgraphs

DEEPEST_NESTING = 16
MOST_NODES = 200_000
# The first IR version in which an initializer need not also be an input.
_FREE_INITIALIZERS = 4


class OnnxModel:
    trial = None
    metadata = Metadata()

    def __init__(self, model: ir.Model, name: str, where: str) -> None:
        self.name, self._where, self._model = name, where, model
        model.ir_version = max(model.ir_version, _FREE_INITIALIZERS)
        _require_valid(model, where)
        inputs = [value for value in model.graph.inputs if not value.is_initializer()]
        if not inputs:
            raise InputError(f"{where} has no inputs, so there is nothing to calibrate.")
        self.ports: Sequence[Port] = [_port(value, where) for value in inputs]
        retyped = [
            value for value, port in zip(inputs, self.ports) if value.dtype and value.dtype.numpy() != port.dtype
        ]
        self.notes: Sequence[str] = [
            f"Input {value.name!r} is {value.dtype} in {where}; the converted model takes float32." for value in retyped
        ]

    def reference(self, feeds: Samples, outputs: Sequence[str]) -> Reference:
        return Reference(normalize(self._model, feeds, self._where, outputs)[0])


def read_onnx(path: Path) -> ir.Model:
    """External weights stay on disk, memory-mapped."""
    try:
        model = ir.load(path.absolute(), format="protobuf")
    except (DecodeError, ir.serde.SerdeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a whole ONNX file: it is cut short or damaged. Copy or export it again."
        ) from error
    for graph in model.graphs():
        for value in graph.initializers.values():
            if isinstance(value.const_value, ir.ExternalTensor):
                _require_data(value.const_value, path)
    return model


def _require_data(tensor: ir.ExternalTensor, path: Path) -> None:
    location = Path(tensor.location)
    if location.is_absolute() or ".." in location.parts:
        raise InputError(f"{path} takes weights from {location}, outside its own folder. Save the model again.")
    data = path.parent / location
    if not data.is_file():
        raise InputError(f"{path} keeps its weights in {data}, which does not exist. Copy it next to the model.")
    if data.stat().st_size < (tensor.offset or 0) + tensor.nbytes:
        raise InputError(f"{data}, which holds the weights of {path}, is cut short. Copy it again.")


def _require_valid(model: ir.Model, where: str) -> None:
    if not model.graph.outputs:
        raise InputError(f"{where} is not an ONNX model with outputs.")
    if _size(model.graph, model, 0, {}, where) > MOST_NODES:
        raise InputError(f"{where} has over {MOST_NODES:,} nodes with its functions written out, the limit.")
    try:
        InlinePass()(model)
        model.graph.sort()
        _require_connected(model, where)
        context = onnx.checker.C.CheckerContext()
        context.ir_version, context.opset_imports = model.ir_version, dict(model.opset_imports)
        for node in skeleton_of(model)[0].graph.node:
            if not any(attr.HasField("g") for attr in node.attribute):  # alone, a body misses what it captures
                onnx.checker.check_node(node, context)
    except (onnx.checker.ValidationError, ir.passes.PassError, ir.serde.SerdeError, ValueError) as error:
        raise InputError(f"{where} is not a valid ONNX model: {' '.join(str(error).split())[:400]}") from error


def _require_connected(model: ir.Model, where: str) -> None:
    for value in (*model.graph.outputs, *(value for node in model.graph.all_nodes() for value in node.inputs)):
        if value is not None and not (value.producer() or value.is_graph_input() or value.is_initializer()):
            raise InputError(f"{where} is not a valid ONNX model: it uses {value.name!r}, which nothing produces.")


def _size(graph: ir.Graph | ir.Function, model: ir.Model, depth: int, known: dict[object, int], where: str) -> int:
    if depth > DEEPEST_NESTING:
        raise InputError(f"{where} nests subgraphs or functions over {DEEPEST_NESTING} deep, the limit.")
    total = 0
    for node in graph:
        total += 1 + sum(_size(body, model, depth + 1, known, where) for body in subgraphs(node))
        if (key := node.op_identifier()) in model.functions:
            if key not in known:
                known[key] = _size(model.functions[key], model, depth + 1, known, where)
            total += known[key]
    return total


def _port(value: ir.Value, where: str) -> Port:
    if not isinstance(value.type, ir.TensorType) or value.type.dtype.is_string():
        raise InputError(f"{where}: input {value.name!r} is not a tensor of numbers, which is all that an NPU takes.")
    dtype = np.dtype(np.float32) if value.type.dtype.is_floating_point() else value.type.dtype.numpy()
    if value.shape is None:
        return Port(name_of(value), None, dtype)
    return Port(
        name_of(value), tuple(size if isinstance(size, int) and size > 0 else None for size in value.shape), dtype
    )
