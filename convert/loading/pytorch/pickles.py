"""Files from `torch.save`, loaded so that none of their code runs without consent."""

import pickle
import types
import zipfile
from pathlib import Path
from typing import IO, Any

import torch
from torch._utils import IMPORT_MAPPING, NAME_MAPPING
from torch._weights_only_unpickler import _get_allowed_globals

from calibrate.samples.user_code import describe, importable
from convert.loading.pytorch.allowed import IMPLIED, allowed
from targets.base.errors import InputError

# The format before zip files: a magic number, a version, the system's sizes, and then the object.
_LEGACY_PICKLES = 4
_CONSENT = "If you trust where the file came from, add --trust-pickle."


def load_pickle(path: Path, trust: bool, definitions: types.ModuleType | None = None) -> Any:
    """`definitions` is the file named by `--arch`, which may hold the classes that the pickle needs."""
    options: dict[str, Any] = {"map_location": "cpu", "mmap": zipfile.is_zipfile(path)}
    try:
        if trust:
            with importable(path.parent), importable(Path.cwd()):
                return torch.load(path, weights_only=False, pickle_module=_finder(path, definitions), **options)
        present = torch.serialization.get_safe_globals()  # leaving the context would take these away too
        entries: list[Any] = [*_vetted(path), *IMPLIED]
        with torch.serialization.safe_globals([entry for entry in entries if entry not in present]):
            return torch.load(path, weights_only=True, **options)
    except InputError:
        raise
    except Exception as error:  # a pickle can fail in any way that the code it calls can
        if not trust and "weights_only" in str(error):
            raise InputError(f"{path} cannot be loaded without letting it run code. {_CONSENT}") from error
        raise InputError(
            f"{path} is damaged, or was not written by torch.save ({describe(error)}). Copy or save it again."
        ) from error


def _vetted(path: Path) -> list[tuple[Any, str]]:
    approved, refused = [], []
    for (module, name), called in _globals(path).items():
        if (full := f"{module}.{name}") in _get_allowed_globals():
            continue
        try:
            found = allowed(module, name, called)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"{path} needs {full}, which is not installed ({describe(error)}). Install the version of "
                f"{module.partition('.')[0]} that saved it, or save the state dict and give --arch."
            ) from error
        if found is None:
            refused.append(full)
        else:
            approved.append((found, full))
    if refused:
        raise InputError(
            f"Loading {path} would run code other than the layers of torch, torchvision, timm and transformers: "
            f"{', '.join(refused[:4])}. {_CONSENT} Where a class of your own cannot be imported, "
            "also give --arch path/to/file.py:Class."
        )
    return approved


def _globals(path: Path) -> dict[tuple[str, str], bool]:
    """Everything that the pickle names, and whether it calls it. Found by loading it with dummies in their place."""
    found: dict[tuple[str, str], bool] = {}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            member = next(name for name in archive.namelist() if name.partition("/")[2] == "data.pkl")
            with archive.open(member) as stream:
                _Rehearsal(stream, found).load()
    else:
        with path.open("rb") as stream:
            for _ in range(_LEGACY_PICKLES):
                _Rehearsal(stream, found).load()
    return found


class _Dummy:
    def __init__(self, *_: Any, **__: Any) -> None: ...

    def _ignore(self, *_: Any) -> None: ...

    __setstate__ = __setitem__ = __call__ = append = extend = add = _ignore


class _Rehearsal(pickle.Unpickler):
    def __init__(self, stream: IO[bytes], found: dict[tuple[str, str], bool]) -> None:
        super().__init__(stream, encoding="latin1")
        self._found = found

    def persistent_load(self, key: Any) -> Any:
        return key[1] if key[0] == "module" else None  # the old format names a layer's class this way

    def find_class(self, module: str, name: str) -> type:
        key = NAME_MAPPING.get((module, name), (IMPORT_MAPPING.get(module, module), name))
        found = self._found
        found.setdefault(key, False)

        class Recorder(_Dummy):
            def __init__(self, *_: Any, **__: Any) -> None:  # restoring an object calls only `__new__`
                found[key] = True

        return Recorder


def _finder(path: Path, definitions: types.ModuleType | None) -> types.ModuleType:
    """A stand-in for the `pickle` module that also looks for classes in `definitions`."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            try:
                return super().find_class(module, name)
            except (ImportError, AttributeError) as error:
                if hasattr(definitions, name):
                    return getattr(definitions, name)
                raise InputError(
                    f"{path} needs {module}.{name}, which cannot be imported ({describe(error)}). Name the file that "
                    f"defines it with --arch path/to/file.py:{name}, or put its package on PYTHONPATH."
                ) from error

    stand_in = types.ModuleType("pickle")
    vars(stand_in).update(vars(pickle), Unpickler=Unpickler)
    return stand_in
