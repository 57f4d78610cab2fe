"""The proof that a rewrite kept the function: run the graph before and after, and compare."""

from collections.abc import Iterable, Sequence

import numpy as np
import onnx_ir as ir

from quantize.rewrites.cut import cut_at, values_by_name
from quantize.rewrites.fake_quant import has_fake_quantization, strip_fake_quantization
from quantize.rewrites.simplifying.constants import fold_constant
from quantize.rewrites.simplifying.no_ops import drop_identity
from targets.base.encoding import Array
from targets.base.errors import ConvertError
from targets.base.graph import is_constant, name_of
from targets.base.rewrite import apply_rules
from targets.base.runtime import Feed, Session

# Reordered float32 sums stay far below this in deep networks, and a wrong rewrite lies far above.
TOLERANCE = 1e-3
# The last bit of an input can change the result of these entirely.
_DECIDING_OPS = frozenset(
    {"ArgMax", "ArgMin", "Cast", "Ceil", "Equal", "Floor", "Greater", "GreaterOrEqual", "Hardmax", "Less"}
    | {"LessOrEqual", "NonMaxSuppression", "QuantizeLinear", "Round", "Sign", "ThresholdedRelu", "TopK"}
)


class RewriteError(ConvertError):
    """A rewrite changed what the model computes. The fault is this program's."""


def assert_equivalent(before: ir.Model, after: ir.Model, feeds: Iterable[Feed], tolerance: float = TOLERANCE) -> None:
    """Raise unless every output agrees to within `tolerance` times its largest finite magnitude.

    Simplifying takes a model's own Q/DQ nodes out on purpose, so both graphs are compared without theirs.
    """
    feeds, models = list(feeds), (_unrounded(before), _unrounded(after))
    # One session at a time: each holds a copy of the weights.
    expected, found = (list(map(Session(model).run, feeds)) for model in models)
    for feed, wanted, got in zip(feeds, expected, found):
        if list(wanted) != list(got):
            raise RewriteError(f"Rewriting the graph changed its outputs from {list(wanted)} to {list(got)}.")
        for name in wanted:
            problem = _difference(np.asarray(wanted[name]), np.asarray(got[name]), tolerance)
            if problem is not None and not _a_tie_broke(models, name, feed, tolerance):
                raise RewriteError(
                    f"Rewriting the graph changed the output {name!r}: {problem}. This is a fault in npu-convert; "
                    "please report it with the model."
                )


def _a_tie_broke(models: Sequence[ir.Model], output: str, feed: Feed, tolerance: float) -> bool:
    """Whether an op such as ArgMax, on the way to this output, decided otherwise on inputs that agree."""
    kept = values_by_name(models[1].graph)
    deciding = (node for node in cut_at(models[0], [output]).graph if node.op_type in _DECIDING_OPS)
    steps = [
        [[name_of(v) for v in side if v is not None and v.name in kept and not is_constant(v)] for side in ports]
        for ports in ((node.inputs, node.outputs) for node in deciding)
    ]
    names = list(dict.fromkeys(name for step in steps for side in step for name in side))
    if not names:
        return False
    wanted, got = (Session(cut_at(model, names)).run(feed) for model in models)
    for inputs, results in steps:
        if any(_difference(wanted[name], got[name], tolerance) for name in inputs):
            return False
        if any(_difference(wanted[name], got[name], tolerance) for name in results):
            return any(not np.array_equal(wanted[name], got[name]) for name in inputs)
    return False


def _unrounded(model: ir.Model) -> ir.Model:
    if has_fake_quantization(model):
        model = model.clone()
        apply_rules(model, [strip_fake_quantization, fold_constant, drop_identity])
    return model


def _difference(wanted: Array, got: Array, tolerance: float) -> str | None:
    if (wanted.shape, wanted.dtype) != (got.shape, got.dtype):
        return f"{wanted.dtype}{list(wanted.shape)} became {got.dtype}{list(got.shape)}"
    if wanted.dtype.kind == "f":
        peak = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0.0))
        wrong = ~np.isclose(got, wanted, rtol=0.0, atol=tolerance * peak, equal_nan=True)
    else:
        wrong = np.asarray(wanted != got)
    if not wrong.any():
        return None
    return f"{wrong.sum()} of {wrong.size} values differ, such as {got[wrong][0]} for {wanted[wrong][0]}"
