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
    if (named := _BY_NAME.fullmatch(str(model))) and not os.path.lexists(path):
        return _pytorch().from_library(named[1].lower(), named[2].strip(), arch_args or {})
    if os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it does not raise)
        if not (path / "config.json").is_file():
            raise InputError(f"{path} is a folder without a config.json. Name the model file in it.")
        return _pytorch().from_library("hf", str(path), arch_args or {})
    kind = format_of(path)
    if arch and kind in ("onnx", "torchscript", "exported"):
        raise InputError(f"{path} holds its own architecture, so --arch does not apply. Leave it out.")
    if kind == "onnx":
        return OnnxModel(read_onnx(path), path.stem, str(path))
    return _pytorch().from_file(path, kind, arch, arch_args or {}, trust_pickle)


def _pytorch() -> Any:
    from convert.loading.pytorch import opening  # imports PyTorch, which takes seconds

    return opening
