"""The baseline, the cache and the history."""

import itertools
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from convert.regress.baseline import read_baseline, replace_in_baseline, sidecar_of
from convert.regress.cache import Cache
from convert.regress.history import History
from convert.regress.summary import CaseResult, Summary
from targets.base.errors import InputError
from tests.convert.regress.support import known


def case(value):
    return known({"kl": value, "segments": 1}, {"kl": [value, None]}, origin={"recipe": {"outputs": ["a", "no"]}})


def test_a_baseline_reads_back_and_its_bytes_depend_on_its_content_alone(tmp_path):
    first, second = tmp_path / "a.yaml", tmp_path / "b.yaml"
    replace_in_baseline(first, {"b": case(1e-7), "a": case(2.0)}, [])
    replace_in_baseline(second, {"a": case(2.0), "b": case(5.0), "c": case(3.0)}, [])
    replace_in_baseline(second, {"b": case(1e-7)}, ["c"])
    assert read_baseline(first) == {"a": case(2.0), "b": case(1e-7)}
    assert first.read_bytes() == second.read_bytes()
    assert sidecar_of(first).read_bytes() == sidecar_of(second).read_bytes()


@pytest.mark.parametrize("survived", range(3))
def test_an_update_that_stops_at_any_step_leaves_a_whole_pair(tmp_path, monkeypatch, survived):
    path, steps, replace = tmp_path / "a.yaml", itertools.count(), Path.replace
    replace_in_baseline(path, {"a": case(1.0)}, [])

    def stopping(source, destination):
        if next(steps) == survived:
            raise KeyboardInterrupt
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", stopping)
    with pytest.raises(KeyboardInterrupt):
        replace_in_baseline(path, {"a": case(2.0)}, [])
    assert read_baseline(path) == {"a": case(2.0 if survived == 2 else 1.0)}


def test_updates_at_once_lose_nothing(tmp_path):
    path = tmp_path / "a.yaml"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: replace_in_baseline(path, {f"c{index}": case(index + 0.5)}, []), range(4)))
    assert read_baseline(path) == {f"c{index}": case(index + 0.5) for index in range(4)}


def test_a_damaged_baseline_or_sidecar_is_named(tmp_path):
    path = tmp_path / "a.yaml"
    replace_in_baseline(path, {"a": case(1.0)}, [])
    text = path.read_text()
    for old, new in (("kl: 1.0", "kl: .nan"), ("kl: 1.0", "lk: 1.0"), ("version: 1", "version: 2")):
        path.write_text(text.replace(old, new))
        with pytest.raises(InputError, match=r"a\.yaml, line \d"):
            read_baseline(path)
    path.write_text(text)
    sidecar_of(path).write_bytes(sidecar_of(path).read_bytes()[:-9])
    with pytest.raises(InputError, match=r"a\.json\.gz is damaged"):
        read_baseline(path)


def test_a_damaged_or_misplaced_cache_entry_is_a_miss(tmp_path):
    cache = Cache(tmp_path)
    cache.put("a", b"result" * 50)
    whole = (tmp_path / "a.entry").read_bytes()
    assert cache.get("a") == b"result" * 50
    for damaged in (b"", whole[:-1], whole[:9] + bytes([whole[9] ^ 1]) + whole[10:]):
        (tmp_path / "a.entry").write_bytes(damaged)
        assert cache.get("a") is None
    (tmp_path / "b.entry").write_bytes(whole)
    assert cache.get("b") is None


def test_the_cache_drops_what_was_used_longest_ago_and_only_its_own_files(tmp_path):
    cache = Cache(tmp_path, size_gb=2500 / 2**30)
    (tmp_path / "notes.txt").write_text("mine")
    for age, key in enumerate("abc"):
        cache.put(key, os.urandom(1000))
        os.utime(tmp_path / f"{key}.entry", (age, age))
    cache.get("a")
    cache.trim()
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]
    assert cache.clear() > 2000
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def summary(kl, suite="nightly"):
    cases = (CaseResult(name="a", status="passed", figures={"kl": kl}),)
    return Summary(suite=suite, started="", seconds=1, passed=True, baseline="", baseline_updated=False, cases=cases)


def test_trends_are_the_latest_runs_of_this_suite(tmp_path):
    history = History(tmp_path / "history.sqlite")
    for run in (summary(1), summary(2), summary(9, "other"), summary(3)):
        history.add(run)
    assert [point.figures["kl"] for point in history.trends(summary(0), 2)["a"]] == [2, 3]


def test_runs_at_once_all_reach_a_new_history(tmp_path):
    history = History(tmp_path / "history.sqlite")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(history.add, map(summary, range(8))))
    assert sorted(point.figures["kl"] for point in history.trends(summary(0), 99)["a"]) == list(range(8))


def test_another_program_s_database_is_left_alone(tmp_path):
    path = tmp_path / "theirs.sqlite"
    sqlite3.connect(path).execute("CREATE TABLE orders (id)").connection.close()
    before = path.read_bytes()
    with pytest.raises(InputError, match="--history"):
        History(path).check()
    assert path.read_bytes() == before
