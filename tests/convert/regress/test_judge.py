import numpy as np
import pytest

from convert.regress.baseline import Known
from convert.regress.judge import accepted, judge
from convert.regress.metrics import Tolerance
from convert.regress.records import Measurement
from tests.convert.regress.support import known

SQNR = np.random.default_rng(0).normal(30, 4, 50)
JITTER = np.random.default_rng(1).normal(0, 1, 50)


def judged(before, now, tolerance=None, **measured):
    measurement = Measurement(figures=now.entry.figures, refusal=now.entry.refusal, **measured)
    return judge("case", measurement, now, before, tolerance or Tolerance())


def with_sqnr(values, **rest):
    return known({"sqnr_db": values.mean()}, {"sqnr_db": values.tolist()}, **rest)


@pytest.mark.parametrize(
    ("change", "status", "verdicts"),
    [
        (-3 + JITTER, "regressed", ["worse"]),
        (3 + JITTER, "improved", ["better"]),
        (-0.9 + JITTER / 100, "passed", []),
        (-3 + 20 * (JITTER - JITTER.mean()), "passed", ["noise"]),
    ],
)
def test_an_alarm_needs_a_change_above_the_tolerance_and_beyond_noise(change, status, verdicts):
    result = judged(with_sqnr(SQNR), with_sqnr(SQNR + change))
    assert (result.status, [change.verdict for change in result.changes]) == (status, verdicts)


@pytest.mark.parametrize(
    ("key", "before", "within", "beyond"),
    [
        ("npu_share", 100, 100, 99.99),
        ("segments", 1, 1, 2),
        ("wide_share", 5, 15, 16),
        ("size", 1000, 1050, 1051),
        ("kl of logits", 0.01, 0.012, 0.02),
        ("kl", 1e-8, 1e-6, 1e-3),
        ("top1", 80.1, 79.1, 79),
        ("custom", -10, -10.1, -10.2),
    ],
)
def test_each_figure_has_its_tolerance_and_direction(key, before, within, beyond):
    assert judged(known({key: before}), known({key: within})).status == "passed"
    assert judged(known({key: before}), known({key: beyond})).status == "regressed"
    assert judged(known({key: beyond * 2 - within}), known({key: before})).passed


@pytest.mark.parametrize("origin", [{"calibration": "other"}, {"recipe": {"seed": 1}}])
def test_another_calibration_draw_is_noise_up_to_a_point(origin):
    assert not judged(with_sqnr(SQNR), with_sqnr(SQNR - 2)).passed
    assert judged(with_sqnr(SQNR), with_sqnr(SQNR - 2, origin=origin)).passed
    assert not judged(with_sqnr(SQNR), with_sqnr(SQNR - 3, origin=origin)).passed
    assert not judged(with_sqnr(SQNR), with_sqnr(SQNR - 2, origin=origin), Tolerance(calibration_noise=0)).passed


def test_a_change_too_small_for_the_table_is_still_spelled_out():
    assert judged(known({"npu_share": 100}), known({"npu_share": 99.999})).problems == (
        "NPU share fell from 100 to 99.999.",
    )


def test_cross_entropy_inherits_the_noise_that_a_draw_puts_into_the_kl():
    before, redrawn = known({"cross_entropy": 0.73, "kl": 0.13}), {"calibration": "other"}
    assert judged(before, known({"cross_entropy": 0.83, "kl": 0.13}, origin=redrawn)).passed
    assert not judged(before, known({"cross_entropy": 0.9, "kl": 0.13}, origin=redrawn)).passed
    assert not judged(before, known({"cross_entropy": 0.83, "kl": 0.13})).passed


def test_with_another_draw_auto_may_trade_error_for_cost():
    def passes(before, now, tolerance=None, **origin):
        old, new = (dict(zip(("kl", "wide_share"), figures)) for figures in (before, now))
        return judged(known(old), known(new, origin=origin), tolerance).passed

    assert passes((0.012, 0), (0.004, 80), calibration="other")
    assert passes((0.004, 80), (0.012, 0), calibration="other")
    assert not passes((0.004, 80), (0.05, 0), calibration="other")
    assert not passes((0.012, 0), (0.013, 80), calibration="other")
    assert not passes((0.004, 80), (0.012, 80), calibration="other")
    assert not passes((0.012, 0), (0.004, 80))
    assert not passes((0.012, 0), (0.004, 80), calibration="other", source="2+b")
    assert not passes((0.012, 0), (0.004, 80), Tolerance(calibration_noise=0), calibration="other")


def test_without_the_sidecar_the_tolerance_alone_decides():
    noisy = with_sqnr(SQNR - 3 + 20 * (JITTER - JITTER.mean()), origin={"model": "other"})
    result = judged(Known(with_sqnr(SQNR).entry, None), noisy)
    assert result.status == "regressed" and "sidecar" in result.notes[0]
    assert [cause.kind for cause in result.causes] == ["weights"]


def test_nothing_passes_in_silence():
    good = known({"top1": 80, "kl": 0.01})
    assert judged(None, good).status == "no baseline"
    assert judged(None, known(refusal="No Acos.")).status == "no baseline"
    assert judged(good, known(refusal="No Acos.")).problems == ("No longer converts: No Acos.",)
    assert judged(good, known({"kl": 0.01})).problems == ("No longer measured: top-1.",)
    assert judged(good, known(), error="Crashed.").status == "failed"
    assert judged(known(refusal="No Acos."), known(), error="Crashed.").status == "failed"
    assert judged(good, good, failures=("Gate.",)).status == "failed"


def test_an_accepted_refusal_passes_and_a_gate_cannot_be_accepted():
    refused, good = known(refusal="No Acos."), known({"kl": 0.01})
    assert judged(refused, refused).status == "refused" and judged(refused, refused).passed
    assert judged(refused, good).status == "improved"
    assert not accepted(judged(None, good), Measurement(figures={"kl": 0.01}, failures=("Gate.",))).passed


def test_without_labels_a_change_in_the_float_outputs_is_an_alarm():
    sketches = np.random.default_rng(0).normal(100, 1, (10, 8))

    def result(noise, **origin):
        moved = sketches + np.random.default_rng(1).normal(0, noise, sketches.shape)
        return judged(
            known({"kl": 1}, sketches=sketches.tolist()), known({"kl": 1}, origin=origin, sketches=moved.tolist())
        )

    assert result(1e-3).passed
    assert "float model's outputs moved" in result(0.5).problems[0]
    assert result(0.5, validation="other samples").passed


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"origin": {"model": "x"}, "weights": {"w": "1", "b": "9"}}, "weights", "1 of 2 tensors: b"),
        ({"origin": {"model": "x"}, "ops": {"Conv": 2, "Acos": 1}}, "graph", "Acos (0, now 1)"),
        ({"origin": {"calibration": "x"}}, "data", "the calibration samples."),
        ({"origin": {"validation": "x"}, "input_ranges": {"x": "0 to 255"}}, "data", "now 0 to 255"),
        ({"origin": {"recipe": {"preprocess": "bgr"}}, "preprocessing": {"order": "bgr"}}, "preprocessing", "now bgr"),
        ({"origin": {"recipe": {"ranges": "entropy"}}}, "recipe", "ranges was not set, now entropy"),
        ({"origin": {"target": "x"}, "table": {"Conv": "1", "Relu": "9"}}, "target", "at Relu."),
        ({"origin": {"libraries": "onnx==2"}}, "libraries", "onnx was 1, now 2"),
        ({"origin": {"source": "1+b"}}, "source", "1+a, now 1+b"),
    ],
)
def test_only_what_differs_is_blamed(changes, kind, words):
    same = {"weights": {"w": "1", "b": "2"}, "table": {"Conv": "1", "Relu": "2"}}
    [cause] = judged(with_sqnr(SQNR, **same), with_sqnr(SQNR - 5, **(same | changes))).causes
    assert cause.kind == kind and words in cause.detail


def test_the_layers_that_got_worse_are_named_and_not_those_that_were_always_bad():
    before = with_sqnr(SQNR, damage={"stem": 5.0, "conv": 0.1, "head": 0.1, "tail": 0.1})
    now = with_sqnr(SQNR - 5, damage={"stem": 5.0, "conv": 0.5, "head": 2.0, "tail": 0.101})
    assert [moved.layer for moved in judged(before, now).layers] == ["head", "conv"]


def test_only_new_fallbacks_are_named():
    before = known({"segments": 1}, fallbacks={"last": "TopK: no such op"})
    now = known({"segments": 2}, fallbacks={"last": "TopK: no such op", "middle": "Acos: no such op"})
    assert judged(before, now).problems[1:] == ("Now off the NPU: middle (Acos: no such op).",)
