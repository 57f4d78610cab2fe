"""TorchScript and `torch.export` archives. Both hold a program, which must do nothing but compute."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.jit._serialization import load as load_script  # torch.jit has no such name from PyTorch 2.16

from calibrate.samples.user_code import describe
from targets.base.errors import InputError

_FILE_ACCESS = re.compile(rb"\b(?:save|from_file)\b")
_PLAIN_MEMBER = re.compile(
    r"archive_format|archive_version|byteorder|\.data/\w+|extra/.*|models/\w+\.json|data/sample_inputs/\w+\.pt"
    r"|data/(?:weights|constants)/(?:(?:weight|tensor)_\d+|\w+_config\.json)"
)
_OPERATOR = re.compile(
    r"torch\.ops\.(?:aten|higher_order|prims|quantized_decomposed|torchvision)\.(?!from_file|save)\w+(?:\.\w+)?"
    r"|_operator\.(?:getitem|add|sub|mul|floordiv|truediv|mod|pow|neg|eq|ne|lt|le|gt|ge|and_|or_)"
    r"|torch\.sym_\w+|math\.(?:trunc|ceil|floor)"
)
# PyTorch hands size expressions to `eval`, and writes names into the Python that it generates.
_EXPRESSION = re.compile(
    r"(?:Symbol\('[a-z]+\d+'|(?:Add|Mul|Pow|Integer|Rational|FloorDiv|CeilDiv|Mod|PythonMod|Max|Min|Equality"
    r"|Unequality|(?:Strict)?(?:Less|Greater)Than)\(|[a-z]+=(?:True|False)|[-\d,) ])*"
)
_NAME = re.compile(r"[\w.+,>\- ]*")


def load_torchscript(path: Path, trust: bool) -> torch.nn.Module:
    try:
        with zipfile.ZipFile(path) as archive:
            code = (archive.read(name) for name in archive.namelist() if name.endswith(".py"))
            if not trust and any(map(_FILE_ACCESS.search, code)):
                raise _needs_consent(path, "its code reads or writes files")
        return load_script(path, map_location="cpu")
    except (RuntimeError, ValueError, zipfile.BadZipFile, torch.jit.Error) as error:
        raise InputError(f"{path} does not load as TorchScript: {describe(error)}") from error


def load_exported(path: Path, trust: bool) -> torch.export.ExportedProgram:
    try:
        if not trust and (doubt := next(_doubts(path), None)):
            raise _needs_consent(path, doubt)
        with path.open("rb") as file:  # by name, PyTorch insists on the ending .pt2
            program = torch.export.load(file)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} does not load with torch.export.load ({describe(error)}). "
            f"Save it again with PyTorch {torch.__version__}."
        ) from error
    program._guards_code = []  # Python source, which only checks input sizes
    return program


def _needs_consent(path: Path, reason: str) -> InputError:
    return InputError(f"Loading {path} could run its own code: {reason}. If you trust the file, add --trust-pickle.")


def _doubts(path: Path) -> Iterator[str]:
    with zipfile.ZipFile(path) as archive:
        if len({name.lower() for name in archive.namelist()}) < len(archive.namelist()):
            yield "it holds two files of one name"
        for member in archive.namelist():
            name = member.partition("/")[2]
            if not _PLAIN_MEMBER.fullmatch(name):
                yield f"it holds {name}"
            elif name.endswith(".json") and not name.startswith("extra/"):
                yield from _doubts_in(json.loads(archive.read(member)), "")
            elif name.startswith("data/sample_inputs/") and not _only_tensors(archive.read(member)):
                yield "its example inputs are not plain tensors"


def _only_tensors(data: bytes) -> bool:
    try:
        if data:
            torch.load(io.BytesIO(data), weights_only=True)
    except Exception:  # PyTorch answers any failure here by loading again without the restriction
        return False
    return True


def _doubts_in(data: Any, key: str) -> Iterator[str]:
    if key in ("guards_code", "stack_trace", "nn_module_stack", "torch_fn", "source_fn_stack", "from_node", "custom"):
        return
    if isinstance(data, dict):
        for inner, value in data.items():
            yield from _doubts_in(inner, "")
            yield from _doubts_in(value, inner)
    elif isinstance(data, list):
        for value in data:
            yield from _doubts_in(value, key)
    elif key == "use_pickle" and data:
        yield "it holds pickled objects"
    elif isinstance(data, str):
        if key in ("in_spec", "out_spec", "context") and data.startswith(("[", "{")):
            yield from _doubts_in(json.loads(data), "")
        elif key == "default_factory_module" or not _pattern_for(key).fullmatch(data):
            yield f"its graph has the {key or 'name'} {data[:60]!r}"


def _pattern_for(key: str) -> re.Pattern[str]:
    patterns = {"target": _OPERATOR, "as_operator": _OPERATOR, "expr_str": _EXPRESSION}
    return patterns.get(key, _NAME)
