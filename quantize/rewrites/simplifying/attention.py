"""Rules for what exporters make of attention."""

import itertools
import math

import numpy as np
import onnx_ir as ir

from quantize.rewrites.layout import Layout, shortest
from quantize.rewrites.match import made_by, made_only_for, operands, per_channel, scalar, with_constant
from quantize.rewrites.simplifying.layouts import layout_chain, unshared
from quantize.rewrites.trained import derived
from targets import measures
from targets.base.encoding import Array
from targets.base.graph import attribute, constant, input_at, operand, shape_of, size_of, weight_axis
from targets.base.rewrite import Edit, Replacement, has_fixed_shapes, rule

_MOST_PARTS = 6
_FARTHEST_MASK = 12
_COPYING_OPS = ("Cast", "Expand", "Gather", "Identity", "Reshape", "Slice", "Tile", "Transpose", "Trilu")

Cut = tuple[int, int, int]  # axis, start, stop


@rule("Gather", "Slice", "Split")
def split_fused_layer(node: ir.Node, edit: Edit) -> Replacement:
    """A layer whose result is only cut into parts, as a fused qkv is, becomes one layer for each part."""
    whole, cuts = operand(node), _cuts(node)
    if not cuts or whole.is_graph_output() or not _is_only_cut_apart(whole):
        return None
    chain = unshared(layout_chain(whole))
    source = operand(chain[0]) if chain else whole
    if (chain and made_only_for(source) is None) or (layer := _dense_layer(source)) is None:
        return None
    layout = Layout.of(chain, size_of(source))
    grouped = None if layout is None else layout.grouped(shape_of(whole))
    if grouped is None or len(grouped[1][cuts[0][0]]) != 1:
        return None
    layout, (axis,) = grouped[0], grouped[1][cuts[0][0]]
    block = (layout.sizes[axis], math.prod(layout.sizes[axis + 1 :]))
    if shape_of(source)[-1] % math.prod(block):
        return None
    columns = np.arange(shape_of(source)[-1]).reshape(-1, *block)
    edit.absorb(*(each for each in layer if each is not None), *chain)
    parts = []
    for (_, start, stop), output in zip(cuts, node.outputs):
        part = _columns(edit, *layer, columns[:, start:stop].reshape(-1))
        part.meta.update(source.meta)
        narrower = Layout((*layout.sizes[:axis], stop - start, *layout.sizes[axis + 1 :]), layout.perm)
        parts.append(shortest(narrower, shape_of(part), shape_of(output)).build(edit, part, shape_of(output)))
    return parts


def _cuts(node: ir.Node) -> list[Cut]:
    """The stretch of one axis that each output of a node holds. Empty if the node does anything else."""
    if node.op_type not in ("Gather", "Slice", "Split") or not (
        has_fixed_shapes(node) and measures.constant_parameters(node)
    ):
        return []
    shape = shape_of(node.inputs[0])
    if node.op_type == "Slice":
        start, axis, step = (input_at(node, index) for index in (1, 3, 4))
        if size_of(start) != 1 or (step is not None and scalar(step) != 1):
            return []
        position = int(scalar(axis) or 0) % len(shape)
        first = slice(int(scalar(start) or 0), None).indices(shape[position])[0]
        return [(position, first, first + shape_of(node.outputs[0])[position])]
    position = attribute(node, "axis") % len(shape)
    if node.op_type == "Gather":
        index = scalar(node.inputs[1])
        return [] if index is None else [(position, int(index) % shape[position], int(index) % shape[position] + 1)]
    ends = itertools.accumulate((shape_of(value)[position] for value in node.outputs), initial=0)
    return [(position, start, stop) for start, stop in itertools.pairwise(ends)]


def _is_only_cut_apart(value: ir.Value) -> bool:
    """So that no column would be computed twice."""
    uses = value.uses()
    if len(uses) > _MOST_PARTS or any(index or reader.graph is not value.graph for reader, index in uses):
        return False
    by_reader = [_cuts(reader) for reader, _ in uses]
    cuts = sorted(itertools.chain(*by_reader))
    apart = all(a[0] == b[0] and a[2] <= b[1] for a, b in itertools.pairwise(cuts))
    return all(by_reader) and len(cuts) <= _MOST_PARTS and apart


def _dense_layer(value: ir.Value) -> tuple[ir.Node, ir.Node | None] | None:
    """The Gemm or MatMul with constant weights that computes a value, and the Add of its bias if that is apart."""
    add, layer = made_by(value, "Add"), made_by(value, "Gemm", "MatMul")
    if add is not None and (found := with_constant(add)) is not None and shape_of(found[0]) == shape_of(value):
        layer = made_only_for(found[0], "MatMul") if per_channel(found[1], shape_of(value), -1) is not None else None
    if layer is None or weight_axis(layer) is None or not measures.constant_parameters(layer):
        return None
    return (layer, add) if all(shape_of(bias) == shape_of(value)[-1:] for bias in operands(layer)[2:]) else None


def _columns(edit: Edit, layer: ir.Node, add: ir.Node | None, columns: Array) -> ir.Value:
    weight = derived(edit, operand(layer, 1), lambda data: np.take(data, columns, weight_axis(layer)))
    bias = constant(input_at(layer, 2))
    result = edit.like(layer, operand(layer), weight, None if bias is None else edit.const(bias[columns]))
    if add is None or (found := with_constant(add)) is None:
        return result
    return edit.op("Add", result, edit.const(np.broadcast_to(found[1].reshape(-1), shape_of(found[0])[-1:])[columns]))


@rule("Where")
def drop_nan_guard(node: ir.Node, edit: Edit) -> Replacement:
    """Where(IsNaN(p), 0, p) after a Softmax. With finite inputs, only a row that is all -inf makes a NaN."""
    test, softmax = made_by(node.inputs[0], "IsNaN"), made_by(node.inputs[2], "Softmax")
    if test is None or softmax is None or test.inputs[0] is not node.inputs[2]:
        return None
    if shape_of(node.inputs[2]) != shape_of(node.outputs[0]) or not _rows_stay_finite(softmax):
        return None
    return node.inputs[2]


def _rows_stay_finite(softmax: ir.Node) -> bool:
    logits, reach = operand(softmax), 0.0
    add = made_by(logits, "Add")
    if add is not None and (found := with_constant(add)) is not None and measures.on_last_axis(softmax):
        logits, reach = found[0], float(np.abs(np.atleast_1d(found[1]).max(-1)).max())
    return reach + _mask_reach(logits, _FARTHEST_MASK) <= float(np.finfo(np.float32).max)


def _mask_reach(value: ir.Value, depth: int) -> float:
    """How far masks can push a value from zero. Inputs and the results of layers count as small."""
    if (data := constant(value)) is not None:
        return float(np.abs(np.nan_to_num(data.astype(np.float64), nan=np.inf, posinf=np.inf)).max(initial=0.0))
    node = value.producer()
    if (
        node is None
        or value.dtype != ir.DataType.FLOAT
        or node.op_type in ("Conv", "Gemm", "MatMul", "Sigmoid", "Tanh")
    ):
        return 0.0
    if not depth:
        return math.inf
    if node.op_type in _COPYING_OPS:
        return _mask_reach(operand(node), depth - 1)
    if node.op_type == "Div" and (divisor := scalar(node.inputs[1])):
        return _mask_reach(operand(node), depth - 1) / abs(divisor)
    if node.op_type not in ("Add", "Concat", "Mul", "Sub", "Where"):
        return math.inf
    reaches = [_mask_reach(each, depth - 1) for each in operands(node)]
    if node.op_type == "Mul":
        return math.prod(max(each, 1.0) for each in reaches)
    return sum(reaches) if node.op_type in ("Add", "Sub") else max(reaches)


RULES = (split_fused_layer, drop_nan_guard)
