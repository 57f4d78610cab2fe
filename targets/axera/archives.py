"""Calibration samples as Pulsar2 reads them: a tar file per input, with a `.npy` file per sample."""

import io
import tarfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from targets.base.encoding import Array
from targets.base.runtime import Feed


def write_archives(samples: Sequence[Feed], inputs: Sequence[str], folder: Path) -> dict[str, str]:
    """The path of each input's archive, relative to `folder`. Files of one name make up one sample."""
    paths = {name: f"calibration/input_{index}.tar" for index, name in enumerate(inputs)}
    (folder / "calibration").mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        archives = {name: stack.enter_context(tarfile.open(folder / path, "w")) for name, path in paths.items()}
        for index, feed in enumerate(samples):
            for name, archive in archives.items():
                _add(archive, f"{index:05d}.npy", feed[name])
    return paths


def _add(archive: tarfile.TarFile, name: str, array: Array) -> None:
    content = io.BytesIO()
    np.save(content, np.asarray(array, order="C"))
    member = tarfile.TarInfo(name)  # has no time and no owner, so the same samples give the same bytes
    member.size = content.tell()
    content.seek(0)
    archive.addfile(member, content)
