"""From any valid ONNX graph to the internal one."""

from collections.abc import Sequence

import onnx_ir as ir
from onnx_ir.passes import common as passes

from calibrate.samples.dataset import Samples
from calibrate.samples.ports import spell
from convert.loading.agreement import LEAST_SQNR_DB, run_reference, worst_sqnr
from convert.loading.cut import cut
from convert.loading.opset import opset_of, to_opset
from convert.loading.origins import keep_module_paths
from convert.loading.shapes import forget_shapes, infer_shapes, make_static
from convert.loading.widen import to_float32
from targets.base.errors import InputError
from targets.base.graph import OPSET, Names, name_of, values_read
from targets.base.runtime import Feed


def normalize(model: ir.Model, feeds: Samples, name: str, outputs: Sequence[str] = ()) -> tuple[ir.Model, list[Feed]]:
    """Consumes `model`. Returns the internal graph for inputs shaped like `feeds`, and its results on them."""
    _tidy(model)
    keep_module_paths(model)
    if outputs:
        end_at(model, outputs)
    for value in model.graph.inputs:
        value.shape = ir.Shape(feeds[0][name_of(value)].shape)
    forget_shapes(model)
    infer_shapes(model, name)
    to_float32(model)
    converted, doubtful = to_opset(model, name)
    _tidy(converted)
    make_static(converted, feeds, name)
    results = run_reference(converted, feeds, name)
    _require_stated_outputs(converted, results[0], name)
    if doubtful:
        sqnr, output = worst_sqnr(run_reference(model, feeds, name), results)
        if sqnr < LEAST_SQNR_DB:
            raise InputError(
                f"Converting {name} from opset {opset_of(model)} to {OPSET} changed its output {output!r} "
                f"(SQNR {sqnr:.1f} dB). Export it again at opset 18 to {OPSET}."
            )
    return converted, results


def _require_stated_outputs(model: ir.Model, results: Feed, name: str) -> None:
    for value in model.graph.outputs:
        result = results[name_of(value)]
        if not isinstance(value.type, ir.TensorType) or value.type.dtype.is_string():
            raise InputError(f"{name}: output {value.name!r} is not a tensor of numbers. End the graph with --outputs.")
        if value.shape is not None and value.shape.is_static() and value.shape != result.shape:
            raise InputError(
                f"{name}: ONNX Runtime makes output {value.name!r} {spell(result.shape)}, where ONNX defines it as "
                f"{spell(value.shape.numpy())}. Export the model with explicit pads and sizes."
            )


def end_at(model: ir.Model, outputs: Sequence[str]) -> None:
    cut(model, outputs)
    _tidy(model)
    read = {value for node in model.graph for value in values_read(node)}
    for value in [value for value in model.graph.inputs if value not in read]:
        model.graph.inputs.remove(value)


def _tidy(model: ir.Model) -> None:
    steps = (
        passes.InlinePass(),
        passes.TopologicalSortPass(),
        passes.RemoveInitializersFromInputsPass(),
        passes.RemoveUnusedNodesPass(),
        passes.OutputFixPass(),
        passes.NameFixPass(),
        passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        passes.RemoveUnusedOpsetsPass(),
    )
    _name_nodes(model.graph)
    for step in steps:
        step(model)
    _make_names_unique(model.graph)
    for graph in model.graphs():
        for value in graph.initializers.values():
            assert value.const_value is not None
            if (
                type(value.const_value) not in (ir.Tensor, ir.ExternalTensor)
                and not value.const_value.dtype.is_string()
            ):
                value.const_value = _in_memory(value.const_value)
            value.shape, value.dtype = ir.Shape(value.const_value.shape.numpy()), value.const_value.dtype


def _in_memory(tensor: ir.TensorProtocol) -> ir.Tensor:
    """As a plain array: one inside a protobuf message is copied every time that it is read."""
    return ir.Tensor(tensor.numpy(), tensor.dtype, name=tensor.name)


def _name_nodes(graph: ir.Graph) -> None:
    names = Names(graph)
    for node in graph.all_nodes():
        node.name = node.name or names.fresh(f"{node.op_type}_{node.outputs[0].name}")


def _make_names_unique(graph: ir.Graph) -> None:
    """ONNX lets the two branches of an If use the same names."""
    names = Names(graph)
    parts = (graph, *graph.subgraphs())
    nodes: list[ir.Node | ir.Value] = [node for part in parts for node in part]
    values: list[ir.Node | ir.Value] = [
        value
        for part in parts
        for value in (*part.inputs, *part.initializers.values(), *(out for node in part for out in node.outputs))
    ]
    for items in (nodes, values):
        seen = set()
        for item in items:
            if item.name and item.name in seen:
                item.name = names.fresh(item.name)
            seen.add(item.name)
