"""The rewrites that every target wants: one spelling for each operation, and as few tensors as possible."""

import onnx_ir as ir

from quantize.rewrites.simplifying import activations, affine, attention, canonical, constants, no_ops
from quantize.rewrites.simplifying.layouts import merge_layouts
from targets.base.rewrite import Applied, apply_rules, remove_unused


def simplify(model: ir.Model) -> list[Applied]:
    """Simplify in place. Inputs and outputs keep their names, types and shapes."""
    remove_unused([*model.graph, *model.graph.initializers.values()])
    cleaning = [*constants.RULES, *no_ops.RULES, *canonical.RULES, merge_layouts]
    fusing = [*activations.RULES]
    folding = [*affine.RULES, *attention.RULES, canonical.mean_as_global_pool]
    # Folding comes last, because it would take the constants out of the patterns that fusing looks for.
    applied = apply_rules(model, cleaning) + no_ops.drop_duplicates(model.graph)
    return applied + apply_rules(model, fusing) + apply_rules(model, [*cleaning, *folding])
