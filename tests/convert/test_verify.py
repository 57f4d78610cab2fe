import dataclasses
import json

import numpy as np
import pytest

import convert
from convert.board.gaps import output_gaps
from targets import vendor
from targets.base.errors import ToolchainError
from targets.registry import load_target
from tests.convert.tiny import FAST


def gap(simulated_noise, measured_noise, seed=0, size=1000):
    rng = np.random.default_rng(seed)
    exact = rng.normal(size=(16, size))
    sides = (exact + noise * rng.normal(size=exact.shape) for noise in (0, simulated_noise, measured_noise))
    return output_gaps(*([{"y": row} for row in side] for side in sides))[0]


def test_sampling_noise_alone_does_not_fail():
    assert all(gap(0.03, 0.03, seed, size=5).passed for seed in range(50))


def test_two_decibels_fail_where_the_samples_can_show_it():
    found = gap(0.03, 0.03 * 10 ** (2 / 20))
    assert found.simulated_db - found.measured_db == pytest.approx(2, abs=0.2) and not found.passed


def test_a_runtimes_floor_passes_only_far_above_what_8_bits_give():
    assert gap(0, 1e-3).passed and not gap(0, 1e-2).passed


@pytest.mark.parametrize("damage", [10.0, np.nan, np.inf])
def test_one_wrecked_sample_is_not_taken_for_noise(damage):
    exact = [{"y": np.full(4, 1.0)} for _ in range(16)]
    simulated = [{"y": sample["y"] + 0.01} for sample in exact]
    assert not output_gaps(exact, simulated, [*simulated[1:], {"y": np.full(4, damage)}])[0].passed


def test_labels_may_flip_once_but_not_often():
    def labels(flips):
        return [{"y": np.array([int(index < flips)])} for index in range(16)]

    assert [output_gaps(labels(0), labels(0), labels(flips))[0].passed for flips in (1, 8)] == [True, False]


@pytest.fixture
def onert(here):
    toolchain = vendor.toolchain(load_target("onert-cpu"))
    try:
        toolchain.require(load_target("onert-cpu"))
    except ToolchainError as error:
        pytest.skip(str(error))
    return toolchain


def verified():
    return convert.run("net.onnx", target="onert-cpu", calib="calib.npy", verify=True, out="o", **FAST)


def test_a_sound_result_is_proven_in_the_vendors_runtime(onert):
    result = verified()
    proof = result.report.proof
    assert result.passed and (proof.level, proof.samples) == ("run in the vendor's runtime", 4)
    assert abs(proof.outputs[0].measured_db - proof.outputs[0].simulated_db) < 1.5


def test_a_runtime_that_computes_something_else_fails(onert, monkeypatch):
    run = onert.run
    monkeypatch.setattr(onert, "run", lambda handover, build, feeds: run(handover, build, feeds[::-1]))
    assert "output y" in verified().report.failures[0]


def test_an_extra_segment_or_a_departure_fails(onert, monkeypatch):
    build = onert.build
    changes = {"segments": 2, "departures": ("a_node runs in float",)}
    monkeypatch.setattr(onert, "build", lambda *arguments: dataclasses.replace(build(*arguments), **changes))
    departure, segments = verified().report.failures
    assert "a_node runs in float" in departure and "2 NPU segments, where 1" in segments


def test_our_files_are_kept_when_the_toolchain_refuses(onert, here, cli, monkeypatch):
    build = onert.build

    def truncated(handover, folder, scratch):
        (folder / "model.circle").write_bytes(b"not a model")
        return build(handover, folder, scratch)

    monkeypatch.setattr(onert, "build", truncated)
    assert cli("--model net.onnx --calib calib.npy --target onert-cpu --effort fast --verify --out o").code == 1
    proof = json.loads((here / "o/report.json").read_text())["proof"]
    assert proof["failures"] and proof["level"] != "run in the vendor's runtime"
    assert (here / "o/model.quant.onnx").exists()


def test_a_missing_toolchain_is_found_before_the_model_is_read(here, cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("NPU_CONVERT_HB_MAPPER", raising=False)
    done = cli("--model absent.pt --calib calib.npy --target bpu-x3 --verify")
    assert done.code == 2 and "pip install" in done.err
