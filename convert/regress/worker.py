"""The process that runs one batch: the shared work once, then each case in a fork of its own.

A fork starts from the loaded model and its statistics at no cost, and no case sees what another left behind.
"""

import multiprocessing
import os
import pickle
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from convert.regress.files import write_whole
from convert.regress.isolation import BATCH_FILE, SHARED_WORK_DONE, SIGNAL_EXIT, Batch, outcome_file
from convert.regress.measure import SharedWork
from convert.regress.records import Measurement, Outcome
from convert.regress.suite import Case
from targets.base.errors import ConvertError


def main(folder: Path) -> int:
    supervisor = os.dup(sys.stdin.fileno())
    _end_with(supervisor, folder)
    batch: Batch = pickle.loads((folder / BATCH_FILE).read_bytes())
    try:
        # OpenMP hangs in a fork of a thread that has used it, so this work gets a thread of its own.
        with ThreadPoolExecutor(1) as pool:
            shared = pool.submit(SharedWork, batch[0]).result()
    except ConvertError as error:
        for index in range(len(batch)):
            _leave(Outcome(measurement=Measurement(error=str(error))), folder, index)
        return 0
    (folder / SHARED_WORK_DONE).touch()

    def run(index: int, case: Case) -> None:
        _end_with(supervisor, folder)
        started = time.monotonic()
        outcome = shared.measure(case)
        _leave(outcome.model_copy(update={"seconds": time.monotonic() - started}), folder, index)

    *others, last = enumerate(batch)
    for arguments in others:
        process = multiprocessing.get_context("fork").Process(target=run, args=arguments)
        process.start()
        process.join()
        if not outcome_file(folder, arguments[0]).exists():
            code = process.exitcode or 0
            return SIGNAL_EXIT - code if code < 0 else code
    run(*last)
    return 0


def _leave(outcome: Outcome, folder: Path, index: int) -> None:
    write_whole(outcome_file(folder, index), outcome.model_dump_json().encode())


def _end_with(supervisor: int, folder: Path) -> None:
    """However the supervisor dies, its end of the pipe closes: leave no process and no files behind it."""

    def wait() -> None:
        os.read(supervisor, 1)
        try:
            for child in psutil.Process().children(recursive=True):
                child.kill()
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
