"""Keeping the process as small as what it holds."""

import ctypes
import platform


def release_freed_memory() -> None:
    """glibc keeps what one thread has freed, where the threads of the next step cannot reuse it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
