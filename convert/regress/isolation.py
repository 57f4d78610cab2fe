"""Running batches of cases on this machine, in processes that may crash, hang or outgrow their memory."""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import psutil

from convert.regress.records import Measurement, Outcome
from convert.regress.suite import Case
from targets.base.tool import kill_tree, telling_lines

# Cases that share a model and its samples.
Batch = Sequence[Case]

BATCH_FILE = "batch.pickle"
SHARED_WORK_DONE = "shared"
# A worker whose case died of signal N exits with this plus N, as a shell does.
SIGNAL_EXIT = 128
_POLL_S = 0.2
_DEFAULT_MEMORY_SHARE = 0.8
_LOG_TAIL_BYTES = 8192


def outcome_file(folder: Path, index: int) -> Path:
    return folder / f"{index}.json"


def run_locally(batches: Sequence[Batch], jobs: int) -> Generator[tuple[Case, Outcome]]:
    """Each case as it ends, with up to `jobs` batches at once."""
    waiting = deque(batches)
    running: list[_Worker] = []
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                running.append(_Worker(waiting.popleft()))
            time.sleep(_POLL_S)
            for worker in list(running):
                yield from worker.poll()
                if worker.stopped:
                    running.remove(worker)
                    if worker.remaining:
                        waiting.appendleft(worker.remaining)
    finally:
        for worker in running:
            worker.stop()


class _Worker:
    """Watches one `convert.regress.worker` process, which leaves a file for each case that it finishes."""

    def __init__(self, batch: Batch) -> None:
        self.stopped = False
        self._batch, self._done, self._sharing = batch, 0, True
        self._folder = Path(tempfile.mkdtemp(prefix="npu-convert-regress-"))
        (self._folder / BATCH_FILE).write_bytes(pickle.dumps(batch))
        environment = {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(self._folder), "PYTHONFAULTHANDLER": "1"}
        with (self._folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "convert.regress.worker", self._folder],
                env=os.environ | environment,
                stdin=subprocess.PIPE,  # the worker ends itself when this closes
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # so that Ctrl-C is not taken for a crash
            )
        self._started = time.monotonic()

    @property
    def remaining(self) -> Batch:
        return self._batch[self._done :]

    def poll(self) -> Iterator[tuple[Case, Outcome]]:
        """The cases that have ended since the last call. A fault stops the worker."""
        exit_code = self._process.poll()
        if self._sharing and (self._folder / SHARED_WORK_DONE).exists():
            self._sharing, self._started = False, time.monotonic()
        while (path := outcome_file(self._folder, self._done)).exists():
            yield self._finish(Outcome.model_validate_json(path.read_bytes()))
        if not self.remaining:
            self.stop()
        elif fault := self._broken_limit() if exit_code is None else self._crash(exit_code):
            self.stop()
            for _ in range(len(self.remaining) if self._sharing else 1):
                when = "Loading and calibrating" if self._sharing else "The case"
                yield self._finish(Outcome(measurement=Measurement(error=f"{when} {fault}")))

    def stop(self) -> None:
        if self._process.poll() is None:
            kill_tree(self._process.pid)
        self._process.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)
        self.stopped = True

    def _finish(self, outcome: Outcome) -> tuple[Case, Outcome]:
        case = self.remaining[0]
        self._done, self._started = self._done + 1, time.monotonic()
        return case, outcome

    def _broken_limit(self) -> str | None:
        limits = self.remaining[0].limits
        if time.monotonic() - self._started > limits.seconds:
            return f"took over {limits.seconds:g} s. If that is to be expected, raise `limits: seconds`."
        memory_gb = limits.memory_gb or round(_DEFAULT_MEMORY_SHARE * psutil.virtual_memory().total / 2**30, 1)
        if _resident_bytes(self._process.pid) > memory_gb * 2**30:
            return f"used over {memory_gb:g} GB of memory. If that is to be expected, raise `limits: memory_gb`."
        return None

    def _crash(self, exit_code: int) -> str:
        number = -exit_code if exit_code < 0 else exit_code - SIGNAL_EXIT
        ending = f"ended with exit code {exit_code}"
        if number in signal.valid_signals():
            ending = f"crashed on signal {number} ({signal.strsignal(number)})"
        with (self._folder / "log").open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            return f"{ending}.{telling_lines(log.read().decode(errors='replace'))}"


def _resident_bytes(pid: int) -> int:
    """A forked case already counts the pages that it shares with the worker."""
    own = below = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        worker = psutil.Process(pid)
        own = worker.memory_info().rss
        below = sum(child.memory_info().rss for child in worker.children(recursive=True))
    return max(own, below)
