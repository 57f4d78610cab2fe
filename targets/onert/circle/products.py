"""Gemm and MatMul."""

import math

import numpy as np
import onnx_ir as ir

from targets.base.graph import attribute, input_at, name_of, operand, shape_of, weight_axis
from targets.onert.circle.builder import NONE
from targets.onert.circle.context import Context, Held, Spelling
from targets.onert.circle.maps import VALID, bias_for
from targets.onert.circle.program import Tensor
from targets.onert.measures import stored_weights


def product(context: Context, node: ir.Node) -> Held:
    return _layer(context, node) if stored_weights(node) else _general_product(context, node)


def _layer(context: Context, node: ir.Node) -> Held:
    build, held = context.build, _operand(context, node, 0)
    order = held.ending_with(-1)
    weights = context.arrange(context.read(node, 1), (0, 1) if weight_axis(node) == 0 else (1, 0))
    x = context.arrange(held, order)
    if (unflattened := _unflattened(context, node)) is not None:
        x, weights = build.reshape(unflattened.tensor, x.shape), _reorder_columns(context, weights, unflattened)
    bias, rows, (outputs, width) = bias_for(context, node, x, weights), math.prod(x.shape[:-1]), weights.shape
    encoding, activation = context.result(node), context.activation(node)
    # FULLY_CONNECTED has no int8 kernel, and returns wrong values for per-channel weights.
    if weights.encoding and (weights.encoding.type == "int8" or weights.encoding.axis is not None):
        inputs = [build.reshape(x, (1, 1, rows, width)), build.reshape(weights, (outputs, 1, 1, width)), bias]
        result = build.op(
            "CONV_2D",
            inputs,
            (1, 1, rows, outputs),
            encoding,
            padding=VALID,
            strideH=1,
            strideW=1,
            fusedActivationFunction=activation,
        )
    else:
        inputs = [build.reshape(x, (rows, width)), weights, bias]
        result = build.op("FULLY_CONNECTED", inputs, (rows, outputs), encoding, fusedActivationFunction=activation)
    return Held(build.reshape(result, (*x.shape[:-1], outputs)), order)


def _unflattened(context: Context, node: ir.Node) -> Held | None:
    """The feature map that a layer reads through a Reshape. Reordered weights can take it with no transposition."""
    value = operand(node)
    reshape = value.producer()
    if reshape is None or reshape.op_type != "Reshape" or attribute(node, "transA") or len(shape_of(value)) != 2:
        return None
    source = context.held(operand(reshape))
    keeps_rows = source.order[:1] == (0,) and source.tensor.shape[0] == shape_of(value)[0]
    same_codes = source.tensor.encoding == context.encoding_of(value) and (name_of(node), 0) not in context.plan.ports
    if not keeps_rows or not same_codes:
        return None
    return Held(context.build.convert(source.tensor, None), source.order) if context.in_float(node) else source


def _reorder_columns(context: Context, weights: Tensor, source: Held) -> Tensor:
    sizes = [source.tensor.shape[source.position(axis)] for axis in range(1, len(source.order))]
    filters = context.build.reshape(weights, (weights.shape[0], *sizes))
    return context.build.reshape(context.build.transpose(filters, source.order), weights.shape)


def _operand(context: Context, node: ir.Node, index: int) -> Held:
    held = context.read(node, index)
    transposed = attribute(node, "transB" if index else "transA")
    return Held(held.tensor, tuple(1 - axis for axis in held.order)) if transposed else held


def _general_product(context: Context, node: ir.Node) -> Held:
    """In float. A vector is a matrix of one row on the left, and of one column on the right."""
    build, right_held = context.build, _operand(context, node, 1)
    left, rank = context.arrange(_operand(context, node, 0)), len(right_held.order)
    swapped = rank > 1 and right_held.order[-1] == rank - 2
    right = context.arrange(right_held, (*range(rank - 2), rank - 1, rank - 2) if swapped else None)
    if len(left.shape) == 1:
        left = build.reshape(left, (1, *left.shape))
    if rank == 1:
        right = build.reshape(right, (*right.shape, 1))
    if left.data is not None:  # onert refuses a constant on the left, but not a copy of one
        left = build.requantize(left, None)
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    shape = (*batch, left.shape[-2], right.shape[-2 if swapped else -1])
    result = build.reshape(
        build.op("BATCH_MATMUL", [left, right], shape, adjointRhs=swapped), shape_of(node.outputs[0])
    )
    if input_at(node, 2) is not None:
        result = build.binary("ADD", result, context.arrange(context.read(node, 2)))
    activation = context.activation(node)
    return Held.in_order(result if activation == NONE else build.requantize(result, None, activation))


SPELLINGS: dict[str, Spelling] = {"Gemm": product, "MatMul": product}
