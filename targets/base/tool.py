"""Running a vendor's program in a process of its own, where a crash or a hang cannot take us with it."""

import contextlib
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from targets.base.errors import ToolchainError

DEFAULT_TIMEOUT_S = 3600.0
_MOST_LOG_LINES = 8
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_TELLING = re.compile(r"error|fail|unsupported|not support|incorrect", re.IGNORECASE)


def run_tool(
    label: str,
    command: Sequence[str | Path],
    folder: Path,
    *,
    environment: Mapping[str, str] | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
) -> str:
    """Run `command` in `folder` and return all that it printed."""
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, "ORT_DISABLE_TELEMETRY": "1", **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise ToolchainError(f"Cannot start {label} ({command[0]}): {error.strerror}.") from error
    try:
        log = _COLOURS.sub("", process.communicate(timeout=timeout_s)[0])
    except subprocess.TimeoutExpired:
        kill_tree(process.pid)
        log = _COLOURS.sub("", process.communicate()[0])
        raise ToolchainError(f"{label} gave no result within {timeout_s:g} s.{telling_lines(log)}") from None
    except BaseException:
        kill_tree(process.pid)
        raise
    if process.returncode:
        ending = "crashed on signal" if process.returncode < 0 else "failed with exit code"
        raise ToolchainError(f"{label} {ending} {abs(process.returncode)}.{telling_lines(log)}")
    return log


def telling_lines(log: str) -> str:
    """The lines that say what went wrong, or else the last ones, each on an indented line."""
    lines = list(dict.fromkeys(line.strip()[:300] for line in log.splitlines() if line.strip()))
    telling = [line for line in lines if _TELLING.search(line)]
    return "".join(f"\n  {line}" for line in (telling or lines)[-_MOST_LOG_LINES:])


def kill_tree(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in (*root.children(recursive=True), root):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
