"""Calling ONNX's C++ tools on a model without its weights, which would be copied and may be over 2 GB."""

from collections.abc import Callable

import onnx
import onnx_ir as ir

# Shapes, axes and the like stay: the tools read them.
_LARGEST_KEPT = 1024


def skeleton_of(model: ir.Model) -> tuple[onnx.ModelProto, dict[str, ir.TensorProtocol]]:
    """The model with its weights turned into inputs, and those weights."""
    bare = model.clone()
    weights = {}
    for name, value in list(bare.graph.initializers.items()):
        tensor = value.const_value
        assert tensor is not None
        if tensor.size > _LARGEST_KEPT:
            weights[name] = tensor
            del bare.graph.initializers[name]
            value.const_value, value.shape, value.dtype = None, ir.Shape(tensor.shape.numpy()), tensor.dtype
            bare.graph.inputs.append(value)
        elif isinstance(tensor, ir.ExternalTensor):
            value.const_value = ir.Tensor(tensor.numpy().copy(), tensor.dtype, name=name)
    return ir.to_proto(bare), weights


def transformed(model: ir.Model, tool: Callable[[onnx.ModelProto], onnx.ModelProto]) -> ir.Model:
    """A new model that shares the weights of `model`."""
    proto, weights = skeleton_of(model)
    result = ir.from_proto(tool(proto))
    for value in [value for value in result.graph.inputs if value.name in weights]:
        result.graph.inputs.remove(value)
        value.const_value = weights[value.name or ""]
        result.graph.register_initializer(value)
    return result
