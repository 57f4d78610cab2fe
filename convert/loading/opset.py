"""Bringing a graph to the one opset that everything else works on."""

import onnx
import onnx.inliner
import onnx.version_converter
import onnx_ir as ir

from convert.loading.skeleton import transformed
from targets.base.errors import InputError
from targets.base.graph import IR_VERSION, OPSET, operand

OLDEST_OPSET = 7
# From here on, an op that the converter leaves alone has kept its meaning.
_STABLE_SINCE = 18


def opset_of(model: ir.Model) -> int:
    return model.opset_imports.get("", OPSET)


def to_opset(model: ir.Model, name: str) -> tuple[ir.Model, bool]:
    """The model at `OPSET`, and whether its results need comparing with the original's. It needs inferred shapes."""
    version, before = opset_of(model), _outline(model)
    newest = onnx.defs.onnx_opset_version()
    if not OLDEST_OPSET <= version <= newest:
        raise InputError(f"{name} uses opset {version}; {OLDEST_OPSET} to {newest} can be read. Export it again.")
    try:
        converted = model if version == OPSET else _lowered(model, name) if version > OPSET else _raised(model)
    except (RuntimeError, onnx.version_converter.ConvertError, onnx.checker.ValidationError) as error:
        reason = str(error).rsplit("failed: ", 1)[-1].strip()
        raise InputError(f"{name} cannot be converted from opset {version} to {OPSET}: {reason}") from error
    converted.opset_imports[""], converted.ir_version = OPSET, IR_VERSION
    for node in converted.graph.all_nodes():
        node.version = None
    return converted, version < _STABLE_SINCE or _outline(converted) != before


def _outline(model: ir.Model) -> list[object]:
    return [(node.op_type, len(node.inputs), sorted(node.attributes)) for node in model.graph.all_nodes()]


def _raised(model: ir.Model) -> ir.Model:
    origins = {value.name: node for node in model.graph.all_nodes() for value in node.outputs}
    converted = transformed(model, lambda proto: onnx.version_converter.convert_version(proto, OPSET))
    for node in converted.graph.all_nodes():
        if origin := origins.get(node.outputs[0].name):
            node.name = node.name or origin.name
            node.metadata_props.update(origin.metadata_props)
    if opset_of(model) < 11:
        _keep_old_resizing(converted)
    return converted


def _keep_old_resizing(model: ir.Model) -> None:
    """Upsample and the first Resize sample from the corner, and round up when shrinking; later defaults differ."""
    for node in model.graph.all_nodes():
        if node.op_type == "Resize":
            node.attributes.add(ir.AttrString("coordinate_transformation_mode", "asymmetric"))
            scales = ir.convenience.get_const_tensor(operand(node, 2))
            shrinks = scales is not None and scales.numpy().min() < 1
            node.attributes.add(ir.AttrString("nearest_mode", "ceil" if shrinks else "floor"))


def _lowered(model: ir.Model, name: str) -> ir.Model:
    """Later opsets add types, attributes, and ops that ONNX defines by older ones."""
    version = opset_of(model)
    standard = {node.op_type for node in model.graph.all_nodes() if not node.domain}
    newer = [("", op_type) for op_type in sorted(standard) if not onnx.defs.has(op_type, OPSET)]
    lowered = transformed(
        model, lambda proto: onnx.inliner.inline_selected_functions(proto, newer, inline_schema_functions=True)
    )
    for node in lowered.graph.all_nodes():
        if node.domain:
            continue
        where = f"{name}: node {node.name!r} ({node.op_type})"
        if not onnx.defs.has(node.op_type, OPSET):
            raise InputError(f"{where} has no equivalent in opset {OPSET}. Export the model at opset {OPSET}.")
        current = onnx.defs.get_schema(node.op_type, version).attributes
        for key in sorted(node.attributes.keys() - onnx.defs.get_schema(node.op_type, OPSET).attributes.keys()):
            default = current[key].default_value
            if not default.name or node.attributes.pop(key).value != ir.serde.deserialize_attribute(default).value:
                raise InputError(f"{where} sets {key}, which opset {OPSET} lacks. Export the model at opset {OPSET}.")
    return lowered
