"""Ops that work along some axes: reductions, normalizations and Softmax."""

import math
from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from targets import measures
from targets.base.encoding import Encoding
from targets.base.graph import attribute, input_at, shape_of
from targets.base.types import code_range
from targets.onert.circle.builder import SAFE_RANK, Builder
from targets.onert.circle.context import Context, Held, Spelling
from targets.onert.circle.elementwise import widened
from targets.onert.circle.program import Tensor

_REDUCERS = {
    "GlobalAveragePool": "MEAN",
    "ReduceMax": "REDUCE_MAX",
    "ReduceMean": "MEAN",
    "ReduceProd": "REDUCE_PROD",
    "ReduceSum": "SUM",
}
_ALONG_ROWS = {"LogSoftmax": "LOG_SOFTMAX", "LpNormalization": "L2_NORMALIZATION", "Softmax": "SOFTMAX"}
# As the schema numbers the tensor types.
_INT32 = 2


def reduction(context: Context, node: ir.Node) -> Held:
    build, held = context.build, context.read(node)
    axes = range(2, len(held.order)) if node.op_type == "GlobalAveragePool" else measures.reduced_axes(node)
    x, positions = held.tensor, [held.position(axis) for axis in axes]
    if node.op_type == "ReduceL2":
        result = build.unary("SQRT", _reduce(build, "SUM", build.binary("MUL", x, x), positions))
    elif node.op_type == "ReduceMin":
        result = build.unary("NEG", _reduce(build, "REDUCE_MAX", build.unary("NEG", x), positions))
    else:
        result = _reduce(build, _REDUCERS[node.op_type], x, positions, context.result(node))
    return _without(context, node, result, held, axes)


def arg_extreme(context: Context, node: ir.Node) -> Held:
    build, held = context.build, context.read(node)
    position, shape = held.position(attribute(node, "axis")), held.tensor.shape
    kind, inputs = "ARG_MAX" if node.op_type == "ArgMax" else "ARG_MIN", [held.tensor, build.ints([position])]
    others = shape[:position] + shape[position + 1 :]
    result = build.op(kind, inputs, others, dtype=np.int32, outputType=_INT32)  # ACL has no int64
    kept = build.reshape(build.cast(result, np.int64), (*others[:position], 1, *others[position:]))
    return _without(context, node, kept, held, [held.order[position]])


def along_rows(context: Context, node: ir.Node) -> Held:
    build, held, encoding = context.build, context.read(node), context.result(node)
    order = held.ending_with(attribute(node, "axis"))
    x = context.arrange(held, order)
    rows = build.reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))
    if encoding and not _kernel_writes(node, encoding):
        rows, encoding = build.convert(rows, None), None
    options = {"beta": 1.0} if node.op_type == "Softmax" else {}
    return Held(build.reshape(build.unary(_ALONG_ROWS[node.op_type], rows, encoding, **options), x.shape), order)


def _kernel_writes(node: ir.Node, encoding: Encoding) -> bool:
    """SOFTMAX returns wrong values unless zero is the lowest code, as it is in any calibrated range."""
    return node.op_type != "Softmax" or int(encoding.zero_point) == code_range(encoding.type)[0]


def normalization(context: Context, node: ir.Node) -> Held:
    """LayerNormalization and InstanceNormalization, in float."""
    build, held = context.build, context.read(node)
    x, rank, by_instance = held.tensor, len(held.order), node.op_type == "InstanceNormalization"
    positions = [held.position(axis) for axis in range(2 if by_instance else attribute(node, "axis") % rank, rank)]
    centred = build.binary("SUB", x, _reduce(build, "MEAN", x, positions))
    variance = _reduce(build, "MEAN", build.binary("MUL", centred, centred), positions)
    spread = build.binary("ADD", variance, build.number(attribute(node, "epsilon"), x))
    result = build.binary("MUL", centred, build.unary("RSQRT", spread))
    for kind, index in (("MUL", 1), ("ADD", 2)):
        if input_at(node, index) is not None:
            parameter = context.read(node, index)
            if by_instance:
                parameter = Held.in_order(build.reshape(parameter.tensor, parameter.tensor.shape + (1,) * (rank - 2)))
            result = build.binary(kind, result, context.arrange(widened(context, parameter, rank), held.order))
    return Held(result, held.order)


def _reduce(build: Builder, kind: str, x: Tensor, positions: Sequence[int], encoding: Encoding | None = None) -> Tensor:
    """The reduced axes stay, with size 1."""
    shape = tuple(1 if position in positions else size for position, size in enumerate(x.shape))
    count = math.prod(x.shape[position] for position in positions)
    if count == 1:
        return x
    if len(shape) > SAFE_RANK:
        kept = [position for position in range(len(shape)) if position not in positions]
        rows = build.reshape(build.transpose(x, [*kept, *sorted(positions)]), (math.prod(shape), count))
        return build.reshape(_reduce(build, kind, rows, [1], encoding), shape)
    return build.op(kind, [x, build.ints(sorted(positions))], shape, encoding, keepDims=True)


def _without(context: Context, node: ir.Node, result: Tensor, held: Held, axes: Sequence[int]) -> Held:
    """Drop the reduced axes, unless the node keeps them."""
    shape = shape_of(node.outputs[0])
    if len(shape) == len(held.order):
        return Held(result, held.order)
    kept = [axis for axis in range(len(held.order)) if axis not in axes]
    order = tuple(kept.index(axis) for axis in held.order if axis in kept)
    return Held(context.build.reshape(result, [shape[axis] for axis in order]), order)


SPELLINGS: dict[str, Spelling] = {
    **dict.fromkeys((*_REDUCERS, "ReduceL2", "ReduceMin"), reduction),
    **dict.fromkeys(_ALONG_ROWS, along_rows),
    "ArgMax": arg_extreme,
    "ArgMin": arg_extreme,
    "InstanceNormalization": normalization,
    "LayerNormalization": normalization,
}
