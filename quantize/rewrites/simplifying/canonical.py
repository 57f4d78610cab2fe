"""One spelling for operations that ONNX lets exporters write in several ways."""

import functools

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import operands, rank_of, scalar
from quantize.rewrites.trained import derived, reshaped
from targets import measures
from targets.base.graph import attribute, constant, input_at, is_constant, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, is_static, rule


@rule("Flatten", "Reshape", "Squeeze", "Unsqueeze")
def plain_reshape(node: ir.Node, edit: Edit) -> Replacement:
    """A Reshape to a constant shape with every size written out."""
    shape = shape_of(node.outputs[0])
    given = constant(node.inputs[1]) if node.op_type == "Reshape" else None
    if given is not None and tuple(given) == shape and not attribute(node, "allowzero"):
        return None
    return edit.reshape(operand(node), shape)


@rule("Max", "Mean", "Min", "Sum", any_shape=True)
def variadic_as_binary(node: ir.Node, edit: Edit) -> Replacement:
    extreme, dtype = node.op_type in ("Max", "Min"), operand(node).dtype
    if dtype is None or (extreme and len(node.inputs) == 2):
        return None
    total = functools.reduce(functools.partial(edit.op, node.op_type if extreme else "Add"), operands(node))
    return edit.op("Mul", total, edit.const(1 / len(node.inputs), dtype.numpy())) if node.op_type == "Mean" else total


@rule("CastLike", any_shape=True)
def cast_like_as_cast(node: ir.Node, edit: Edit) -> Replacement:
    dtype = operand(node, 1).dtype
    return None if dtype is None else edit.op("Cast", operand(node), to=int(dtype), **node.attributes)


@rule("Gemm")
def plain_gemm(node: ir.Node, edit: Edit) -> Replacement:
    """alpha = beta = 1, transA = 0 and transB = 1, with a constant bias as one vector."""
    a, b, c = operand(node), operand(node, 1), input_at(node, 2)
    alpha, beta, columns = attribute(node, "alpha"), attribute(node, "beta"), shape_of(node.outputs[0])[1]
    plain_bias = c is None or (beta == 1 and shape_of(c) == (columns,))
    if not is_float(a) or (plain_bias and (alpha, attribute(node, "transA"), attribute(node, "transB")) == (1, 0, 1)):
        return None
    if attribute(node, "transA"):
        a = edit.transpose(a, (1, 0))
    if not attribute(node, "transB"):
        b = derived(edit, b, np.transpose) if is_constant(b) else edit.transpose(b, (1, 0))
    if plain_bias and alpha == 1:
        return edit.op("Gemm", a, b, c, transB=1)
    # The folding rules put these back into the weight and the bias where they can.
    product = edit.op("Mul", edit.op("Gemm", a, b, transB=1), edit.const(alpha))
    return product if c is None or beta == 0 else edit.op("Add", product, edit.op("Mul", c, edit.const(beta)))


@rule("MatMul")
def lone_matrix_as_weights(node: ir.Node, edit: Edit) -> Replacement:
    """A constant stack of one matrix is a layer's weights, and can have a scale per channel."""
    x, weight = operand(node), operand(node, 1)
    if not (is_float(x) and is_constant(weight)) or set(shape_of(weight)[:-2]) != {1}:
        return None
    matrix = reshaped(edit, weight, shape_of(weight)[-2:])
    return edit.reshape(edit.op("MatMul", x, matrix), shape_of(node.outputs[0]))


@rule("MatMul")
def matrix_product_as_gemm(node: ir.Node, edit: Edit) -> Replacement:
    """A layer on a matrix is a Gemm, which can hold its bias."""
    x, weight = operand(node), operand(node, 1)
    if not (is_float(x) and is_constant(weight) and rank_of(x) == rank_of(weight) == 2):
        return None
    return edit.op("Gemm", x, derived(edit, weight, np.transpose), transB=1)


@rule("SequenceAt", any_shape=True)
def sequence_item(node: ir.Node, edit: Edit) -> Replacement:
    """What `unbind`, `chunk` and lists of tensors become in some exports."""
    source, position = operand(node).producer(), scalar(node.inputs[1])
    if source is None or position is None:
        return None
    if source.op_type == "SequenceConstruct":
        return source.inputs[int(position)]
    if (
        source.op_type != "SplitToSequence"
        or not is_static(operand(source))
        or not measures.constant_parameters(source)
    ):
        return None
    shape, split = shape_of(source.inputs[0]), constant(input_at(source, 1))
    axis = attribute(source, "axis") % len(shape)
    if split is not None and split.ndim:
        ends = np.cumsum([0, *split]).tolist()
    else:
        ends = [*range(0, shape[axis], 1 if split is None else int(split)), shape[axis]]
    index = int(position) % (len(ends) - 1)
    item = edit.slice(operand(source), axis, ends[index], ends[index + 1])
    return (
        edit.reshape(item, shape[:axis] + shape[axis + 1 :])
        if split is None and not attribute(source, "keepdims")
        else item
    )


@rule("ReduceMean")
def mean_as_global_pool(node: ir.Node, edit: Edit) -> Replacement:
    x = operand(node)
    if not is_float(x) or rank_of(x) != 4 or not measures.constant_parameters(node):
        return None
    if measures.reduced_axes(node) != (2, 3):
        return None
    return edit.reshape(edit.op("GlobalAveragePool", x), shape_of(node.outputs[0]))


@rule("Pad")
def plain_pad(node: ir.Node, edit: Edit) -> Replacement:
    """Pads for every axis, with no `axes` input."""
    pads, axes = constant(node.inputs[1]), constant(input_at(node, 3))
    if pads is None or axes is None:
        return None
    full = np.zeros((2, rank_of(node.inputs[0])), np.int64)
    full[:, axes] = pads.reshape(2, -1)
    return edit.like(node, operand(node), edit.ints(full.reshape(-1)), input_at(node, 2))


RULES = (
    plain_reshape,
    variadic_as_binary,
    cast_like_as_cast,
    plain_gemm,
    lone_matrix_as_weights,
    matrix_product_as_gemm,
    sequence_item,
    plain_pad,
)
