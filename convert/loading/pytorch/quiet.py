"""Running PyTorch and the model's own code without a trace in the caller's process."""

import io
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO
from unittest import mock

import torch

from calibrate.samples.randomness import seeded


class _Muted(io.StringIO):
    """Passes text on once its block has ended: a library first imported inside it keeps this stream for its log."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream, self._ended = stream, False

    def write(self, text: str) -> int:
        return self._stream.write(text) if self._ended else len(text)

    def __exit__(self, *_: object) -> None:
        self._ended = True


@contextmanager
def quiet() -> Iterator[None]:
    """Silent, seeded, and off the fused attention kernel that no exporter knows."""
    with ExitStack() as stack:
        stack.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        stack.callback(logging.disable, logging.root.manager.disable)
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)  # a few passes only; on a busy machine, threads spend longer waiting for each other
        torch.backends.mha.set_fastpath_enabled(False)
        logging.disable(logging.CRITICAL)
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(redirect_stdout(stack.enter_context(_Muted(sys.stdout))))
        stack.enter_context(redirect_stderr(stack.enter_context(_Muted(sys.stderr))))
        stack.enter_context(seeded(0))
        # The tracer tests this function instead of calling it, and so prints every graph that fails, from C++.
        stack.enter_context(mock.patch.object(torch._C, "_jit_is_onnx_log_enabled", False, create=True))
        yield
