"""Every block of every page is carried out, and every command that the text mentions exists."""

import contextlib
import io
import re

import pytest

from convert.cli import main
from convert.result import Report
from targets import vendor
from targets.base.errors import ToolchainError
from targets.registry import load_target
from tests.docs.belongings import copy_checkout, provide
from tests.docs.pages import PAGES, Block, blocks, code_spans
from tests.docs.reader import Reader

# These download a model, start processes, or import all that a benchmark needs.
SLOW = r"convert (demo|regress)|timm:|torchvision:|hf:|^python|pytest"
RUN_AS_WRITTEN = r"(python|pip|pytest) \S"
TOOLCHAINS = {
    "hb_mapper|bpu-.*--verify": "bpu-x3",
    "onnxruntime_qnn|qnn-.*--verify": "qnn-htp",
    "onert-.*--verify": "onert-cpu",
}


def steps(page):
    """Its blocks, and then the commands of other programs in its text."""
    spans = dict.fromkeys(span for span in code_spans(page) if re.match(RUN_AS_WRITTEN, span))
    return [*blocks(page), *(Block("sh", span) for span in spans if span != "python -m convert")]


def code_of(page):
    return "\n".join(block.code for block in steps(page))


def toolchains(page):
    return [target for pattern, target in TOOLCHAINS.items() if re.search(pattern, code_of(page))]


def marks(page):
    slow = re.search(SLOW, code_of(page), re.MULTILINE)
    return [pytest.mark.vendor] if toolchains(page) else [pytest.mark.slow] if slow else []


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    return Reader(monkeypatch)


@pytest.mark.parametrize("page", [pytest.param(page, marks=marks(page)) for page in PAGES if steps(page)])
def test_a_reader_can_follow_the_page(reader, page):
    for target in map(load_target, toolchains(page)):
        try:
            vendor.toolchain(target).require(target)
        except ToolchainError as error:
            pytest.skip(str(error))
    if re.search(r"^python (?!-m benchmarks)", code_of(page), re.MULTILINE):
        copy_checkout(reader.folder)
    provide(reader.folder, f"net.onnx calib.npy {code_of(page)}")
    for block in steps(page):
        reader.follow(block)


@pytest.mark.parametrize(
    "block",
    [
        Block("sh", "convert check --model net.onnx --traget bpu-x3"),
        Block("sh", "pip install '.[nothing]'"),
        Block("sh", "pulsar2 build --input model.onnx"),
        Block("sh", "make all"),
        Block("yaml", "version: 1\nextends: bpu-x4"),
        Block("text", "never printed"),
        Block("toml", "a = 1"),
    ],
    ids=lambda block: block.code,
)
def test_a_wrong_or_unknown_block_fails(reader, block):
    provide(reader.folder, "net.onnx calib.npy")
    with pytest.raises((AssertionError, KeyError, pytest.fail.Exception)):
        reader.follow(block)


def flags_in(text):
    return set(re.findall(r"--[a-z-]+", text))


@pytest.mark.parametrize(
    "span", sorted({span for page in PAGES for span in code_spans(page) if span.startswith("convert ")})
)
def test_a_command_in_the_text_exists_and_has_those_flags(span):
    """These are outlines, such as `convert check --model M`."""
    with contextlib.redirect_stdout(io.StringIO()) as usage, pytest.raises(SystemExit, match="0"):
        main([*re.findall(r"^convert (\w+)", span), "--help"])
    assert flags_in(span) <= flags_in(usage.getvalue())


def test_every_key_of_the_report_is_described():
    assert set(Report.model_fields) <= set(code_spans("docs/report-json.md"))
