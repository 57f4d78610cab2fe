"""From the planned ONNX graph to a Circle program that computes the same numbers."""

from collections.abc import Sequence

import onnx_ir as ir

from targets.base.errors import UnsupportedError
from targets.base.graph import name_of, shape_of
from targets.onert.circle import elementwise, maps, movement, products, reductions
from targets.onert.circle.context import Context, Held, channels_last
from targets.onert.circle.program import Program, Tensor
from targets.plan import Plan

SPELLINGS = elementwise.SPELLINGS | maps.SPELLINGS | movement.SPELLINGS | products.SPELLINGS | reductions.SPELLINGS


def translate(model: ir.Model, plan: Plan, backend: str) -> Program:
    """Images come in as NHWC. Other inputs, and all outputs, have the shapes of the ONNX model."""
    context = Context(plan, backend)
    program = context.build.program
    program.channels_last = tuple(name_of(value) for value in model.graph.inputs if is_image(value))
    program.inputs = [_input(context, value) for value in model.graph.inputs]
    for node in model.graph:
        if node.outputs[0] not in context.values:  # else it was fused into the node before it
            _spell(context, node)
    program.outputs = _outputs(context, model.graph.outputs)
    return program


def is_image(value: ir.Value) -> bool:
    """Whether a 4-D input reaches a convolution or a pool with its axes as they are."""
    pending, seen = [value] if len(shape_of(value)) == 4 else [], set()
    while pending:
        for node in pending.pop().consumers():
            if node.op_type in maps.SPELLINGS:
                return True
            keeps_axes = node.op_type in (*elementwise.SPELLINGS, "Concat", "Gather", "Pad", "Slice")
            if keeps_axes and node not in seen and len(shape_of(node.outputs[0])) == 4:
                seen.add(node)
                pending.append(node.outputs[0])
    return False


def _input(context: Context, value: ir.Value) -> Tensor:
    assert value.dtype is not None
    name, shape = name_of(value), shape_of(value)
    order = channels_last(4) if name in context.build.program.channels_last else tuple(range(len(shape)))
    tensor = Tensor(name, tuple(shape[axis] for axis in order), value.dtype.numpy())
    context.build.node_name = name
    context.bind(value, Held(tensor, order))
    return tensor


def _spell(context: Context, node: ir.Node) -> None:
    if node.op_type not in SPELLINGS:
        raise UnsupportedError(f"{node.name}: the target lists {node.op_type}, but it cannot be written in Circle.")
    context.build.node_name = name_of(node)
    context.build.fallback = context.plan.nodes[name_of(node)].place == "cpu"
    results = SPELLINGS[node.op_type](context, node)
    for value, held in zip(context.fused_end(node).outputs, results if isinstance(results, list) else [results]):
        context.bind(value, held)


def _outputs(context: Context, values: Sequence[ir.Value]) -> list[Tensor]:
    """Each gets an operator to itself: onert overwrites an output that another operator reads."""
    build, outputs = context.build, []
    build.node_name, build.fallback = "output", False
    tensors = [build.convert(context.arrange(context.held(value)), None) for value in values]
    build.program.prune(tensors)
    read = {tensor for operator in build.program.operators for tensor in operator.inputs}
    for value, tensor in zip(values, tensors):
        if tensor in read or tensor in build.program.inputs or tensor.data is not None or tensors.count(tensor) > 1:
            tensor = build.move("RESHAPE", tensor, [build.ints(tensor.shape)], tensor.shape)
        tensor.name = name_of(value)
        outputs.append(tensor)
    return outputs
