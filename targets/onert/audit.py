"""Reads a Circle file back and holds its layers against the plan. onert itself checks none of this."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from circle_schema import circle

from targets.base.encoding import Array
from targets.base.graph import name_of, weight_axis
from targets.base.types import is_fixed_point
from targets.vendor import Handover

_CODES = circle.BuiltinOperator.BuiltinOperator
_LAYERS = (_CODES.CONV_2D, _CODES.DEPTHWISE_CONV_2D, _CODES.FULLY_CONNECTED)


def departures(file: bytes, handover: Handover) -> Iterator[str]:
    layers, plan = _layer_scales(file), handover.plan
    for node in handover.tuned.graph:
        name = name_of(node)
        if weight_axis(node) is None or not is_fixed_point(plan.nodes[name].type):
            continue
        planned = plan.read_as(node, 0)
        if planned is None or name not in layers:
            yield f"{name} is not a {plan.nodes[name].type} layer in the Circle file"
        elif any(data[0] != planned.scale for data, _, _ in layers[name]):
            yield f"{name} reads its input at another scale than the planned {float(planned.scale):.6g}"
        elif not all(np.allclose(bias, data * weights, rtol=1e-5, atol=0) for data, weights, bias in layers[name]):
            yield f"{name}: onert takes the bias at input scale times weight scale, but it is stored at another"


def _layer_scales(file: bytes) -> dict[str, list[list[Array]]]:
    """By ONNX node, the scales of the data, weights and bias of each quantized layer that spells it."""
    model = circle.Model.Model.GetRootAs(file)
    graph, layers = model.Subgraphs(0), defaultdict(list)
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        if model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode() in _LAYERS:
            parameters: list[Any] = [graph.Tensors(int(index)).Quantization() for index in operator.InputsAsNumpy()]
            if all(parameters):
                node = graph.Tensors(operator.Outputs(0)).Name().decode().rpartition("/")[0]
                layers[node].append([each.ScaleAsNumpy() for each in parameters])
    return layers
