"""Running batches on a Ray cluster. A case's files travel through the object store: no disk is shared."""

import dataclasses
import functools
import logging
import os
import socket
import tempfile
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from convert.regress.isolation import Batch, run_locally
from convert.regress.records import Measurement, Outcome
from convert.regress.sources import Sources, software, with_paths
from convert.regress.suite import Case
from targets.base.errors import InputError

RETRIES = 3
_CHUNK_BYTES = 32 << 20
_CONNECT_TIMEOUT_S = 10


def check_address(address: str) -> None:
    """Ray takes `auto` and the like to mean whichever cluster it finds, and waits minutes for one that is down."""
    try:
        parts = urlsplit(address if address.startswith("ray://") else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(f"--ray {address!r} names no cluster. Give its head node as HOST:PORT or ray://HOST:PORT.")
    _import_ray()
    try:
        socket.create_connection((host, port), _CONNECT_TIMEOUT_S).close()
    except OSError as error:
        raise InputError(f"--ray {address}: nothing answers there ({error.strerror or error}).") from error


def run_on_cluster(batches: Sequence[Batch], address: str, sources: Sources) -> Generator[tuple[Case, Outcome]]:
    """Each case as its batch ends. Ray runs the batch of a lost worker again."""
    ray = _import_ray()
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(f"--ray {address}: cannot join the cluster: {error}") from error
    try:
        task = ray.remote(num_cpus=1, max_retries=RETRIES, scheduling_strategy="SPREAD")(_run_batch)
        upload, versions = functools.cache(functools.partial(_upload, ray)), software()
        pending = {}
        for batch in batches:
            files = {str(path): upload(path) for case in batch for path in sources.files(case.options)}
            pending[task.remote(batch, files, versions)] = batch
        while pending:
            [finished], _ = ray.wait(list(pending))
            batch = pending.pop(finished)
            try:
                outcomes = ray.get(finished)
            except ray.exceptions.RayError as error:
                outcomes = _failed(batch, f"Ray could not run the case: {str(error).strip().splitlines()[-1]}")
            yield from zip(batch, outcomes)
    finally:
        ray.shutdown()


def _import_ray() -> ModuleType:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise InputError("--ray needs Ray. Install it: pip install 'npu-convert[ray]'.") from error
    return ray


def _upload(ray: ModuleType, path: Path) -> list[Any]:
    with path.open("rb") as file:
        return [ray.put(chunk) for chunk in iter(lambda: file.read(_CHUNK_BYTES), b"")]


def _run_batch(batch: Batch, files: Mapping[str, Sequence[Any]], expected: Mapping[str, str]) -> list[Outcome]:
    """On a node. The files keep their places relative to each other, so those that name others still can."""
    ray, found = _import_ray(), software()
    if differing := sorted(name for name in {*found, *expected} if found.get(name) != expected.get(name)):
        listed = ", ".join(
            f"{name} {found.get(name, 'missing')} for {expected.get(name, 'none')}" for name in differing
        )
        return _failed(batch, f"The node {socket.gethostname()} has {listed}. Install the same versions on every node.")
    with tempfile.TemporaryDirectory(prefix="npu-convert-inputs-") as root:

        def mirrored(path: str) -> str:
            return str(Path(root, *Path(path).parts[1:]))

        for path, chunks in files.items():
            copy = Path(mirrored(path))
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("wb") as file:
                file.writelines(ray.get(chunk) for chunk in chunks)
        moved = [dataclasses.replace(case, options=with_paths(case.options, mirrored)) for case in batch]
        texts = [outcome.model_dump_json() for _, outcome in run_locally([moved], jobs=1)]
    # Messages and reports name the files as the user knows them.
    return [Outcome.model_validate_json(text.replace(root, "")) for text in texts]


def _failed(batch: Batch, error: str) -> list[Outcome]:
    return [Outcome(measurement=Measurement(error=error))] * len(batch)
