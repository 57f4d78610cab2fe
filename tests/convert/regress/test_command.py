"""Whole runs, with real worker processes."""

import shutil

import junitparser
import numpy as np
import pytest

from convert.cli import main
from targets.base.graph import array_of, set_constant
from targets.base.runtime import save_model
from tests.convert.regress.support import REGRESS, SUITE, figures, results
from tests.convert.tiny import cnn, samples, with_acos, write_inputs

BPU, QNN = "net/bpu-x3/int8", "net/qnn-htp/int8"


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    write_inputs(folder)
    np.save(folder / "eval.npy", samples(24, seed=2))
    (folder / "suite.yaml").write_text(SUITE + "    eval: eval.npy\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main([*REGRESS.split(), "--update-baseline"]) == 0
    return folder


@pytest.fixture
def night(first_night, here):
    """A copy of a suite with its baseline, cache and history."""
    return shutil.copytree(first_night, here, dirs_exist_ok=True)


def test_an_unchanged_run_passes_from_the_cache_and_writes_every_output(night, cli):
    before = figures(night / "out")
    done = cli(f"{REGRESS} --junit ci/results.xml --json")
    assert done.code == 0 and '"passed": true' in done.out and "Passed: 2 cases" in done.err
    assert figures(night / "out") == before and before[QNN]["npu_share"] == 100
    for case in results(night / "out").values():
        assert case["cached"] and not case["causes"] and (night / "out" / case["report"]).is_file()
    assert junitparser.JUnitXml.fromfile("ci/results.xml").tests == 2
    assert (night / "out/index.html").read_text().count("<circle") == 4
    assert "2 passed" in (night / "out/summary.md").read_text()


def test_a_damaged_entry_is_computed_again_with_the_same_result(night, cli):
    before = figures(night / "out")
    for entry in (night / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:-3])
    assert cli(f"{REGRESS} --only qnn-htp").code == 0
    assert figures(night / "out") == {QNN: before[QNN]} and not results(night / "out")[QNN]["cached"]


def test_changed_weights_are_caught_and_blamed(night, cli):
    model = cnn()
    weights = array_of(model.graph.initializers["w2"]).copy()
    weights[:, 0, 0, 0] = 20
    set_constant(model.graph.initializers["w2"], weights)
    save_model(model, night / "net.onnx")
    baseline = (night / "suite.baseline.yaml").read_bytes()
    done = cli(f"{REGRESS} --only bpu-x3")
    assert done.code == 1 and "weights: 1 of 4 tensors: w2" in done.out
    assert [cause["kind"] for cause in results(night / "out")[BPU]["causes"]] == ["weights"]
    assert results(night / "out")[BPU]["layers"]
    assert (night / "suite.baseline.yaml").read_bytes() == baseline
    assert cli(f"{REGRESS} --only bpu-x3 --update-baseline").code == 0
    assert cli(f"{REGRESS} --only bpu-x3").code == 0 and QNN in (night / "suite.baseline.yaml").read_text()


def test_an_op_that_leaves_the_table_is_caught_and_blamed(night, cli):
    (night / "chip.yaml").write_text("version: 1\nname: bpu-x3\nextends: bpu-x3\nops: {Conv: {types: []}}\n")
    (night / "suite.yaml").write_text(SUITE.replace("bpu-x3", "chip.yaml") + "    eval: eval.npy\n")
    done = cli(REGRESS)
    assert done.code == 1 and "Now off the NPU: a_node" in done.out
    assert results(night / "out")[BPU]["causes"] == [{"kind": "target", "detail": "its table, at Conv."}]
    assert results(night / "out")[QNN]["status"] == "passed"


def test_a_refusal_can_be_accepted_unless_the_case_is_strict(here, cli):
    save_model(with_acos(), here / "net.onnx")
    strict = "  - {name: strict, model: net.onnx, target: axera-m57, strict: true}\n"
    (here / "suite.yaml").write_text(SUITE.replace("bpu-x3, qnn-htp", "axera-m57") + strict)
    for flags in ("--update-baseline", ""):
        assert cli(f"{REGRESS} {flags}").code == 1
        assert [case["status"] for case in results(here / "out").values()] == ["refused", "failed"]


def test_a_tighter_limit_is_not_answered_from_the_cache(night, cli):
    (night / "suite.yaml").write_text(SUITE + "    eval: eval.npy\n    limits: {seconds: 0.001}\n")
    done = cli(REGRESS)
    assert done.code == 1 and "2 failed" in done.out and "Loading and calibrating took over 0.001 s" in done.out


def test_a_missing_baseline_fails(night, cli):
    (night / "suite.baseline.yaml").unlink()
    done = cli(REGRESS)
    assert done.code == 1 and "2 no baseline" in done.out and not (night / "suite.baseline.yaml").exists()


def test_a_vanished_case_fails_until_that_is_accepted(night, cli):
    (night / "suite.yaml").write_text(SUITE.replace("bpu-x3, ", "") + "    eval: eval.npy\n")
    assert cli(REGRESS).code == 1 and results(night / "out")[BPU]["status"] == "vanished"
    assert cli(f"{REGRESS} --only qnn-htp").code == 0
    assert cli(f"{REGRESS} --update-baseline").code == 0
    assert cli(REGRESS).code == 0 and list(results(night / "out")) == [QNN]


def test_a_broken_model_file_fails_its_cases_and_is_never_accepted(night, cli):
    baseline = (night / "suite.baseline.yaml").read_bytes()
    (night / "net.onnx").write_text("not a model")
    done = cli(f"{REGRESS} --update-baseline")
    assert done.code == 1 and "2 failed" in done.out and "is not a model file" in done.out
    assert (night / "suite.baseline.yaml").read_bytes() == baseline


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--only qnn-hpt", "Did you mean 'qnn-htp'"),
        ("--jobs 0", "at least 1"),
        ("--cache-size nan", "0 or more"),
        ("--ray auto", "names no cluster"),
        ("--ray ''", "names no cluster"),
        ("--junit out", "it is a folder"),
        ("--junit net.onnx/results.xml", "Cannot write"),
        ("--junit net.onnx", "would overwrite"),
        ("--junit suite.baseline.yaml", "would overwrite"),
        ("--history net.onnx", "not a database"),
        ("--baseline suite.yaml --update-baseline", "suite.yaml, line 1"),
    ],
)
def test_a_bad_flag_is_refused_before_any_case_starts(night, cli, flags, words):
    shutil.rmtree(night / "cache")
    done = cli(f"{REGRESS} {flags}")
    assert done.code == 2 and words in done.err and "Converting" not in done.err


def test_a_page_that_no_run_wrote_is_not_overwritten(night, cli):
    (night / "index.html").write_text("mine")
    assert cli(f"{REGRESS} --out .").code == 2 and (night / "index.html").read_text() == "mine"


def test_clear_cache(night, cli):
    assert cli("regress --clear-cache --cache-dir cache").code == 0
    assert not list((night / "cache").iterdir())
