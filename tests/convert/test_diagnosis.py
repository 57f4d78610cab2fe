"""A layer is damaged on purpose. The diagnosis must rank it first, and its advice must undo the loss."""

import numpy as np
import pytest
from ruamel.yaml import YAML

import convert
from calibrate.metrics.basic import sqnr_db
from targets.base.graph import MODULE_KEY
from targets.base.runtime import Session, save_model
from tests.support import SHARED, graph

FAST = {"effort": "fast", "precision": "int8"}
BAD_RANGE = {"module": "block2", "range": [0, 0.2]}


def three_blocks(outlier=0.0):
    """`outlier` is added to one channel of block2. Tanh saturates on it, so no rescaling of channels removes it."""
    rng = np.random.default_rng(0)
    model = graph(
        """(float[1,8,6,6] x) => (float[1,8,6,6] y) {
            a = Conv(x, w1)  b = Relu(a)
            c = Conv(b, w2, shift)  d = Tanh(c)
            y = Conv(d, w3)
        }""",
        **{name: rng.normal(size=(8, 8, 1, 1)) / 3 for name in ("w1", "w2", "w3")},
        shift=outlier * np.eye(8)[0],
    )
    for node, module in zip(model.graph, ("block1", "block1", "block2", "act", "block3")):
        node.metadata_props[MODULE_KEY] = module
    return model


def job_for(model, folder, target, effort="fast"):
    save_model(model, folder / "net.onnx")
    samples = np.random.default_rng(1).normal(size=(40, 8, 6, 6)).astype(np.float32)
    return convert.Job(
        folder / "net.onnx", calib=samples, target=target, task="regression", **FAST | {"effort": effort}
    )


def report_of(job, **changes):
    return job.quantize(**changes).validate().report


@pytest.mark.parametrize("target", ["qnn-htp", "bpu-x3"])
def test_a_bad_range_ranks_first_and_the_advice_removes_it(tmp_path, target):
    job = job_for(three_blocks(), tmp_path, target)
    harmless = {"module": "block3", "range": [-3.0, 3.0]}
    damaged = report_of(job, overrides=[harmless, BAD_RANGE])
    worst, step = damaged.diagnosis.ranked()[0], damaged.diagnosis.steps[0]
    assert (worst.module, worst.share > 0.8, worst.clipped_share > 0.3) == ("block2", True, True)
    assert step.settings == YAML(typ="safe").load(step.snippet) == {"overrides": [harmless]}
    assert not any("uint16" in step.snippet for step in damaged.diagnosis.steps), "more bits clip just the same"
    assert damaged.validation.worst.sqnr_db < 10 < 28 < report_of(job, **step.settings).validation.worst.sqnr_db


@pytest.mark.parametrize("target", ["qnn-htp", "bpu-x3"])
def test_an_outlier_channel_ranks_first_and_the_advice_recovers_the_loss(tmp_path, target):
    job = job_for(three_blocks(outlier=200), tmp_path, target, effort="normal")
    damaged = report_of(job, ranges="minmax")
    assert damaged.diagnosis.ranked()[0].module == "block2"
    fixed = report_of(job, ranges="minmax", **damaged.diagnosis.steps[0].settings)
    assert damaged.validation.worst.sqnr_db < 15 < 28 < fixed.validation.worst.sqnr_db


def test_the_accumulated_error_falls_at_the_damaged_layer_and_ends_at_the_outputs(tmp_path):
    job = job_for(three_blocks(), tmp_path, "qnn-htp")
    candidate = job.quantize(overrides=[BAD_RANGE])
    so_far = {layer.label: layer.accumulated_sqnr_db for layer in candidate.validate().report.diagnosis.layers}
    assert list(so_far) == ["x", "block1", "block2", "act", "block3"]
    assert so_far["block1"] > 30 > 10 > so_far["block2"]
    feed = job.inputs.calibration[0]
    expected, actual = Session(three_blocks()).run(feed), candidate.session.run(feed)
    assert so_far["block3"] == pytest.approx(sqnr_db(expected["y"], actual["y"]), abs=0.01)


@pytest.mark.parametrize("target", ["qnn-htp", "bpu-x3", "axera-m57"])
def test_every_step_is_legal_and_gains_about_what_it_promises(tmp_path, target):
    job = job_for(three_blocks(), tmp_path, target, effort="normal")
    before = report_of(job)
    assert before.diagnosis.split.weights + before.diagnosis.split.activations == pytest.approx(1, abs=1e-4)
    assert any(step.gain for step in before.diagnosis.steps)
    for step in (step for step in before.diagnosis.steps if step.gain):
        change_db = report_of(job, **step.settings).validation.worst.sqnr_db - before.validation.worst.sqnr_db
        assert 1 - 10 ** (-change_db / 10) == pytest.approx(step.gain, abs=0.25), step.title


def test_strict_gets_no_advice_to_leave_the_npu(tmp_path):
    job = job_for(three_blocks(), tmp_path, "bpu-x3", effort="normal")
    assert any("float" in step.snippet for step in report_of(job).diagnosis.steps)
    assert not any("float" in step.snippet for step in report_of(job, strict=True).diagnosis.steps)


def test_the_worst_sample_is_the_one_outside_the_calibrated_range(tmp_path):
    save_model(three_blocks(), tmp_path / "net.onnx")
    calib, evaluation = np.random.default_rng(1).normal(size=(2, 12, 8, 6, 6)).astype(np.float32)
    evaluation[7] *= 8
    job = convert.Job(tmp_path / "net.onnx", calib=calib, eval=evaluation, target="qnn-htp", task="regression", **FAST)
    assert report_of(job).diagnosis.worst_samples[0].index == 7


def resnet18(outlier=0.0):
    """`outlier` is added to one channel of layer2.1.conv2."""
    import timm

    if not SHARED.is_dir():
        pytest.skip("needs the photographs in ../shared")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    model.layer2[1].bn2.bias.data[5] += outlier
    photographs = {name: SHARED / "data/imagenet" / name for name in ("calib", "eval")}
    return convert.Job(model, **photographs, max_samples=32, target="qnn-htp", **FAST)


@pytest.mark.slow
def test_a_damaged_layer_of_resnet18_ranks_first_and_the_advice_recovers_the_loss():
    job = resnet18()
    healthy = report_of(job).validation.worst.kl
    faults = [(job, [{"module": "layer2.1.conv2", "range": [-0.1, 0.1]}]), (resnet18(outlier=-1000), [])]
    for job, overrides in faults:
        damaged = report_of(job, overrides=overrides)
        fixed = report_of(job, **damaged.diagnosis.steps[0].settings)
        assert damaged.diagnosis.ranked()[0].module == "layer2.1.conv2"
        assert damaged.validation.worst.kl > 5 * healthy
        assert fixed.validation.worst.kl - healthy < 0.1 * (damaged.validation.worst.kl - healthy)


@pytest.mark.parametrize(("target", "is_advised"), [("qnn-htp", True), ("bpu-x5", False)])
def test_16_bits_are_not_advised_for_a_product_that_stays_at_8(tmp_path, target, is_advised):
    model = graph("(float[1,8,6,6] x) => (float[1,8,6,6] y) { y = MatMul(x, x) }")
    titles = [step.title for step in report_of(job_for(model, tmp_path, target)).diagnosis.steps]
    assert ("Use 16-bit activations throughout" in titles) == is_advised
