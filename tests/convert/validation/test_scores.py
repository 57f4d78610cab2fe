"""Each task's metrics, against values worked out by hand."""

import tracemalloc

import numpy as np
import pytest

from calibrate.metrics.kinds import OutputKind
from calibrate.samples.dataset import Samples
from convert.validation import Reference, Validation, validate
from convert.validation import reference as reference_module
from quantize.request import Budget
from targets.base.errors import InputError
from tests.convert.validation.scored import CLASSES, scored
from tests.support import feeds_for, graph


def value(validation, name):
    return validation.outputs[0].score(name).value


def test_classifier_with_labels():
    expected = 9 * np.eye(8)[[0, 1, 2, 3], None]
    actual = expected.copy()
    actual[0, 0, 5] = 10
    validation = scored(CLASSES, expected, actual, labels=[0, 1, 2, 7])
    output = validation.outputs[0]
    assert (output.score("top1").fp32, value(validation, "top1"), value(validation, "top5")) == (75, 50, 75)
    assert (output.agreement, output.drop, output.largest_error) == (75, 25, 10)
    assert output.sqnr_db == pytest.approx(10 * np.log10(4 * 81 / 100), abs=1e-4)
    assert validation.per_sample["y"]["class"] == (5, 1, 2, 3)
    assert Validation.model_validate_json(validation.model_dump_json()) == validation


def test_a_batch_has_a_label_per_row():
    expected = 9 * np.eye(3)[[[0, 1], [2, 2]]]
    assert value(scored(CLASSES, expected, expected, labels=[(0, 1), (2, 0)]), "top1") == 75


def test_labels_in_another_numbering_cannot_hide_a_drop():
    expected, actual = 9 * np.eye(50)[[10, 11, 12, 13], None], 9 * np.eye(50)[[10, 11, 12, 40], None]
    validation = scored(CLASSES, expected, actual, labels=[0, 1, 2, 3], budget=Budget(max_drop=1))
    assert validation.gates[0].value == 25
    assert "hardly better than chance" in validation.notes[0]


def test_full_agreement_on_few_samples_still_has_an_interval():
    expected = 9 * np.eye(10)[:, None]
    assert scored(CLASSES, expected, expected).outputs[0].score("agreement").interval == pytest.approx(
        (72.2, 100), 1e-3
    )


def test_probabilities_give_the_kl_of_their_logits():
    expected, actual = np.array([[[0.5, 0.3, 0.2]]]), np.array([[[0.4, 0.4, 0.2]]])
    validation = scored(OutputKind("classes", probabilities=True), expected, actual)
    assert validation.outputs[0].kl == pytest.approx((expected * np.log(expected / actual)).sum(), rel=1e-4)


def test_padding_tokens_do_not_count():
    expected, actual = 9 * np.eye(6)[[[[0, 1, 2, 3]]]], 9 * np.eye(6)[[[[0, 5, 4, 4]]]]
    feeds = [{"attention_mask": np.array([[1, 1, 0, 0]])}]
    assert scored(OutputKind("tokens"), expected, actual, feeds=feeds).outputs[0].agreement == 50


def test_miou_is_over_the_classes_that_occur():
    expected, actual = (np.eye(5)[classes].T.reshape(1, 1, 5, 2, 2) for classes in ([0, 0, 1, 1], [0, 1, 1, 1]))
    validation = scored(OutputKind("mask", axis=1), expected, actual)
    assert value(validation, "miou") == pytest.approx(100 * (1 / 2 + 2 / 3) / 2, rel=1e-5)
    assert value(validation, "agreement") == 75


@pytest.mark.parametrize("peak", [1, 255])
def test_psnr_follows_the_pixel_range(peak):
    expected = np.linspace(0.05, 0.9, 96).reshape(2, 1, 3, 4, 4) * peak
    validation = scored(OutputKind("image", axis=1), expected, expected + 0.01 * peak)
    assert value(validation, "psnr_db") == pytest.approx(40, abs=0.01)


def test_embedding_cosine_is_per_row():
    validation = scored(OutputKind("embedding"), [[[100, 0], [1, 0]]], [[[100, 0], [0, 1]]])
    assert (value(validation, "embedding_cosine"), validation.outputs[0].drop) == (0.5, 50)


def test_sizes_may_depend_on_the_data():
    expected, actual = (
        [np.ones((2, 3)), np.ones((0, 3)), np.ones((1, 5))],
        [np.ones((1, 3)), np.ones((0, 3)), np.ones((1, 5))],
    )
    assert scored(OutputKind("regression"), expected, actual).outputs[0].sqnr_db == pytest.approx(5.643, abs=1e-3)


def scaling(factor, size=4):
    return graph(f"(float[1,{size}] x) => (float[1,{size}] y) {{ y = Mul(x, c) }}", c=factor)


def reference_of(model, count=6):
    return Reference(model, Samples.of(feeds_for(model, count)), {"y": OutputKind("regression")})


def test_the_users_function_is_scored_on_both_models_and_gated():
    def height(outputs, fp32_outputs, label):
        outputs["y"] /= fp32_outputs["y"]
        return outputs["y"].mean()

    reference = reference_of(scaling(1.0))
    validation = validate(scaling(0.9), reference, Budget(max_drop=5), height)
    assert str(validation.custom) == "height 0.9 (fp32 1)"
    assert validation.failures == ("--max-drop 5 failed: the drop in height is 10%.",)
    assert validate(scaling(0.9), reference).outputs[0].sqnr_db == pytest.approx(20, abs=1e-3)


@pytest.mark.parametrize("metric", [lambda outputs: 1, lambda *_: float("nan"), lambda *_: None])
def test_a_faulty_function_names_the_sample(metric):
    with pytest.raises(InputError, match=r"--metric .* sample 0"):
        validate(scaling(0.9), reference_of(scaling(1.0)), metric=metric)


def test_memory_does_not_grow_with_the_samples(monkeypatch):
    monkeypatch.setattr(reference_module, "_MOST_BYTES_KEPT", 1 << 20)
    size, peaks = 1 << 15, []
    for count in (30, 300):
        feeds = Samples(lambda key: {"x": np.full((1, size), key + 1, np.float32)}, tuple(range(count)), [""] * count)
        reference = Reference(scaling(1.0, size), feeds, {"y": OutputKind("regression")})
        tracemalloc.start()
        validation = validate(scaling(0.9, size), reference)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert validation.outputs[0].sqnr_db == pytest.approx(20, abs=1e-3)
    # Keeping the outputs would take 35 MB more. The rest depends on how many samples are in flight.
    assert peaks[1] - peaks[0] < 15e6
