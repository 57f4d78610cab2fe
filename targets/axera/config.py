"""The two configurations of `pulsar2 build`: for the float model, and for the Q/DQ model."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import onnx_ir as ir

from targets.base.graph import name_of, shape_of
from targets.measures import constant_operands
from targets.vendor import Handover

_LAYER_TYPES = {"uint8": "U8", "uint16": "U16", "fp32": "FP32"}
_INPUT_TYPES = {
    ir.DataType.FLOAT: "FP32",
    ir.DataType.FLOAT16: "FP16",
    ir.DataType.UINT8: "U8",
    ir.DataType.INT8: "S8",
    ir.DataType.UINT16: "U16",
    ir.DataType.INT16: "S16",
    ir.DataType.UINT32: "U32",
    ir.DataType.INT32: "S32",
}


def float_config(handover: Handover, archives: Mapping[str, str]) -> dict[str, Any]:
    """Pulsar2 has no field for scales: only the types of the layers carry over."""
    return _config(handover, archives, "ONNX", {"layer_configs": _layer_configs(handover)})


def qdq_config(handover: Handover, archives: Mapping[str, str]) -> dict[str, Any]:
    return _config(handover, archives, "QuantONNX", {})


def _config(handover: Handover, archives: Mapping[str, str], model_type: str, quant: dict[str, Any]) -> dict[str, Any]:
    # Left out, the format would be Image and the size 32. A mean or std would be built into the model.
    datasets = [
        {"tensor_name": name, "calibration_dataset": path, "calibration_format": "Numpy", "calibration_size": -1}
        for name, path in archives.items()
    ]
    inputs = handover.untuned.graph.inputs
    return {
        "model_type": model_type,
        "target_hardware": handover.target.chip["target_hardware"],
        "npu_mode": handover.target.chip["npu_mode"],
        "quant": {"input_configs": datasets, "calibration_method": "MinMax", **quant},
        "input_processors": [_as_it_is(value) for value in inputs if value.dtype in _INPUT_TYPES],
    }


def _as_it_is(value: ir.Value) -> dict[str, str]:
    """A processor that converts nothing: two equal layouts add no transposition, whatever the axes mean."""
    assert value.dtype is not None
    layouts = {"tensor_layout": "NCHW", "src_layout": "NCHW"} if len(shape_of(value)) == 4 else {}
    return {"tensor_name": name_of(value), **layouts, "src_dtype": _INPUT_TYPES[value.dtype]}


def _layer_configs(handover: Handover) -> list[dict[str, Any]]:
    """The commoner integer type for the whole model, and the other layers by name, which Pulsar2 ranks higher."""
    planned = {
        name_of(node): handover.plan.nodes[name_of(node)].type for node in handover.untuned.graph if _typed(node)
    }
    types = {name: _LAYER_TYPES[type_] for name, type_ in planned.items() if type_ != "plain"}
    counts = Counter(types.values())
    usual = "U16" if counts["U16"] > counts["U8"] else "U8"
    whole_model = {"start_tensor_names": ["DEFAULT"], "end_tensor_names": ["DEFAULT"], "data_type": usual}
    exceptions = [
        {"layer_names": [name for name in types if types[name] == type_], "data_type": type_}
        for type_ in sorted(counts.keys() - {usual})
    ]
    return exceptions if usual == "U8" else [whole_model, *exceptions]


def _typed(node: ir.Node) -> bool:
    """Pulsar2 itself picks the type of what only moves data, and of a product of two activations."""
    if node.op_type == "MatMul":
        return constant_operands(node) > 0
    return node.op_type not in ("Reshape", "Transpose")
