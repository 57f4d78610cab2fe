"""Telling model files apart by their content."""

import zipfile
from pathlib import Path
from typing import Literal

from calibrate.samples.user_code import names_code
from targets.base.errors import InputError

Format = Literal["onnx", "pickle", "torchscript", "exported", "safetensors"]

LARGEST_UNPACKED = 64 << 30
# Weights barely compress, so a large archive that shrinks more than this is not a model.
_MOST_COMPRESSION = 200
ACCEPTED = (
    "A model is an ONNX file, a file from torch.save, torch.jit.save or torch.export.save, a safetensors file, "
    "a Hugging Face folder, or timm:NAME, torchvision:NAME or hf:NAME."
)
_ARCHIVE_MARKS: dict[str, Format] = {"archive_format": "exported", "constants.pkl": "torchscript", "data.pkl": "pickle"}


def format_of(path: Path) -> Format:
    if names_code(path):
        raise InputError(f"{path} is Python code. Give it as --arch file.py:Class, and its weights as --model.")
    try:
        with path.open("rb") as file:
            head = file.read(64)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. {ACCEPTED}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if not head:
        raise InputError(f"{path} is empty. Copy or save the model again.")
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the model itself. Run 'git lfs pull'.")
    if head.startswith(b"PK"):
        return _archive_format(path)
    if head[8:10] == b'{"' and head[4:8] == bytes(4):
        return "safetensors"
    if head[0] == 0x80 and head[1:2] in b"\x02\x03\x04\x05":
        return "pickle"
    if head[0] == 0x08:  # protobuf field 1, the IR version
        return "onnx"
    raise InputError(f"{path} is not a model file. {ACCEPTED}")


def _archive_format(path: Path) -> Format:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
        raise InputError(f"{path} is cut short or damaged. Copy or save the model again.") from error
    unpacked = sum(member.file_size for member in members)
    if unpacked > min(LARGEST_UNPACKED, max(1 << 30, _MOST_COMPRESSION * path.stat().st_size)):
        raise InputError(
            f"{path} unpacks to {unpacked >> 20:,} MB. The limit is {LARGEST_UNPACKED >> 30} GB, "
            f"and {_MOST_COMPRESSION} times the size of the file."
        )
    names = {member.filename.partition("/")[2] for member in members}
    for mark, found in _ARCHIVE_MARKS.items():
        if mark in names:
            return found
    raise InputError(f"{path} is a zip archive that holds no PyTorch model. {ACCEPTED}")
