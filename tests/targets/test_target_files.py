import re

import pytest

from targets.base.errors import InputError
from targets.registry import load_target, target_names

START = "version: 1\nextends: bpu-x3\n"


def load(folder, text, **options):
    (folder / "mine.yaml").write_text(text, **{"encoding": "utf-8", **options})
    return load_target(folder / "mine.yaml")


@pytest.mark.parametrize("name", target_names())
def test_a_file_that_only_extends_is_its_parent(tmp_path, name):
    target = load(tmp_path, f"version: 1\nextends: {name}\n")
    assert target == load_target(name).model_copy(update={"name": "mine", "aliases": ()})


def test_mappings_merge_and_lists_replace(tmp_path):
    conv = load(tmp_path, START + "ops:\n  Conv:\n    limits:\n      - {of: kernel, max: 5}\n").ops["Conv"]
    assert [limit.max for limit in conv.limits] == [5]
    assert conv.types == load_target("bpu-x3").ops["Conv"].types


def test_a_file_as_an_editor_saves_it(tmp_path):
    text = 'version: "1"\nextends: BPU-X3\ndescription:\n'
    assert load(tmp_path, text, encoding="utf-8-sig", newline="\r\n") == load(tmp_path, START)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: bpu-x3", "starts with `version: 1`"),
        ("version: 1\nextends: qnn-hpt", "line 2: extends: no target 'qnn-hpt'. Did you mean 'qnn-h"),
        ("version: 1\nextends: mine.yaml", "in a circle"),
        (START + "fallbak: true", "line 3: fallbak: unknown key. Did you mean 'fallback'?"),
        (
            START + "ops:\n  Conv:\n    limits:\n      - {of: kernel, mx: 5}",
            "line 6: ops.Conv.limits.0.mx: unknown key. Did you mean 'max'?",
        ),
        (START + "ops:\n  Conv:\n    limits:\n      - {of: kernl, max: 5}", "line 6: ops.Conv.limits.0: no measure"),
        (START + "ops:\n  Sigmod: {types: []}", "line 4: ops.Sigmod: ONNX has no such op. Did you mean 'Sigmoid'?"),
        (START + "ops:\n\tConv: {}", "line 4: not valid YAML: found character that cannot start any token. Use spaces"),
        ("version:\N{NO-BREAK SPACE}1\nextends: bpu-x3", "no-break space"),
        (f"```yaml\n{START}```", "Remove the ``` lines"),
        (START + "name: a\nname: b", "duplicate key"),
        pytest.param(START + "chip: " + "[" * 100_000 + "]" * 100_000, "nested over 64 deep", id="deep"),
        (START + "chip: &loop [*loop]", "expands to over"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(tmp_path, text)


def test_a_mistake_in_an_extended_file_is_blamed_on_that_file(tmp_path):
    (tmp_path / "base.yaml").write_text(START + "ops:\n  Conv: {types: [int9]}\n")
    with pytest.raises(InputError, match=r"base\.yaml, line 4"):
        load(tmp_path, "version: 1\nextends: base.yaml\nops:\n  Conv: {note: ours}\n")
