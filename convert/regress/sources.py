"""All that a case's result depends on: its files, settings and target, the libraries, and our own source."""

import functools
import importlib.metadata
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from calibrate.samples.folders import walk
from calibrate.samples.listings import listed_files
from calibrate.samples.user_code import names_code, split_spec
from convert.options import Options
from convert.recipe import moved_paths
from convert.regress.cache import Cache
from convert.regress.files import digest, file_digest
from convert.regress.records import Origin
from targets.base.errors import InputError
from targets.base.yaml_file import read_yaml
from targets.registry import builtin_files, locate
from targets.schema import Target

_PACKAGES = ("calibrate", "convert", "quantize", "targets")
_LIBRARIES = (
    *("ml-dtypes", "numpy", "onnx", "onnx-ir", "onnxruntime", "onnxscript", "scipy"),
    *("pillow", "safetensors", "timm", "torch", "torchvision", "transformers"),
)
_OURSELVES = "npu-convert"
_SAMPLE_KEYS = ("calib", "eval", "labels")
# A file that changed this recently could change again without its times showing it.
_SETTLED_NS = 2 * 10**9


def with_paths(options: Options, move: Callable[[str], str]) -> Options:
    return options.model_copy(update=moved_paths(_stated(options), Path(), move))


def absolute(text: str) -> str:
    """A link to a file keeps its own name, which says what the file holds."""
    path = Path(text)
    return str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)


def named_paths(options: Options) -> list[tuple[str, Path]]:
    """Each option that names a file or a folder, with its path."""
    found = []
    for key, value in _stated(options).items():

        def note(text: str, key: str = key) -> str:
            found.append((key, split_spec(text)[0] if names_code(text) else Path(text)))
            return text

        moved_paths({key: value}, Path(), note)
    return found


def software() -> dict[str, str]:
    """Versions by name. Ours ends in a digest of the source, since a checkout changes under one version."""
    versions = {}
    for name in (*_LIBRARIES, _OURSELVES):
        try:
            versions[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            continue
    root = Path(__file__).parents[2]
    files = [file for name in _PACKAGES for file in _files_in(root / name)]
    content = digest({file.relative_to(root).as_posix(): file_digest(file) for file in files})
    return versions | {_OURSELVES: f"{versions.get(_OURSELVES, '0')}+{content[:8]}"}


def table_digests(target: Target) -> dict[str, str]:
    """One for each op and for each other part, so that a change can be named."""
    parts = target.model_dump(mode="json", exclude={"name", "aliases", "description"})
    return {name: digest(part)[:8] for name, part in (parts.pop("ops") | parts).items()}


class Sources:
    """Reads each file once a run, and not at all while its size and times are those that the cache has seen."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self.software = software()
        self._states: dict[Path, tuple[int, ...]] = {}
        self._files = functools.cache(self._find_files)
        self._digest = functools.cache(self._content_digest)
        self._revision = functools.cache(_hub_revision)

    def files(self, options: Options) -> list[Path]:
        """Every file that a case reads."""
        return list(dict.fromkeys(file for key, path in named_paths(options) for file in self._files(key, path)))

    def origin(self, options: Options, table: dict[str, str]) -> Origin:
        contents: dict[str, str] = {}
        for key, path in named_paths(options):
            try:
                contents[key] = self._digest(key, path)
            except OSError as error:
                raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
        recipe = with_paths(options, lambda text: Path(text).name).model_dump(
            mode="json", exclude_defaults=True, exclude={"model", "target", "precision", *_SAMPLE_KEYS}
        )
        recipe |= {key: f"{recipe[key]} ({content})" for key, content in contents.items() if key in recipe}
        validation = [contents.get("eval"), contents.get("labels")]
        return Origin(
            model=contents.get("model") or digest([options.model, self._revision(str(options.model))]),
            calibration=contents["calib"],
            validation=digest(validation) if any(validation) else "",
            target=digest(table),
            recipe=recipe,
            libraries=" ".join(f"{name}=={version}" for name, version in self.software.items() if name != _OURSELVES),
            source=self.software[_OURSELVES],
        )

    def unchanged(self, options: Options) -> bool:
        """Whether a case's files are still those that its origin was taken from."""
        try:
            return all(_state(file) == self._states[file] for file in self.files(options))
        except OSError:
            return False

    def _find_files(self, key: str, path: Path) -> list[Path]:
        if path.is_dir():
            return _files_in(path)
        if key == "target":
            return list(_target_files(path))
        if path.suffix.lower() == ".py":
            packages = (file.parent for file in sorted(path.parent.glob("*/__init__.py")))
            return [*sorted(path.parent.glob("*.py")), *(f for p in packages for f in sorted(p.rglob("*.py")))]
        if key == "model":
            names = self._remembered("external data", [path], lambda: _external_data(path))
            return [path, *(file for name in names if (file := path.parent / name).is_file())]
        if key in ("calib", "eval"):
            return [path, *(Path(absolute(str(file))) for file in listed_files(path))]
        return [path]

    def _content_digest(self, key: str, path: Path) -> str:
        """Names count inside a folder, where they give the order and the classes."""
        files = self._files(key, path)
        names = [file.relative_to(path).as_posix() for file in files] if path.is_dir() else path.suffix.lower()
        return digest([names, self._remembered("content", files, lambda: list(map(file_digest, files)))])

    def _remembered(self, what: str, files: list[Path], find: Callable[[], list[str]]) -> list[str]:
        states = {str(file): self._states.setdefault(file, _state(file)) for file in files}
        key = digest([what, states])
        if (stored := self._cache.get(key)) is not None:
            return list(json.loads(stored))
        settled = all(time.time_ns() - changed > _SETTLED_NS for changed, *_ in states.values())
        found = find()
        if settled:
            self._cache.put(key, json.dumps(found).encode())
        return found


def _state(file: Path) -> tuple[int, ...]:
    stat = file.stat()
    return stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size, stat.st_ino


def _stated(options: Options) -> dict[str, Any]:
    return {key: value for key, value in options if value is not None}


def _files_in(folder: Path) -> list[Path]:
    return [file for file in walk(folder) if "__pycache__" not in file.parts and file.is_file()]


def _target_files(path: Path) -> Iterator[Path]:
    found: Path | None = path
    while found is not None and found not in builtin_files().values():
        yield Path(absolute(str(found)))
        parent = read_yaml(found).get("extends")
        found = None if parent is None else locate(str(parent), found.parent)


def _external_data(path: Path) -> list[str]:
    """A file that is no ONNX model has none. If it should be one, its case will say so."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    except DecodeError:
        return []
    tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
    names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    # Loading refuses data outside the model's folder, so it must not be read or sent to a cluster either.
    return sorted(name for name in names if not Path(name).is_absolute() and ".." not in Path(name).parts)


def _hub_revision(model: str) -> str | None:
    """A Hugging Face name may get new weights any day. timm and torchvision names are fixed by their versions."""
    library, _, name = model.partition(":")
    if library.lower() != "hf":
        return None
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name.strip(), "config.json")).parent.name
    except (OSError, ValueError):  # the case will fail, and say why
        return None
