"""Attributes that change no result, spelt as Pulsar2's table wants them."""

import onnx_ir as ir

from targets.base.graph import attribute

# Where a placed node still has one of these, it is at its default or has no effect.
_UNSUPPORTED = {
    "BatchNormalization": ("momentum", "training_mode"),
    "Gemm": ("alpha", "beta"),
    "LSTM": ("activations", "input_forget"),
    **{f"Reduce{kind}": ("noop_with_empty_axes",) for kind in ("L2", "Max", "Mean", "Min", "Sum")},
}


def respelt(model: ir.Model) -> ir.Model:
    """A copy of a model whose nodes are all within the target's limits."""
    model = model.clone()
    for node in model.graph:
        for name in _UNSUPPORTED.get(node.op_type, ()):
            node.attributes.pop(name, None)
        if node.op_type in ("LayerNormalization", "LpNormalization"):
            node.attributes["axis"] = ir.AttrInt64("axis", -1)
        if node.op_type == "Resize" and attribute(node, "mode") == "linear":
            node.attributes["nearest_mode"] = ir.AttrString("nearest_mode", "round_prefer_ceil")
    return model
