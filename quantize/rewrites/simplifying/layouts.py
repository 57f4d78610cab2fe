"""Writing a chain of Reshapes and Transposes with the fewest nodes."""

import onnx_ir as ir

from quantize.rewrites.layout import Layout, shortest
from quantize.rewrites.match import made_by, rank_of
from targets.base.graph import only_reader, operand, shape_of, size_of
from targets.base.rewrite import LAYOUT_OPS, Edit, Replacement, rule

_LONGEST_CHAIN = 6


def layout_chain(value: ir.Value) -> list[ir.Node]:
    """The Reshapes and Transposes that lead to a value, in their order."""
    chain: list[ir.Node] = []
    while len(chain) < _LONGEST_CHAIN and (node := made_by(value, *LAYOUT_OPS)) is not None:
        chain.insert(0, node)
        value = operand(node)
    return chain


def unshared(chain: list[ir.Node]) -> list[ir.Node]:
    """The end of a chain that nothing else needs."""
    shared = [index for index, node in enumerate(chain[:-1]) if only_reader(node.outputs[0]) is None]
    return chain[max(shared, default=-1) + 1 :]


@rule("Reshape")
def merge_reshapes(node: ir.Node, edit: Edit) -> Replacement:
    """The part of `merge_layouts` that is left where a target refuses the merged Transpose."""
    if (before := made_by(node.inputs[0], "Reshape")) is None:
        return None
    edit.absorb(*unshared([before, node])[:-1])
    return edit.reshape(operand(before), shape_of(node.outputs[0]))


@rule(*LAYOUT_OPS)
def merge_layouts(node: ir.Node, edit: Edit) -> Replacement:
    chain, after = layout_chain(node.outputs[0]), shape_of(node.outputs[0])
    for start in range(len(chain)):
        part = chain[start:]
        source, freed = operand(part[0]), unshared(part)
        if (layout := Layout.of(part, size_of(source))) is None:
            continue
        layout = shortest(layout, shape_of(source), after)
        count = layout.node_count(shape_of(source), after)
        moves = list(layout.perm) != sorted(layout.perm)
        # Skipping a shared node frees nothing yet, but may once its other readers do the same.
        no_worse = count == 1 and (not moves or all(each.op_type == "Transpose" for each in part))
        gains = count < len(freed) or (no_worse and (len(part) > 1 or (node.op_type == "Transpose" and not moves)))
        if gains and len(layout.sizes) <= max(len(after), *(rank_of(each.inputs[0]) for each in part), 1):
            edit.absorb(*freed[:-1])
            return layout.build(edit, source, after)
    return None
