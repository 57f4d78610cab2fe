from pathlib import Path

import numpy as np
import onnx_ir as ir
import pytest

import convert
from calibrate import observe
from convert.recipe import read_recipe
from targets.base import runtime
from targets.base.runtime import Session
from tests.convert.tiny import FAST, samples, snapshot


@pytest.fixture
def job(here):
    return convert.Job("net.onnx", calib=samples(), target="qnn-htp", **FAST)


def test_one_call_prints_nothing_and_loads_back(here, capfd):
    result = convert.run("net.onnx", target="qnn-htp", calib=here / "calib.npy", **FAST)
    assert capfd.readouterr() == ("", "")
    loaded = convert.load("out/net-qnn-htp")
    assert result.passed and loaded.report == result.report
    assert repr(loaded) == repr(result) and "qnn-htp" in loaded._repr_html_()
    assert list(loaded.to_pandas()["name"]) == [node.name for node in result.report.placement.nodes]
    assert list(loaded.to_pandas("outputs")["name"]) == ["y"]
    assert len(loaded.to_pandas("layers")) == len(result.report.diagnosis.layers)


def test_the_stages_give_the_files_of_the_one_call(here):
    settings = {"calib": "calib.npy", "target": "bpu-x3", **FAST}
    convert.run("net.onnx", out="whole", **settings)
    job = convert.Job("net.onnx", **settings)
    assert job.check().passed
    unsaved = job.calibrate().quantize().validate()
    assert unsaved.folder is None and "call .save()" in repr(unsaved) and unsaved._repr_html_()
    unsaved.save("staged")
    assert snapshot(here / "staged") == snapshot(here / "whole")


def test_quantizing_again_reads_no_statistics_again(job, monkeypatch):
    first = job.quantize().validate()
    monkeypatch.setattr(observe, "Session", None)
    second = job.quantize(overrides=[{"op": "Gemm", "range": [-0.1, 0.1]}]).validate()
    assert second.report.validation.worst.sqnr_db < first.report.validation.worst.sqnr_db - 10
    assert job.quantize().validate().report.validation == first.report.validation


def test_a_stage_refuses_what_it_cannot_change(job):
    with pytest.raises(convert.ConvertError, match="new Job"):
        job.quantize(seed=1)
    with pytest.raises(convert.ConvertError, match="one target"):
        job.quantize(precision="all")


def test_a_result_runs_on_one_sample_or_many(job, here):
    result, given = job.quantize().validate().save("o"), samples(3, seed=5)
    session = Session(here / "o/model.quant.onnx")
    expected = np.concatenate([session.run({"x": x[None]})["y"] for x in given])
    np.testing.assert_array_equal(result.run(given.astype(np.float64))["y"], expected)
    np.testing.assert_array_equal(result.run({"x": given[0]})["y"], expected[:1])
    for wrong in (given.transpose(0, 2, 3, 1), given.astype(np.uint8), {"z": given}):
        with pytest.raises(convert.ConvertError, match="'x'"):
            result.run(wrong)


def test_a_comparison_loads_back(here):
    found = convert.run("net.onnx", target=["axera-m57"], calib="calib.npy", precision="all", effort="fast")
    loaded = convert.load("out/net")
    assert loaded.report == found.report and len(loaded) == 2 and loaded._repr_html_()
    assert list(loaded.to_pandas()["precision"]) == ["int8", "uint16"]
    assert read_recipe(loaded["axera-m57-uint16"].folder / "recipe.yaml")["precision"] == ("uint16",)


@pytest.mark.slow
def test_a_live_module_and_a_loader_are_left_as_they_were(here):
    import torch

    net = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU())
    loader = torch.utils.data.DataLoader(torch.from_numpy(samples()), batch_size=4, shuffle=True)
    weights = {name: tensor.clone() for name, tensor in net.state_dict().items()}
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    result = convert.run(net, target="bpu-x3", calib=loader, out="o", **FAST)
    assert result.passed and net.training and torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)
    assert all(torch.equal(tensor, weights[name]) for name, tensor in net.state_dict().items())
    assert convert.run(recipe="o/recipe.yaml", calib="calib.npy", out="again").passed


def test_paths_may_start_at_the_home_folder(job, here, monkeypatch):
    monkeypatch.setenv("HOME", str(here))
    job.quantize().validate().save("~/o")
    assert convert.load("~/o").passed and convert.compare("~/o", "~/o/deploy/reference/expected").passed
    assert convert.Job(recipe="~/o/recipe.yaml").options.effort == "fast"


def test_running_on_what_is_no_array_names_the_input(job):
    with pytest.raises(convert.ConvertError, match="Input 'x': it is not an array"):
        job.quantize().validate().run([samples()[0], samples()[0, :1]])


@pytest.mark.parametrize("largest_single_file", [0, 1 << 30])
def test_a_model_with_external_weights_gives_the_same_files_on_every_vendor(here, monkeypatch, largest_single_file):
    monkeypatch.setattr(runtime, "_LARGEST_SINGLE_FILE", largest_single_file)
    ir.save(ir.load("net.onnx"), "apart.onnx", external_data="apart.data", size_threshold_bytes=0)
    settings = {"calib": "calib.npy", "target": "qnn-htp,bpu-x3,axera-m57", **FAST}
    for name in ("net", "apart"):
        assert convert.run(f"{name}.onnx", out=name, **settings).passed
    written = [path.relative_to("net") for path in Path("net").rglob("*.onnx*")]
    assert written and all(("net" / path).read_bytes() == ("apart" / path).read_bytes() for path in written)
