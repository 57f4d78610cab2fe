import re
from pathlib import Path

import numpy as np
import pytest

from convert.choices import choose
from convert.cli.flags import OPTION_NAMES
from convert.keywords import Keywords, resolve_keywords
from convert.options import Options, parse_options
from convert.recipe import read_recipe, recipe_of
from quantize.request import Override
from targets.base.errors import ConvertError, InputError
from targets.base.yaml_file import write_yaml
from tests.support import ROOT


def test_flags_keywords_and_docs_cover_every_option():
    options = set(Options.model_fields)
    assert set(OPTION_NAMES) == options - {"overrides"} | {"recipe"}
    assert set(Keywords.__annotations__) == options - {"model"} | {"recipe"}
    documented = set(re.findall(r"`--([a-z-]+)`", (ROOT / "docs/options.md").read_text(encoding="utf-8")))
    assert {name.replace("_", "-") for name in OPTION_NAMES} <= documented


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("target", "bpu-x3, qnn-htp,", ("bpu-x3", "qnn-htp")),
        ("target", ["bpu-x3,bpu-x5", Path("mine.yaml")], ("bpu-x3", "bpu-x5", "mine.yaml")),
        ("precision", "INT16,Int8", ("sfixed16", "int8")),
        ("precision", "float16", ("fp16",)),
        ("input_shape", {"x": np.array([1, 8]), "y": (1, np.int64(4))}, {"x": [1, 8], "y": [1, 4]}),
        ("preprocess", {"mean": np.full(3, 0.5)}, {"mean": [0.5, 0.5, 0.5]}),
        (
            "overrides",
            [{"module": 4, "precision": "INT16", "weight_bits": "8"}],
            (Override(module="4", precision="sfixed16", weight_bits=8),),
        ),
        ("effort", " Fast", "fast"),
        ("weight_bits", "4", 4),
        ("min_agreement", "99.5 %", 99.5),
        ("min_sqnr", "25dB", 25),
        ("soc", 88, "88"),
        ("sdk", 2.31, "2.31"),
        ("arch_args", ["num_classes=10,sizes=[1, 2]", "pool=avg"], {"num_classes": 10, "sizes": [1, 2], "pool": "avg"}),
        ("task", "a=classes, b=mask", {"a": "classes", "b": "mask"}),
    ],
)
def test_values_as_people_type_them(name, given, expected):
    assert getattr(parse_options({name: given}), name) == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"effort": "fsat"}, "--effort: 'fsat' is not offered. Did you mean 'fast'"),
        ({"ranges": "min-max"}, "--ranges: 'min-max' is not offered. Did you mean 'minmax'"),
        ({"calibb": "x"}, "Did you mean 'calib'"),
        ({"weight_bits": 7}, "Choose from: 4, 8, 16"),
        ({"min_sqnr": "nan"}, "finite"),
        ({"min_agreement": 101}, "less than or equal to 100"),
        ({"min_agreement": 0.99}, "for 99%, give 99"),
        ({"input_shape": np.zeros((1, 3, 8, 8))}, "not an array of shape [1, 3, 8, 8]"),
        ({"precision": 8}, "--precision: must be"),
        ({"min_sqnr": True}, "--min-sqnr"),
        ({"sdk": 2.30}, "quotes"),
        ({"device": "gpu"}, "Choose from: cpu, cuda"),
        ({"task": "clases"}, "Did you mean 'classes'"),
        ({"overrides": [{"node": "a", "precison": "int8"}]}, "Did you mean 'precision'"),
        ({"target": "bpu-x4"}, "Did you mean 'bpu-x"),
        ({"target": "bpu-x3", "precision": "itn8"}, "Did you mean 'int8'"),
        ({"target": "bpu-x3", "precision": "fp16"}, "Choose from: auto, int8"),
        ({"target": "qnn-htp", "input_type": "nv12"}, "no --input-type nv12"),
        ({"target": "axera-m57", "verify": True}, "Leave out --verify"),
        ({"target": "bpu-x3", "soc": 88}, "takes no --soc"),
        ({}, "--target"),
    ],
)
def test_a_bad_option_names_the_fix(settings, message):
    with pytest.raises(ConvertError, match=re.escape(message)):
        choose(parse_options(settings))


def test_all_precisions_gives_each_type_once():
    names = [choice.name for choice in choose(parse_options({"target": "axera-m57,qnn-htp", "precision": "all"}))]
    assert names[:3] == ["axera-m57-int8", "axera-m57-uint16", "qnn-htp-int8"]
    assert "qnn-htp-uint8" not in names


def test_soc_goes_to_the_target_that_has_it():
    choices = choose(parse_options({"target": "bpu-x3,qnn-htp-v68,qnn-htp", "soc": "sm8550"}))
    assert [choice.options.soc for choice in choices] == [None, None, "sm8550"]


def test_a_misspelt_rule_in_a_target_file_is_found_at_once(tmp_path):
    path = recipe(tmp_path, "version: 1\nextends: bpu-x3\nlowerings:\n  always:\n    - explicit_pad")
    with pytest.raises(InputError, match=r"line 5.*Did you mean 'explicit_pads'"):
        choose(parse_options({"target": path}))


def recipe(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "r.yaml").write_text(text, encoding="utf-8")
    return folder / "r.yaml"


def test_a_recipes_paths_start_at_its_folder_and_flags_win(tmp_path):
    path = recipe(tmp_path / "a", "model: m.pt\ncalib: ../data\ntarget: [bpu-x3, t.yaml]\nWeight-Bits: 4\neffort: best")
    options, _ = resolve_keywords({"recipe": path, "effort": "fast", "weight_bits": None}, trust_pickle=False)
    assert (options.effort, options.weight_bits) == ("fast", 4)
    assert Path(options.model) == tmp_path / "a/m.pt"
    assert Path(options.calib).resolve() == tmp_path / "data"
    assert options.target == ("bpu-x3", str(tmp_path / "a/t.yaml"))


def test_a_written_recipe_reads_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    overrides = [{"op": "Conv", "range": [0, 6]}]
    settings = {"model": "timm:resnet18", "calib": "data", "target": "qnn-htp", "sdk": "2.30", "overrides": overrides}
    options = parse_options(settings)
    Path("out").mkdir()
    write_yaml(recipe_of(options, Path("out")), Path("out/recipe.yaml"))
    assert parse_options(read_recipe(Path("out/recipe.yaml"))) == options


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: m.pt\ntrust_pickle: true", "line 2: trust_pickle: no file can give this consent"),
        ("model: m.pt\n\nweight-bits: 5", "line 3: weight-bits"),
        ("weight-bits: 4\nweight_bits: 8", "line 2: weight_bits: repeats"),
        ("overrides:\n  - op: Conv\n    precision: int8\n  - op: Add", "line 4: overrides.1: an override sets"),
        ("version: 2", "reads version 1"),
        ("model: m.pt\narch: net.py:Net", "line 2: arch: this runs a Python file"),
        ("metric: score.py:score", "--trust-pickle"),
    ],
)
def test_a_mistake_in_a_recipe_names_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        resolve_keywords({"recipe": recipe(tmp_path, text)}, trust_pickle=False)
