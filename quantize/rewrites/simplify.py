"""The rewrites that every target wants: one spelling for each operation, and as few tensors as possible."""

import onnx_ir as ir

from quantize.rewrites.fake_quant import strip_fake_quantization
from quantize.rewrites.simplifying import activations, affine, attention, canonical, constants, copies, no_ops
from quantize.rewrites.simplifying.einsum import einsum_as_matmul
from quantize.rewrites.simplifying.layer_norm import fuse_layer_norm
from quantize.rewrites.simplifying.layouts import merge_layouts
from targets.base.rewrite import Applied, apply_rules, remove_unused

CLEANING = (
    strip_fake_quantization,
    *constants.RULES,
    *no_ops.RULES,
    *canonical.RULES,
    *copies.RULES,
    einsum_as_matmul,
    merge_layouts,
)
FUSING = (*activations.RULES, fuse_layer_norm)
FOLDING = (*affine.RULES, *attention.RULES, canonical.mean_as_global_pool)


def simplify(model: ir.Model) -> list[Applied]:
    """Simplify in place. Inputs and outputs keep their names, types and shapes."""
    remove_unused([*model.graph, *model.graph.initializers.values()])
    applied = apply_rules(model, CLEANING) + no_ops.drop_duplicates(model.graph)
    # Folding comes last, because it would take the constants out of the patterns that fusing looks for.
    return applied + apply_rules(model, FUSING) + apply_rules(model, (*CLEANING, *FOLDING))
