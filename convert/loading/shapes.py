"""Giving every value a type, and a static shape wherever the shape does not depend on the data."""

import re
from collections.abc import Iterator

import numpy as np
import onnx
import onnx_ir as ir

from calibrate.samples.dataset import Samples
from convert.loading.agreement import run_reference
from convert.loading.skeleton import skeleton_of
from targets.base.errors import InputError
from targets.base.graph import name_of, subgraphs, values_read

_ALWAYS_DYNAMIC = frozenset({"Compress", "NonMaxSuppression", "NonZero", "Unique"})
# The inputs whose values decide the shape of the result.
_SHAPING_PORTS = {
    "ConstantOfShape": (0,),
    "Expand": (1,),
    "If": (0,),
    "Loop": (0, 1),
    "OneHot": (1,),
    "Pad": (1, 3),
    "Range": (0, 1, 2),
    "Reshape": (1,),
    "Resize": (2, 3),
    "Slice": (1, 2, 3, 4),
    "Split": (1,),
    "Tile": (1,),
    "TopK": (1,),
}


def _computed(graph: ir.Graph) -> Iterator[ir.Value]:
    return (value for node in graph.all_nodes() for value in node.outputs if value.name)


def _is_static(value: ir.Value) -> bool:
    return value.shape is not None and value.shape.is_static() and value.type is not None


def forget_shapes(model: ir.Model) -> None:
    """Files often keep shapes from before someone edited their inputs."""
    for node in model.graph:
        if not node.domain:
            for value in node.outputs:
                value.shape = None


def infer_shapes(model: ir.Model, name: str) -> None:
    try:
        proto = onnx.shape_inference.infer_shapes(skeleton_of(model)[0], strict_mode=True, data_prop=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        first = re.sub(r"\[\w+Error\] |Inference error\(s\): ", "", str(error).splitlines()[0])
        raise InputError(f"{name} is not a valid graph with these input shapes: {first}") from error
    inferred = {value.name: value for value in _computed(ir.from_proto(proto).graph)}
    for value in _computed(model.graph):
        found = inferred[value.name]
        value.type = found.type or value.type
        if found.shape is not None:
            value.shape = ir.Shape([size if isinstance(size, int) else None for size in found.shape])


def make_static(model: ir.Model, feeds: Samples, name: str) -> None:
    """ONNX's inference gives up on most shape arithmetic, so one run shows the shapes that it leaves open."""
    infer_shapes(model, name)
    dynamic = _data_dependent(model.graph)
    tensors = (value for node in model.graph for value in node.outputs if not isinstance(value.type, ir.SequenceType))
    open_values = [value for value in tensors if value.name and not _is_static(value) and value not in dynamic]
    if not open_values:
        return
    probe = model.clone()
    by_name = ir.convenience.create_value_mapping(probe.graph)
    probe.graph.outputs.clear()
    probe.graph.outputs.extend(by_name[name_of(value)] for value in open_values)
    (results,) = run_reference(probe, feeds[:1], name)
    for value in open_values:
        if isinstance(array := results[name_of(value)], np.ndarray):
            value.shape, value.dtype = ir.Shape(array.shape), ir.DataType.from_numpy(array.dtype)
    if dynamic or any(map(subgraphs, model.graph)):
        infer_shapes(model, name)


def _data_dependent(graph: ir.Graph) -> set[ir.Value]:
    """The values whose shapes may differ from sample to sample."""
    varying: set[ir.Value] = set(graph.inputs)
    dynamic: set[ir.Value] = set()
    for node in graph:
        read = values_read(node)
        shaping = [node.inputs[port] for port in _SHAPING_PORTS.get(node.op_type, ()) if port < len(node.inputs)]
        inner = any(child.op_type in _ALWAYS_DYNAMIC for body in subgraphs(node) for child in body.all_nodes())
        selects = (node.op_type in _ALWAYS_DYNAMIC or inner or _may_stop_early(node)) and varying.intersection(read)
        if selects or varying.intersection(shaping) or dynamic.intersection(read):
            dynamic.update(value for value in node.outputs if not _is_static(value) and not _keeps_shape(node, value))
        if (dynamic if node.op_type in ("Shape", "Size") else varying).intersection(read):
            varying.update(node.outputs)
    return dynamic


def _may_stop_early(node: ir.Node) -> bool:
    if node.op_type != "Loop":
        return False
    decider = subgraphs(node)[0].outputs[0].producer()
    return decider is not None and decider.op_type not in ("Constant", "Identity")


def _keeps_shape(node: ir.Node, value: ir.Value) -> bool:
    """Whether this is a Loop's state, and the body states that it has the shape that it started with."""
    index = value.index() or 0
    if node.op_type != "Loop" or index + 2 >= len(node.inputs):
        return False
    start, end = node.inputs[index + 2], subgraphs(node)[0].outputs[index + 1]
    return start is not None and _is_static(start) and start.shape == end.shape
