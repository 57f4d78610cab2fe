import unicodedata
from pathlib import Path

import numpy as np
import pytest

from calibrate.samples.labels import Classes
from calibrate.samples.listings import listed_files
from targets.base.errors import InputError
from tests.calibrate.samples.helpers import collect, rows


def save(folder, *names):
    for index, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / name, rows(index + 1)[-1])


def labels_of(source, classes, **options):
    samples = collect(rows(3) + 0.5, source, **options)
    validation = samples.validation(classes)
    return {Path(validation.name(i)).stem: validation.label(i) for i in range(len(validation))}, samples


TABLES = [
    "file,label\na.npy,7\nb c.npy,2\n",
    "\ufeffFile;Label\r\n\r\na.npy;7.0\r\n;\r\nb c.npy;2\r\n",
    "My labels, June\n\nid,Label,width,File Name\n0,7,640,./a.npy\n1,2,480,B C.NPY\n",
    'label\tfile\n7\t"a.npy"\n2\tb c.npy\n',
    "a.npy 7\nb c.npy 2\n",
    "sep=,\nb c.npy , 2,\na.npy, 7,\n",
    "file,class\na.npy,Class_7\nb c.npy,class 2\n",
]
TEN = Classes(10, [(f"class {index}",) for index in range(10)])


@pytest.mark.parametrize("table", TABLES)
def test_a_label_file_however_it_was_saved(tmp_path, table):
    save(tmp_path, "a.npy", "b c.npy")
    (tmp_path / "labels.csv").write_bytes(table.encode())
    assert labels_of(tmp_path, TEN)[0] == {"a": 7, "b c": 2}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a.npy,1\nb.npy,2\na.npy,3\n", "lines 1 and 3"),
        ("a.npy,1\n", r"no label for .*b\.npy"),
        ("a.npy,1,640\nb.npy,2,480\n", "Add a header"),
        ("a.npy,1\nb.npy,10\n", "0 to 9"),
        ("a.npy,1\nb.npy,-1\n", "0 to 9"),
        ("a.npy,1\nb.npy,1.5\n", "neither a class index"),
        ("a.npy,1\nb.npy,2\nTotal,3\n", "line 3"),
    ],
)
def test_doubtful_labels_are_refused(tmp_path, table, message):
    save(tmp_path / "data", "a.npy", "b.npy")
    (tmp_path / "truth.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        labels_of(tmp_path / "data", TEN, labels=tmp_path / "truth.csv")


@pytest.mark.parametrize(
    ("folders", "classes", "expected"),
    [
        (["cat", "dog"], Classes(2), [0, 1]),
        (["cat", "dog"], Classes(2, [("Dog",), ("Cat",)]), [1, 0]),
        (["cat", "dog"], Classes(1000), [None, None]),
        (["cat", "crane"], Classes(3, [("crane",), ("cat",), ("crane",)]), [None, None]),
        (["3", "12"], Classes(20), [3, 12]),
        (["1", "2"], Classes(2), [None, None]),
        ([str(index) for index in range(11)], Classes(11), [None] * 11),
        (["train", "val"], Classes(2), [None, None]),
    ],
)
def test_class_folders_count_only_where_they_are_unambiguous(tmp_path, folders, classes, expected):
    save(tmp_path, *(f"{name}/{name}.npy" for name in folders))
    found, samples = labels_of(tmp_path, classes)
    assert [found[name] for name in folders] == expected
    assert any("not used" in warning for warning in samples.warnings) == (None in expected)


def test_a_faulty_label_file_that_nobody_asked_for_is_left_out(tmp_path):
    save(tmp_path, "a.npy", "b.npy")
    (tmp_path / "labels.csv").write_text("a.npy,1\n")
    found, samples = labels_of(tmp_path, TEN)
    assert found == {"a": None, "b": None} and "no label for" in samples.warnings[-1]


def test_labels_follow_their_samples_through_thinning_and_the_split():
    validation = collect(rows(100), labels=np.arange(100), max_samples=30).validation(Classes(100))
    assert [validation.label(index) for index in range(6)] == [feed["x"][0, 0] for feed in validation]
    with pytest.raises(InputError, match="99 labels"):
        collect(rows(100), labels=np.arange(99))


@pytest.mark.parametrize(
    "text", ["d/a.npy\nd/b.npy", "# samples\r\n\r\n.\\d\\a.npy \r\nd/b.npy\r\n", "x:=d/a.npy\nx:=d/b.npy"]
)
def test_a_list_of_files(tmp_path, text):
    save(tmp_path, "d/a.npy", "d/b.npy", "d/c.npy")
    (tmp_path / "list.txt").write_bytes(text.encode())
    assert listed_files(tmp_path / "list.txt") == [tmp_path / "d/a.npy", tmp_path / "d/b.npy"]
    assert collect(tmp_path / "list.txt", rows(1) + 0.5).ranges == {"x": (0, 1)}


def test_a_missing_file_in_a_list_names_its_line(tmp_path):
    save(tmp_path, "a.npy")
    (tmp_path / "list.txt").write_text("a.npy\n\nb.npy\n")
    with pytest.raises(InputError, match=r"line 3: b\.npy does not exist"):
        collect(tmp_path / "list.txt")


@pytest.mark.parametrize(("on_disk", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_however_they_are_composed(tmp_path, on_disk, typed):
    save(tmp_path, unicodedata.normalize(on_disk, "é.npy"), "b.npy")
    (tmp_path / "list.csv").write_text(unicodedata.normalize(typed, "é.npy,café\nb.npy,tea\n"), encoding="utf-8")
    classes = Classes(2, [("tea",), (unicodedata.normalize(on_disk, "café"),)])
    assert list(labels_of(tmp_path / "list.csv", classes)[0].values()) == [1, 0]


def test_a_no_break_space_in_a_label_file_is_a_space(tmp_path):
    save(tmp_path, "a.npy", "b c.npy")
    (tmp_path / "labels.csv").write_text("a.npy,7\nb\N{NO-BREAK SPACE}c.npy,2\n", encoding="utf-8")
    assert labels_of(tmp_path, TEN)[0] == {"a": 7, "b c": 2}


def test_labels_from_python_may_be_any_iterable_but_a_dict():
    validation = collect(rows(3) + 0.5, rows(2), labels=iter([7, 2])).validation(TEN)
    assert [validation.label(0), validation.label(1)] == [7, 2]
    for labels in (5, {0: 7, 1: 2}):
        with pytest.raises(InputError, match="one label per sample"):
            collect(rows(2), labels=labels)


def test_one_batch_of_a_data_loader_brings_its_labels():
    validation = collect(rows(3) + 0.5, [rows(2), np.array([7, 2])]).validation(TEN)
    assert [validation.label(0), validation.label(1)] == [7, 2]
