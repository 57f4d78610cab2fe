"""Where the graphs that the HTP compiler was given differ from the plan. It reports none of this as an error."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import onnx_ir as ir

from targets.base.graph import array_of, input_at, name_of
from targets.base.types import is_fixed_point
from targets.plan import Placement, Plan
from targets.vendor import Handover

Dump = dict[str, Any]

# Qnn_DataType_t: the high byte is the family, and the low byte spells the width.
_FLOAT_FAMILY = 0x2
_FIXED_POINT = {0x308: "int8", 0x316: "int16", 0x332: "int32", 0x408: "uint8", 0x416: "uint16"}
# Qnn_TensorType_t
_GRAPH_INPUT, _GRAPH_OUTPUT, _STATIC = 0, 1, 4
_PER_TENSOR = 0


class _Grid(NamedTuple):
    type: str
    scale: float
    zero_point: int

    def matches(self, other: "_Grid") -> bool:
        same_scale = math.isclose(self.scale, other.scale, rel_tol=1e-5)
        return same_scale and (self.type, self.zero_point) == (other.type, other.zero_point)

    def __str__(self) -> str:
        return f"{self.type} with scale {self.scale:.6g} and zero point {self.zero_point}"


# Some ops move booleans in this form, which loses nothing.
_BOOLEANS = _Grid("uint8", 1.0, 0)


def read_dumps(folder: Path) -> list[Dump]:
    files = (json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json")))
    return [file["graph"] for file in files if "graph" in file]


def find(handover: Handover, context: ir.Model, dumps: list[Dump]) -> list[str]:
    """`context` is what ONNX Runtime made of the model: a node per HTP graph, and the nodes left on the CPU."""
    validated = _validated_grids(handover.quantized)
    found = [*_left_on_cpu(handover.plan, context)]
    for dump in dumps:
        found += [*_float_nodes(handover.plan, dump), *_changed_encodings(validated, dump)]
    return list(dict.fromkeys(found))


def _planned(plan: Plan, name: str) -> Placement | None:
    """ONNX Runtime names a node that it derives by adding to the original's name."""
    return next((plan.nodes[name[:end]] for end in range(len(name), 0, -1) if name[:end] in plan.nodes), None)


def _left_on_cpu(plan: Plan, context: ir.Model) -> Iterator[str]:
    any_planned = any(placement.place == "cpu" for placement in plan.nodes.values())
    left = [node for node in context.graph if node.op_type != "EPContext"]
    computing = [node for node in left if node.op_type not in ("QuantizeLinear", "DequantizeLinear")]
    for node in computing if computing or any_planned else left:
        placement = _planned(plan, node.name or "")
        if placement.place == "npu" if placement else not any_planned:
            yield f"{node.name}: the compiler left this {node.op_type} on the CPU"


def _tensors(dump: Dump, node: Dump) -> list[Dump]:
    return [dump["tensors"][each] for each in (*node["input_names"], *node["output_names"]) if each]


def is_float(dump: Dump, node: Dump) -> bool:
    return any(tensor["data_type"] >> 8 == _FLOAT_FAMILY for tensor in _tensors(dump, node))


def _float_nodes(plan: Plan, dump: Dump) -> Iterator[str]:
    any_planned = any(map(_is_float_node, plan.nodes.values()))
    for name, node in dump["nodes"].items():
        if not is_float(dump, node):
            continue
        if node["type"] in ("Quantize", "Dequantize"):
            departs = not any_planned and not {_GRAPH_INPUT, _GRAPH_OUTPUT} & {t["type"] for t in _tensors(dump, node)}
        else:
            placement = _planned(plan, name)
            departs = not _is_float_node(placement) if placement else not any_planned
        if departs:
            yield f"{name}: this {node['type']} runs in float"


def _is_float_node(placement: Placement) -> bool:
    return placement.place == "cpu" or not (is_fixed_point(placement.type) or placement.type == "plain")


def _validated_grids(model: ir.Model) -> dict[str, _Grid]:
    """By the name of the tensor of codes, which is the name that QNN keeps."""
    grids = {}
    for node in model.graph:
        if node.op_type == "DequantizeLinear" and (scale := array_of(node.inputs[1])).size == 1:
            codes, zero_point = node.inputs[0], input_at(node, 2)
            assert codes is not None and codes.dtype is not None
            offset = 0 if zero_point is None else int(array_of(zero_point).item())
            grids[name_of(codes)] = _Grid(codes.dtype.name.lower(), scale.item(), offset)
    return grids


def _changed_encodings(validated: dict[str, _Grid], dump: Dump) -> Iterator[str]:
    """Per-channel scales cannot be compared: the dump garbles them."""
    known = {*validated.values(), _BOOLEANS}
    for name, tensor in dump["tensors"].items():
        parameters = tensor["quant_params"]
        if tensor["data_type"] not in _FIXED_POINT or parameters["encoding"] != _PER_TENSOR:
            continue
        pair = parameters["scale_offset"]
        built = _Grid(_FIXED_POINT[tensor["data_type"]], pair["scale"], -pair["offset"])
        if name in validated:
            if not built.matches(validated[name]):
                yield f"{name}: built as {built}, validated as {validated[name]}"
        elif tensor["type"] != _STATIC and built not in known and not any(map(built.matches, known)):
            yield f"{name}: the compiler made up this encoding, {built}"
