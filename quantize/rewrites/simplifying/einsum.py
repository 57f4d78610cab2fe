"""Einsum, which no NPU has, as Transposes around a MatMul."""

import math
from collections import Counter
from collections.abc import Sequence

import onnx_ir as ir

from quantize.rewrites.match import operands, rank_of
from targets.base.graph import attribute, is_constant, is_float, shape_of
from targets.base.rewrite import Edit, Replacement, rule

# A tensor with one label for each axis. The axes of an ellipsis are labelled with digits, counted from its end.
Term = tuple[ir.Value, str]


@rule("Einsum")
def einsum_as_matmul(node: ir.Node, edit: Edit) -> Replacement:
    """Operands are multiplied in turn. Diagonals and axes that broadcast are left alone."""
    if not is_float(node.outputs[0]):
        return None
    terms, result = _parse(attribute(node, "equation"), operands(node))
    sizes = {pair for value, labels in terms for pair in zip(labels, shape_of(value))}
    if len(sizes) > len(dict(sizes)) or any(len(set(labels)) < len(labels) for _, labels in terms):
        return None
    term = terms.pop(0)
    while terms:
        other = terms.pop(0)
        term = _product(edit, term, other, result + "".join(labels for _, labels in terms), dict(sizes))
    return _arranged(edit, _summed(edit, term, result), result)


def _parse(equation: str, values: Sequence[ir.Value]) -> tuple[list[Term], str]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = [
        (value, labels.replace("...", _ellipsis(rank_of(value) - len(labels) + len("..."))))
        for value, labels in zip(values, left.split(","))
    ]
    counts = Counter("".join(labels for _, labels in terms))
    shared = _ellipsis(sum(label.isdigit() for label in counts))
    once = sorted(label for label, count in counts.items() if count == 1 and not label.isdigit())
    return terms, right.replace("...", shared) if arrow else shared + "".join(once)


def _ellipsis(rank: int) -> str:
    return "0123456789"[:rank][::-1]


def _summed(edit: Edit, term: Term, kept: str) -> Term:
    value, labels = term
    axes = [axis for axis, label in enumerate(labels) if label not in kept]
    if not axes:
        return term
    return edit.op("ReduceSum", value, edit.ints(axes), keepdims=0), "".join(each for each in labels if each in kept)


def _arranged(edit: Edit, term: Term, order: str) -> ir.Value:
    return edit.transpose(term[0], [term[1].index(label) for label in order])


def _product(edit: Edit, a: Term, b: Term, kept: str, sizes: dict[str, int]) -> Term:
    if is_constant(a[0]):
        a, b = b, a  # a weight goes second
    a, b = _summed(edit, a, kept + b[1]), _summed(edit, b, kept + a[1])
    batch, inner = ("".join(x for x in a[1] if x in b[1] and (x in kept) == stays) for stays in (True, False))
    rows, columns = ("".join(x for x in own if x not in other) for own, other in ((a[1], b[1]), (b[1], a[1])))

    def matrices(term: Term, *groups: str) -> ir.Value:
        shape = [math.prod(sizes[label] for label in group) for group in groups]
        return edit.reshape(_arranged(edit, term, "".join(groups)), shape)

    product = edit.op(
        "MatMul" if inner else "Mul", matrices(a, *batch, rows, inner), matrices(b, *batch, inner, columns)
    )
    labels = batch + rows + columns
    return edit.reshape(product, [sizes[label] for label in labels]), labels
