import os
import shutil
from pathlib import Path

import numpy as np
import onnx_ir as ir
import pytest

from convert.regress import sources
from convert.regress.cache import Cache
from convert.regress.sources import Sources, table_digests
from convert.regress.suite import read_suite
from tests.convert.tiny import cnn, samples


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A case whose files name other files."""
    monkeypatch.setattr(sources, "_SETTLED_NS", 0)
    folder = tmp_path / "project"
    for name in ("calib/cat", "eval", "code"):
        (folder / name).mkdir(parents=True)
    ir.save(cnn(), folder / "net.onnx", external_data="net.data", size_threshold_bytes=0)
    for name in ("calib/cat/0.npy", "eval/0.npy"):
        np.save(folder / name, samples(1))
    texts = {
        "list.txt": "eval/0.npy\n",
        "base.yaml": "version: 1\nextends: bpu-x3\nfallback: true\n",
        "chip.yaml": "version: 1\nextends: base.yaml\n",
        "code/score.py": "from helper import LIMIT\n",
        "code/helper.py": "LIMIT = 1\n",
        "suite.yaml": "defaults: {calib: calib, eval: list.txt, target: chip.yaml}\n"
        "cases: [{model: net.onnx, metric: 'code/score.py:f'}]",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    return folder


def origin_of(folder):
    [case] = read_suite(folder / "suite.yaml", trust_pickle=True)
    return Sources(Cache(folder.parent / "cache")).origin(case.options, table_digests(case.target))


def test_every_file_that_a_case_reads_is_found(project):
    [case] = read_suite(project / "suite.yaml", trust_pickle=True)
    found = Sources(Cache(project.parent / "cache")).files(case.options)
    assert set(found) == {path.resolve() for path in project.rglob("*") if path.is_file() and path.stem != "suite"}


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("net.data", "model"),
        ("calib/cat/0.npy", "calibration"),
        ("eval/0.npy", "validation"),
        ("code/helper.py", "recipe"),
    ],
)
def test_a_changed_byte_changes_its_part_of_the_origin_even_with_the_old_size_and_date(project, name, part):
    before, path = origin_of(project), project / name
    stat, data = path.stat(), path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert {key for key, value in origin_of(project) if value != getattr(before, key)} == {part}


def test_a_renamed_class_folder_and_a_changed_parent_target_count(project):
    before = origin_of(project)
    (project / "calib/cat").rename(project / "calib/dog")
    (project / "base.yaml").write_text("version: 1\nextends: bpu-x3\nfallback: false\n")
    now = origin_of(project)
    assert now.calibration != before.calibration and now.target != before.target


def test_another_checkout_has_the_same_origin(project):
    assert origin_of(Path(shutil.copytree(project, project.with_name("elsewhere")))) == origin_of(project)


def test_a_file_that_is_replaced_during_a_run_is_noticed(project):
    [case] = read_suite(project / "suite.yaml", trust_pickle=True)
    seen = Sources(Cache(project.parent / "cache"))
    seen.origin(case.options, {})
    assert seen.unchanged(case.options)
    np.save(project / "eval/0.npy", samples(2))
    assert not seen.unchanged(case.options)
