"""Opening whatever `--model` names."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir

from convert.loading.base import Loaded
from convert.loading.formats import format_of
from convert.loading.onnx_file import OnnxModel, read_onnx
from targets.base.errors import InputError

_BY_NAME = re.compile(r"(timm|torchvision|hf):(.*)", re.IGNORECASE)


def open_model(model: Any, arch: str | None, arch_args: Mapping[str, Any] | None, trust_pickle: bool) -> Loaded:
    if isinstance(model, onnx.ModelProto | ir.Model):
        return OnnxModel(model.clone() if isinstance(model, ir.Model) else ir.from_proto(model), "model", "The model")
    if not isinstance(model, str | os.PathLike):
        return _pytorch().from_object(model, arch, arch_args or {})
    path = Path(model).expanduser()
    if (named := _library_name(str(model), path)) is not None:
        _refuse_arch(model, arch)
        return _pytorch().from_library(*named, arch_args or {})
    kind = format_of(path)
    if kind in ("onnx", "torchscript", "exported"):
        _refuse_arch(path, arch or arch_args)
    if kind == "onnx":
        return OnnxModel(read_onnx(path), path.stem, str(path))
    return _pytorch().from_file(path, kind, arch, arch_args or {}, trust_pickle)


def _library_name(given: str, path: Path) -> tuple[str, str] | None:
    """The library that loads this model and what it calls it. None for a file."""
    if (named := _BY_NAME.fullmatch(given)) and not os.path.lexists(path):
        return named[1].lower(), named[2].strip()
    if not os.path.isdir(path):  # noqa: PTH112 - Path raises on a long name
        return None
    if not (path / "config.json").is_file():
        raise InputError(f"{path} is a folder without a config.json. Name the model file in it.")
    return "hf", str(path)


def _refuse_arch(model: object, arch: object) -> None:
    if arch:
        raise InputError(f"{model} has its own architecture. Leave out --arch and its arguments.")


def _pytorch() -> Any:
    from convert.loading.pytorch import opening  # imports PyTorch, which takes seconds

    return opening
