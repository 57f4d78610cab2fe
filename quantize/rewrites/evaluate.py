"""Running one node on constants, in ONNX Runtime, so that the result is the one that the model would compute."""

import onnx_ir as ir

from quantize.rewrites.match import operands
from targets.base.encoding import Array
from targets.base.graph import IR_VERSION, OPSET
from targets.base.runtime import Session


def evaluate(node: ir.Node, *data: Array | None) -> list[Array]:
    """The outputs of a node with these arrays as its inputs."""
    inputs = [
        None if each is None else ir.val(f"in{index}", const_value=ir.Tensor(each, name=f"in{index}"))
        for index, each in enumerate(data)
    ]
    outputs = [ir.Value(name=f"out{index}") for index in range(len(node.outputs))]
    copy = ir.node(node.op_type, inputs, node.attributes, outputs=outputs)
    graph = ir.Graph([], outputs, nodes=[copy], initializers=operands(copy), opset_imports={"": OPSET}, name="node")
    return list(Session(ir.Model(graph, ir_version=IR_VERSION)).run({}).values())
