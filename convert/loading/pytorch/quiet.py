"""Running PyTorch and the model's own code without a trace in the caller's process."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

import torch

from calibrate.samples.randomness import seeded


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
        stack.enter_context(redirect_stdout(io.StringIO()))
        stack.enter_context(redirect_stderr(io.StringIO()))
        stack.enter_context(seeded(0))
        yield
