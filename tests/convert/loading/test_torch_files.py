import argparse
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.jit._script import script
from torch.jit._trace import trace

from convert.inputs import load_reference, prepare
from targets.base.errors import InputError
from targets.base.graph import modules
from targets.base.runtime import Session
from tests.calibrate.samples.helpers import save_picture

X = np.random.default_rng(0).standard_normal((6, 3, 8, 8)).astype(np.float32)
SOURCE = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self, width=2):
        super().__init__(nn.Conv2d(3, width, 3), nn.BatchNorm2d(width), nn.ReLU())
"""


@pytest.fixture
def net():
    torch.manual_seed(1)
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU()).half().float().eval()


@pytest.fixture
def arch(tmp_path):
    (tmp_path / "net.py").write_text(SOURCE)
    return {"arch": f"{tmp_path / 'net.py'}:Net", "arch_args": {"width": 4}}


def assert_computes(inputs, net):
    (result,) = Session(inputs.reference).run({inputs.reference.graph.inputs[0].name: X[5:]}).values()
    np.testing.assert_allclose(result, net(torch.from_numpy(X[5:])).detach(), atol=1e-5)


def export(net, path, **options):
    with path.open("wb") as file:
        torch.export.save(torch.export.export(net, (torch.from_numpy(X[:2]),), **options), file)


WHOLE = {
    "pickle": torch.save,
    "data parallel": lambda net, path: torch.save({"model": nn.DataParallel(net), "epoch": 3}, path),
    "traced": lambda net, path: trace(net, torch.from_numpy(X[:1])).save(path),
    "scripted": lambda net, path: script(net).save(path),
    "exported": lambda net, path: export(net, path, dynamic_shapes=({0: torch.export.Dim("batch")},)),
}


@pytest.mark.parametrize("form", WHOLE)
def test_whole_models_are_told_apart_by_content(tmp_path, net, form):
    WHOLE[form](net, tmp_path / "m.bin")
    inputs = prepare(tmp_path / "m.bin", X)
    assert_computes(inputs, net)
    assert next(modules(node) for node in inputs.reference.graph if node.op_type == "Conv") in (["0"], ["1"])


def prefixed(state, prefix):
    return {prefix + key: value for key, value in state.items()}


def checkpoint(state):
    optimizer = {"state": {0: {"exp_avg": torch.ones(3)}}, "param_groups": []}
    extras = {"args": argparse.Namespace(lr=0.1), "best": np.float64(0.7), "loss": torch.tensor(0.1)}
    return {"epoch": 3, "state_dict": prefixed(state, "module."), "optimizer": optimizer, **extras}


WEIGHTS = {
    "bare": torch.save,
    "safetensors": safetensors.torch.save_file,
    "checkpoint": lambda state, path: torch.save(checkpoint(state), path),
    "compiled": lambda state, path: torch.save({"odd": prefixed(state, "model._orig_mod.")}, path),
    "half": lambda state, path: torch.save({key: value.half() for key, value in state.items()}, path),
}


@pytest.mark.parametrize("form", WEIGHTS)
def test_weights_load_into_an_architecture(tmp_path, net, arch, form):
    WEIGHTS[form](net.state_dict(), tmp_path / "m.pt")
    inputs = prepare(tmp_path / "m.pt", X, **arch)
    assert_computes(inputs, net)
    assert ("'state_dict'" in " ".join(inputs.notes)) == (form == "checkpoint")


def test_weights_in_the_old_format_load_or_ask_for_consent(tmp_path, net, arch):
    torch.save(net.state_dict(), tmp_path / "m.pt", _use_new_zipfile_serialization=False)
    assert_computes(prepare(tmp_path / "m.pt", X, **arch, trust_pickle=True), net)
    try:
        torch.load(tmp_path / "m.pt", weights_only=True)
    except pickle.UnpicklingError:  # as in PyTorch 2.16
        with pytest.raises(InputError, match="add --trust-pickle"):
            prepare(tmp_path / "m.pt", X, **arch)
    else:
        assert_computes(prepare(tmp_path / "m.pt", X, **arch), net)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: {key: value for key, value in state.items() if key != "0.bias"}, r"1 missing \(0\.bias\)"),
        (lambda state: {**state, "9.weight": torch.ones(1)}, "1 left over"),
        (lambda state: {**state, "0.bias": torch.ones(5)}, "0.bias is 5, not 4"),
        (lambda state: {"student": state, "teacher": state}, "several sets of weights: student, teacher"),
        (lambda state: {**prefixed(state, "student."), **prefixed(state, "teacher.")}, "left over.*teacher"),
        (lambda state: [1, 2], "neither a model nor weights"),
    ],
)
def test_weights_load_strictly(tmp_path, net, arch, change, message):
    torch.save(change(net.state_dict()), tmp_path / "m.pt")
    with pytest.raises(InputError, match=message):
        prepare(tmp_path / "m.pt", X, **arch)


class Touches:
    """Unpickling it creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


class Reduces:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_a_pickles_code_runs_only_with_consent(tmp_path, net):
    torch.save({"model": net, "extra": Touches(tmp_path / "ran")}, tmp_path / "m.pt")
    with pytest.raises(InputError, match="--trust-pickle"):
        prepare(tmp_path / "m.pt", X)
    assert not (tmp_path / "ran").exists()
    prepare(tmp_path / "m.pt", X, trust_pickle=True)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("call", [(torch.save, (1, "ran")), (nn.Linear, (2, 2))])
def test_being_part_of_torch_is_not_enough(tmp_path, monkeypatch, call):
    monkeypatch.chdir(tmp_path)
    torch.save(Reduces(*call), "m.pt")
    with pytest.raises(InputError, match="--trust-pickle"):
        prepare("m.pt", X)
    assert not Path("ran").exists()


def rewrite(path, ending, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, change(data) if name.endswith(ending) else data)


def test_an_exported_programs_code_needs_consent(tmp_path, net):
    torch.save(Touches(tmp_path / "ran"), tmp_path / "inputs.pt")
    changes = [
        ("sample_inputs/model.pt", lambda _: (tmp_path / "inputs.pt").read_bytes()),
        ("models/model.json", lambda data: data.replace(b"torch.ops.aten.relu.default", b"torch.save")),
        ("models/model.json", lambda data: data.replace(b"Symbol(", b"print(")),
        ("weights_config.json", lambda data: data.replace(b'"use_pickle": false', b'"use_pickle": true')),
    ]
    WHOLE["exported"](net, tmp_path / "m.pt2")
    whole = (tmp_path / "m.pt2").read_bytes()
    for ending, change in changes:
        (tmp_path / "m.pt2").write_bytes(whole)
        rewrite(tmp_path / "m.pt2", ending, change)
        with pytest.raises(InputError, match="--trust-pickle"):
            prepare(tmp_path / "m.pt2", X)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("form", ["exported", "traced"])
def test_a_graph_that_was_recorded_in_training_mode_is_refused(tmp_path, net, form):
    WHOLE[form](net.train(), tmp_path / "m.pt")
    with pytest.raises(InputError, match=r"training mode.*eval\(\)"):
        prepare(tmp_path / "m.pt", X)


def test_a_class_from_the_training_script_is_found_through_arch(tmp_path, net, arch):
    torch.save(net, tmp_path / "m.pt")
    rewrite(
        tmp_path / "m.pt",
        "data.pkl",
        lambda data: data.replace(b"torch.nn.modules.container\nSequential", b"__main__\nNet"),
    )
    with pytest.raises(InputError, match=r"--arch path/to/file\.py:Net"):
        prepare(tmp_path / "m.pt", X, trust_pickle=True)
    assert_computes(prepare(tmp_path / "m.pt", X, trust_pickle=True, arch=arch["arch"]), net)


@pytest.mark.parametrize("form", ["pickle", "exported", "traced"])
def test_a_truncated_file_is_named(tmp_path, net, form):
    WHOLE[form](net, tmp_path / "m.pt")
    (tmp_path / "m.pt").write_bytes((tmp_path / "m.pt").read_bytes()[:900])
    with pytest.raises(InputError, match=r"m\.pt is .*damaged"):
        prepare(tmp_path / "m.pt", X)


def test_a_torchvision_model_brings_its_preprocessing_and_its_classes(tmp_path):
    from torchvision import models

    torch.save(models.squeezenet1_1(), tmp_path / "m.pt")
    for index, name in enumerate(["n01443537", "n01440764"] * 2):
        save_picture(tmp_path / ("calib", "eval")[index // 2] / name / "a.png", (index, 0, 0))
    inputs = prepare(tmp_path / "m.pt", tmp_path / "calib", tmp_path / "eval", input_shape="1,3,56,56")
    assert "torchvision" in inputs.preprocessing_source and inputs.pixels[0].mean == pytest.approx(
        (123.675, 116.28, 103.53)
    )
    assert list(inputs.validation.labels) == [0, 1]
    again = prepare(
        tmp_path / "m.pt",
        tmp_path / "calib",
        tmp_path / "eval",
        input_shape=inputs.input_shape,
        preprocess=inputs.preprocessing,
    )
    np.testing.assert_array_equal(again.calibration[1]["x"], inputs.calibration[1]["x"])


def test_the_number_of_classes_comes_from_the_weights():
    import timm

    state = timm.create_model("test_resnet", num_classes=7).state_dict()
    assert load_reference(state, arch="timm:test_resnet")[1].graph.outputs[0].shape == [1, 7]
    with pytest.raises(InputError, match="Did you mean 'resnet18'"):
        load_reference(state, arch="torchvision:resnet_18")


@pytest.mark.slow
def test_a_bare_state_dict_is_told_what_it_fits():
    from torchvision import models

    with pytest.raises(InputError, match=r"no architecture.*torchvision:resnet18, timm:resnet18\b"):
        load_reference(prefixed(models.resnet18(num_classes=3).state_dict(), "module."))


@pytest.mark.slow
def test_a_hugging_face_folder_with_text(tmp_path):
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad"]
    transformers.BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(tmp_path / "bert")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.BertConfig(vocab_size=7, id2label={0: "SAD", 1: "HAPPY"}, **sizes)
    transformers.BertForSequenceClassification(config).save_pretrained(tmp_path / "bert")
    (tmp_path / "a.csv").write_text("text,label\ngood,happy\nbad bad bad bad,sad\n")
    inputs = prepare(tmp_path / "bert", ["bad good"], tmp_path / "a.csv", input_shape="1,5")
    assert [feed["input_ids"].tolist() for feed in inputs.validation] == [[[2, 5, 3, 0, 0]], [[2, 6, 6, 6, 3]]]
    assert list(inputs.validation.labels) == [1, 0]
    with pytest.raises(InputError, match="--input-shape"):
        prepare(tmp_path / "bert", tmp_path / "a.csv")
