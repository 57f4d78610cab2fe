"""Making a half- or double-precision graph compute in float32, the type that the reference is defined in."""

import numpy as np
import onnx_ir as ir

_OTHER_FLOATS = (ir.DataType.FLOAT16, ir.DataType.BFLOAT16, ir.DataType.DOUBLE)


def to_float32(model: ir.Model) -> bool:
    """Returns whether the graph needed it. Doubles in shape arithmetic alone do not count, and keep their digits."""
    layers = (node for node in model.graph.all_nodes() if node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul"))
    telling = (*model.graph.inputs, *model.graph.outputs, *(node.outputs[0] for node in layers))
    types = {value.dtype for value in telling if value.dtype in _OTHER_FLOATS}
    for graph in model.graphs():
        for value in (*graph.inputs, *graph.initializers.values(), *(out for node in graph for out in node.outputs)):
            if value.dtype in types:
                value.dtype = ir.DataType.FLOAT
                if value.const_value is not None:
                    value.const_value = _as_float32(value.const_value)
        for node in graph:
            for attr in list(node.attributes.values()):
                if attr.name in ("to", "dtype") and attr.value in types:
                    node.attributes.add(ir.AttrInt64(attr.name, ir.DataType.FLOAT))
                elif attr.type == ir.AttributeType.TENSOR and attr.value.dtype in types:
                    node.attributes.add(ir.AttrTensor(attr.name, _as_float32(attr.value)))
    return bool(types)


def _as_float32(tensor: ir.TensorProtocol) -> ir.Tensor:
    return ir.Tensor(tensor.numpy().astype(np.float32), name=tensor.name)
