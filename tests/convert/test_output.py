import json
import subprocess
import sys
from pathlib import Path

import pytest

from convert.output import check_output_folder, staged
from targets.base.errors import InputError
from tests.convert.tiny import snapshot
from tests.support import ROOT


def write(out, text, *names):
    with staged(out) as folder:
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        (folder / "report.json").write_text(json.dumps({"files": [*names, "report.json"]}))


def test_nothing_appears_until_the_end(tmp_path):
    with staged(tmp_path / "a/b") as folder:
        (folder / "x").write_text("new")
        assert not (tmp_path / "a").exists()
    assert snapshot(tmp_path) == {"a": None, "a/b": None, "a/b/x": b"new"}


def test_our_stale_files_go_and_the_users_stay(tmp_path):
    write(tmp_path, "old", "deploy/a", "deploy/stale", "gone/stale")
    (tmp_path / "deploy/mine").write_text("mine")
    (tmp_path / "deploy/b").write_text("mine too")
    write(tmp_path, "new", "deploy/a", "deploy/b")
    found = {name: data for name, data in snapshot(tmp_path).items() if name != "report.json"}
    expected = {"deploy/a": b"new", "deploy/b": b"new", "deploy/b.yours": b"mine too", "deploy/mine": b"mine"}
    assert found == {"deploy": None, **expected}


@pytest.mark.parametrize("step", range(6))
def test_an_interrupt_while_moving_leaves_the_earlier_results(tmp_path, monkeypatch, step):
    write(tmp_path, "old", "a", "deploy/stale")
    before, rename, calls = snapshot(tmp_path), Path.rename, iter(range(100))

    def interrupted(source, destination):
        rename(source, destination)
        if next(calls) == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, "new", "a", "other/b")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("step", [4])
def test_a_run_killed_while_moving_is_taken_back_by_the_next(tmp_path, step):
    write(tmp_path, "old", "a", "deploy/stale")
    before = snapshot(tmp_path)
    script = f"""
import os, pathlib
from tests.convert.test_output import write
rename, calls = pathlib.Path.rename, iter(range(100))
pathlib.Path.rename = lambda *paths: os._exit(9) if next(calls) == {step} else rename(*paths)
write(pathlib.Path({str(tmp_path)!r}), "new", "a", "other/b")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 9
    assert not (tmp_path / "report.json").exists()
    check_output_folder(tmp_path)
    assert snapshot(tmp_path) == before


def test_two_runs_into_one_new_folder_leave_one_whole_result(tmp_path):
    with staged(tmp_path / "out") as folder:
        write(tmp_path / "out", "other", "a")
        (folder / "report.json").write_text("last")
    assert snapshot(tmp_path) == {"out": None, "out/report.json": b"last"}


def test_a_listing_cannot_reach_outside_the_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "precious").write_text("mine")
    listing = {"files": ["report.json", "../precious", str(tmp_path / "precious")]}
    (tmp_path / "out/report.json").write_text(json.dumps(listing))
    write(tmp_path / "out", "new", "a")
    assert (tmp_path / "precious").read_text() == "mine"


def test_what_a_killed_run_staged_is_cleared_but_not_a_living_runs(tmp_path):
    (tmp_path / ".npu-convert-killed/new").mkdir(parents=True)
    with staged(tmp_path) as living:
        write(tmp_path, "new", "a")
        assert living.exists()
    assert not list(tmp_path.glob(".npu-convert-*"))


def test_a_folder_that_cannot_take_the_results_is_refused(tmp_path):
    (tmp_path / "recipe.yaml").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        check_output_folder(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        check_output_folder(tmp_path / "recipe.yaml/out")
