import shlex
from types import SimpleNamespace

import pytest

from convert.cli import main
from tests.convert.tiny import write_inputs


@pytest.fixture
def here(tmp_path, monkeypatch):
    """The current folder, which holds net.onnx and calib.npy."""
    monkeypatch.chdir(tmp_path)
    write_inputs(tmp_path)
    return tmp_path


@pytest.fixture
def cli(capsys):
    """Runs a command line, and gives its exit code and what it printed."""

    def run(line):
        code = main(shlex.split(line))
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run
