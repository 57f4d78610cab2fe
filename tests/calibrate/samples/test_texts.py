import numpy as np
import pytest

from calibrate.samples.pretrained import read_sound
from calibrate.samples.texts import text_source
from targets.base.errors import InputError

TEXTS = ['"good", she said', "bad; 2 stars"]
FILES = [
    ("a.tsv", '"good", she said\t1\nbad; 2 stars\t0\n'),
    ("a.tsv", '\ufeffReviews\r\n\r\nLabel\tSentence\r\n1\t"""good"", she said"\r\n0\tbad; 2 stars\r\n'),
    ("a.tsv", 'Reviews\n"good", she said\t1.000000000000000000e+00\nbad; 2 stars\t0E+00\n'),
    ("a.csv", 'id,text,label\n5,"""good"", she said",1\n6,bad; 2 stars,0\n'),
    ("a.csv", 'text;label\n"""good"", she said";1\n"bad; 2 stars";0\n'),
    ("a.jsonl", '{"text": "\\"good\\", she said", "label": 1}\n\n{"text": "bad; 2 stars", "label": 0}\n'),
    ("a.jsonl", '{"text": " \\"good\\", she said", "label": 1}\n{"text": "bad; 2 stars ", "label": "0"}'),
]


@pytest.mark.parametrize(("name", "content"), FILES)
def test_texts_with_labels(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    source = text_source(tmp_path / name)
    assert [source.read(index) for index in range(len(source))] == TEXTS
    assert list(source.labels) == [1, 0]


def test_each_line_of_a_text_file_is_one_text(tmp_path):
    (tmp_path / "a.txt").write_bytes(("\ufeff" + "\r\n\r\n".join(TEXTS)).encode())
    source = text_source(tmp_path / "a.txt")
    assert [source.read(index) for index in range(len(source))] == TEXTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"text,label\ngood, really,1\n", "line 2 has more cells"),
        (b"text,label\ngood,1\n```\n", "line 3 lacks"),
        (b"good,1\nfine,1\nTotal,2\n", "line 3 is a spreadsheet"),
        (b"label\n1\n0\n", "no column called 'text'"),
        (b'"good\nindeed"\t1\nbad\t0\n', "line 1"),
        (b"good,1\nbad\nfine,0\n", "line 2"),
        (b'text,label\n"good,1\nbad,0\n', "quotation"),
        ("text\ngut für dich".encode("cp1252"), "UTF-8"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        text_source(tmp_path / "a.csv")


def test_unseen_characters_do_not_change_a_text(tmp_path):
    (tmp_path / "a.txt").write_text("cafe\u0301\u00a0noir", encoding="utf-8")
    assert text_source(tmp_path / "a.txt").read(0) == "caf\u00e9 noir"


def test_sound_is_mixed_down_and_resampled(tmp_path):
    soundfile = pytest.importorskip("soundfile")
    tone = np.sin(2 * np.pi * 440 * np.arange(44_100) / 44_100)
    soundfile.write(tmp_path / "a.wav", np.stack([tone, 0 * tone], axis=1), 44_100)
    expected = np.sin(2 * np.pi * 440 * np.arange(16_000) / 16_000) / 2
    np.testing.assert_allclose(read_sound(tmp_path / "a.wav", 16_000)[50:-50], expected[50:-50], atol=2e-3)
