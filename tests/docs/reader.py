"""A reader who does what a page says, from top to bottom, in the current folder."""

import contextlib
import io
import itertools
import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from argparse import ArgumentParser
from pathlib import Path

import pytest

from convert.cli import main
from convert.recipe import read_recipe
from convert.regress.suite import read_suite
from targets.base.yaml_file import read_yaml
from tests.support import ROOT

CLOSED_PROGRAMS = ("pulsar2", "qairt-converter", "qnn-onnx-converter")


class Reader:
    def __init__(self, monkeypatch):
        self.monkeypatch = monkeypatch
        self.folder = Path.cwd()
        self.variables = {}
        self.printed = ""

    def follow(self, block):
        if block.file:
            with (self.folder / block.file).open("a", encoding="utf-8") as file:
                file.write(block.code)
        else:
            ways = {"sh": self._commands, "python": self._python, "yaml": self._yaml, "text": self._output}
            ways[block.language](block)

    def _python(self, block):
        exec(block.code, self.variables)

    def _yaml(self, block):
        """No command uses a file without a name, so it is read as what it looks like."""
        path = self.folder / "unnamed.yaml"
        path.write_text(block.code, encoding="utf-8")
        if "extends" in (keys := read_yaml(path)):
            self.type("convert --model net.onnx --calib calib.npy --effort fast --target unnamed.yaml")
        else:
            (read_suite if "cases" in keys else read_recipe)(path)

    def _output(self, block):
        """The commands above it printed these lines, but for the figures."""
        printed = set(map(_without_figures, self.printed.splitlines()))
        assert [line for line in block.lines if _without_figures(line) not in printed] == [], self.printed

    def _commands(self, block):
        for line in block.lines:
            self.type(line)
        self.monkeypatch.chdir(self.folder)

    def type(self, line):
        for command in line.split("&&"):
            words = shlex.split(os.path.expandvars(command.replace("$PWD", str(Path.cwd()))), comments=True)
            while words and re.match(r"\w+=", words[0]):
                self.monkeypatch.setenv(*words.pop(0).split("=", 1))
            if words:
                # Every environment's programs stand for those that .ci/run has installed.
                self._run([re.sub(r"^python[\d.]+$", "python", Path(words[0]).name), *words[1:]])

    def _run(self, words):
        match words:
            case ["convert" | "npu-convert", *arguments]:
                self._convert(arguments)
            case ["cd", folder]:
                self.monkeypatch.chdir(folder)
            case ["export", setting]:
                self.monkeypatch.setenv(*setting.split("=", 1))
            case ["pip", "install", *arguments]:
                _check_installation(arguments)
            case ["pytest", *arguments]:
                self._process(sys.executable, "-m", "pytest", "--collect-only", "-q", *arguments, cwd=ROOT)
            case ["python", "-m", "venv", folder]:
                Path(folder).mkdir(exist_ok=True)
            case ["python", "-m", module, *arguments] if module.startswith("benchmarks."):
                self._parse(module, arguments)
            case ["python", *arguments]:
                self._process(sys.executable, *arguments)
            case ["hb_mapper", *arguments]:
                from targets.bpu.toolchain import program

                self.monkeypatch.setenv("PATH", str(program().parent), prepend=os.pathsep)
                self._process(program(), *arguments)
            case [name, *_] if name in CLOSED_PROGRAMS:
                self._check_closed(words)
            case _:
                pytest.fail(f"Say in {__file__} how to test `{shlex.join(words)}`.")

    def _convert(self, arguments):
        with contextlib.redirect_stdout(io.StringIO()) as out:
            code = main(arguments)
        assert code == 0, f"convert {shlex.join(arguments)}\n{out.getvalue()}"
        self.printed += out.getvalue()

    def _process(self, *words, cwd=None):
        done = subprocess.run(words, capture_output=True, text=True, cwd=cwd)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        self.printed += done.stdout

    def _parse(self, module, arguments):
        """A benchmark takes minutes, so it stops once it has accepted its arguments."""
        parse = ArgumentParser.parse_args

        def parse_and_stop(parser, *_):
            parse(parser, arguments)
            sys.exit("accepted")

        with self.monkeypatch.context() as patch, pytest.raises(SystemExit, match="accepted"):
            patch.setattr(ArgumentParser, "parse_args", parse_and_stop)
            runpy.run_path(str(ROOT / f"{module.replace('.', '/')}.py"), run_name="__main__")

    def _check_closed(self, words):
        """The program cannot be had, so its command must be one that we print, for files that we wrote."""
        assert f" {shlex.join(words)}\n" in self.printed
        (deploy,) = self.folder.glob("out/**/deploy")
        read = [file for flag, file in itertools.pairwise(words) if "output" not in flag and Path(file).suffix]
        assert read and [file for file in read if not (deploy / file).is_file()] == []


def _without_figures(line):
    return re.sub(r"\d[\d.]*", "0", " ".join(line.split()))


def _check_installation(arguments):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    installed_in_ci = shlex.split((ROOT / ".ci/run").read_text(encoding="utf-8"), comments=True)
    for wanted in arguments:
        if ours := re.fullmatch(rf"(?:\.|{project['name']})(?:\[(.+)\])?", wanted):
            assert set(re.findall(r"\w+", ours[1] or "")) <= set(project["optional-dependencies"])
        else:
            assert wanted in installed_in_ci
