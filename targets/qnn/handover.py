"""What Qualcomm's tools take: the Q/DQ model, and a float model with its encodings beside it."""

import json
from pathlib import Path

import onnx_ir as ir

from targets.base.encoding import Encoding
from targets.base.graph import activations, array_of, is_constant, name_of, operand, set_constant
from targets.base.rewrite import remove_unused
from targets.base.runtime import save_model
from targets.plan import Plan
from targets.qnn import barriers, encodings_json, layers
from targets.vendor import Handover, Written

MODEL = "model.onnx"
FLOAT_MODEL = "model.float.onnx"
# The plain name goes to the oldest version, which the most SDKs read.
ENCODINGS = {"0.6.1": "encodings.json", "1.0.0": "encodings-1.0.0.json", "2.0.0": "encodings-2.0.0.json"}
_FLOAT_BITWIDTHS = {"fp16": "16", "bf16": "bf16"}


def write(handover: Handover, folder: Path) -> Written:
    model, float_model = handover.quantized.clone(), _float_model(handover)
    _remove_casts(model.graph, handover.plan)
    unguarded = len(model.graph)
    if handover.target.chip["backend"] == "HTP":
        layers.respell(handover, model.graph, float_model.graph)
        barriers.insert(model.graph, has_fp16=float_type(handover) == "fp16")
    save_model(model, folder / MODEL)
    save_model(float_model, folder / FLOAT_MODEL)
    stored = handover.tuned.graph.initializers
    parameters = {name: encoding for name, encoding in handover.plan.tensors.items() if name in stored}
    computed = _activation_encodings(handover)
    for version, name in ENCODINGS.items():
        text = json.dumps(encodings_json.document(version, computed, parameters), separators=(",", ":"))
        (folder / name).write_text(text + "\n", encoding="utf-8")
    return _instructions(handover, has_barriers=len(model.graph) > unguarded)


def float_type(handover: Handover) -> str | None:
    """The 16-bit float type in which the backend is to run the model's float nodes, if it runs any."""
    used = {placement.type for placement in handover.plan.nodes.values() if placement.place == "npu"}
    return next((type_ for type_ in ("bf16", "fp16") if type_ in used), None)


def _remove_casts(graph: ir.Graph, plan: Plan) -> None:
    """The backends take fp32 tensors and round them themselves; the Casts that simulate this would cost time."""
    for node in list(graph):
        if node.op_type != "Cast" or name_of(node) in plan.nodes or node.outputs[0].dtype != ir.DataType.FLOAT:
            continue
        narrow, result = operand(node), node.outputs[0]
        if is_constant(narrow):
            set_constant(narrow, array_of(narrow).astype("float32"))
            narrow.dtype = ir.DataType.FLOAT
        rounding = narrow.producer()
        source = narrow if rounding is None else operand(rounding)
        if result.is_graph_output():
            _hand_name_over(result, source, node)
        else:
            result.replace_all_uses_with(source)
        remove_unused([node, *filter(None, [rounding])])


def _hand_name_over(output: ir.Value, source: ir.Value, cast: ir.Node) -> None:
    """Make `source` the graph output that `cast` now produces."""
    if source.producer() is None or source.is_graph_output():
        cast.op_type = "Identity"
        cast.attributes.clear()
        cast.replace_input_with(0, source)
    else:
        output.replace_all_uses_with(source, replace_graph_outputs=True)
        source.name, output.name = output.name, source.name


def _float_model(handover: Handover) -> ir.Model:
    """Its constants lie on their grids, so the converter finds the validated codes however it rounds."""
    model = handover.tuned.clone()
    for name, value in model.graph.initializers.items():
        if encoding := handover.plan.tensors.get(name):
            value.const_value = _rounded_when_read(value, encoding)
    return model


def _rounded_when_read(value: ir.Value, encoding: Encoding) -> ir.LazyTensor:
    """So that a large model's weights are never all in memory a second time."""
    name, data = value.name, array_of(value)
    shape = ir.Shape(data.shape)
    return ir.LazyTensor(lambda: ir.Tensor(encoding.round_trip(data), name=name), ir.DataType.FLOAT, shape, name=name)


def _activation_encodings(handover: Handover) -> dict[str, Encoding]:
    """A tensor inside a fusion takes the encoding of the fusion's result, which does the same clamping."""
    values = activations(handover.tuned.graph)
    return {name_of(value): handover.plan.rounded_as(value) or Encoding("fp32") for value in values}


def _instructions(handover: Handover, *, has_barriers: bool) -> Written:
    narrow = float_type(handover)
    options = f" --float_bitwidth {_FLOAT_BITWIDTHS[narrow]}" if narrow else ""
    direct = f"qairt-converter --input_network {MODEL}{options} --output_path model.dlc"
    overrides = f"--input_network {FLOAT_MODEL} --quantization_overrides {ENCODINGS['0.6.1']}"
    if handover.target.chip["backend"] == "LPAI":
        by_encodings = f"qnn-onnx-converter --target_backend LPAI {overrides} --float_fallback"
    else:
        by_encodings = f"qairt-converter {overrides}{options} --output_path model.dlc"

    notes = []
    if narrow == "bf16":
        notes.append(f"{MODEL} is stored in fp32. In ONNX Runtime, set the QNN option htp_bf16_enable=1.")
    if on_cpu := sum(placement.place == "cpu" for placement in handover.plan.nodes.values()):
        notes.append(
            f"{on_cpu} node(s) stay on the CPU. ONNX Runtime's QNN provider splits {MODEL} around them; a DLC runs on "
            "one backend, so for that route cut them off with --outputs."
        )
    if all(encoding.is_float for encoding in handover.plan.tensors.values()):
        return Written(direct, tuple(notes))
    if has_barriers:
        notes.append(f"{MODEL} has nodes that steer round faults of the HTP compiler, and {FLOAT_MODEL} lacks them.")
        return Written(direct, tuple(notes))
    if conversions := len(handover.plan.ports):
        notes.append(
            f"An encodings file cannot name the {conversions} conversion(s) between types in {MODEL}: it gives each "
            f"tensor its producer's encoding, and the converter chooses the reader's. That route is: {by_encodings}"
        )
        return Written(direct, tuple(notes))
    return Written(by_encodings, (*notes, f"{MODEL} holds the same encodings as Q/DQ nodes: {direct}"))
