from pathlib import Path

import pytest

from convert.regress.suite import is_selected, read_suite
from targets.base.errors import InputError

DEFAULTS = "defaults:\n  calib: calib.npy\n  target: bpu-x3\ncases:\n  - model: net.onnx\n"


def cases_of(text, path=Path("suite.yaml")):
    path.write_text(text)
    return {case.name: case for case in read_suite(path)}


def test_an_entry_is_every_target_at_every_precision(here):
    cases = cases_of(DEFAULTS + "    target: [bpu-x3, QNN-HTP]\n    precision: [int8, uint16]\n")
    assert list(cases) == ["net/bpu-x3/int8", "net/bpu-x3/uint16", "net/qnn-htp/int8", "net/qnn-htp/uint16"]
    assert [name for name, case in cases.items() if case.refusal] == ["net/bpu-x3/uint16"]


def test_a_case_wins_over_its_recipe_and_both_over_the_defaults(here):
    (here / "tuned.yaml").write_text("effort: best\nranges: mse\n")
    [case] = cases_of("""
        defaults: {calib: calib.npy, target: bpu-x3, effort: fast, min_sqnr: 20, tolerance: {kl: 50, task: 2}}
        cases:
          - {name: 2024, model: net.onnx, recipe: tuned.yaml, ranges: minmax, min-sqnr: null, Tolerance: {KL: 5%}}
    """).values()
    assert case.name == "2024/bpu-x3/auto"
    assert (case.options.effort, case.options.ranges, case.options.min_sqnr) == ("best", "minmax", None)
    assert (case.tolerance.kl, case.tolerance.task) == (5, 2)


def test_paths_are_relative_to_the_suite(here):
    (here / "suites").mkdir()
    [case] = cases_of(
        "cases: [{model: ../net.onnx, calib: ../calib.npy, target: bpu-x3}]", here / "suites/a.yaml"
    ).values()
    assert case.options.model == str(here.resolve() / "net.onnx")


@pytest.mark.parametrize(
    ("ending", "line", "words"),
    [
        ("    efort: fast", 6, "Did you mean 'effort'"),
        ("    effort: fastest", 6, "not offered"),
        ("    seed: 1\n    target: [bpu-x3, bpu-x9]", 7, "Unknown target 'bpu-x9'"),
        ("    precision: int7", 6, "no precision 'int7'"),
        ("    precision: fp16", 6, "bpu-x3 has no precision"),
        ("    soc: SM8550", 6, "takes no --soc"),
        ("    eval: gone.npy", 6, "does not exist"),
        ("    calib:", 6, "needs `calib`"),
        ("    recipe: gone.yaml", 6, "Cannot read"),
        ("    out: there", 6, "Give --out"),
        ("    name: a/b", 6, "without `/`"),
        ("    tolerance:\n      kl: 1\n      sqrn: 1", 8, "Did you mean 'sqnr'"),
        ("    tolerance:\n      kl: -1", 7, "greater than or equal to 0"),
        ("    tolerance: {kl: .nan}", 6, "finite"),
        ("    tolerance: 3", 6, "key: value"),
        ("    limits: {seconds: 0}", 6, "greater than 0"),
        ("    trust_pickle: true", 6, "no file can give this consent"),
        ("    preprocess: mine.py:prepare", 6, "--trust-pickle"),
        ("  - model: net.onnx\n    effort: fast", 6, "line 5 also makes the case net/bpu-x3/auto"),
        ("  - net.onnx", 6, "key: value"),
        ("default: {}", 6, "Did you mean 'defaults'"),
        ("version: 2", 6, "reads version 1"),
    ],
)
def test_a_mistake_is_reported_with_its_line(here, ending, line, words):
    with pytest.raises(InputError) as error:
        cases_of(DEFAULTS + ending)
    assert f"suite.yaml, line {line}:" in str(error.value) and words in str(error.value)


def test_a_mistake_in_the_defaults_is_reported_there(here):
    with pytest.raises(InputError, match=r"line 2: defaults\.calib"):
        cases_of(DEFAULTS.replace("calib.npy", "gone"))


def test_a_suite_without_cases_is_no_pass(here):
    with pytest.raises(InputError, match="needs a list of cases"):
        cases_of("cases: []")


@pytest.mark.parametrize(
    ("pattern", "selected"),
    [("net", True), ("NET/bpu-x3", True), ("bpu-*", True), ("int8", True), ("ne", False), ("net/int8", False)],
)
def test_patterns_match_whole_parts(pattern, selected):
    assert is_selected("net/bpu-x3/int8", [pattern]) == selected
