"""Which backend runs each operator. onert has no fallback of its own: every operator goes to the first backend."""

import numpy as np

from targets.onert.circle.builder import SAFE_RANK
from targets.onert.circle.program import Operator, Program
from targets.onert.kernels import kernel


def cpu_operators(program: Program, backend: str) -> dict[int, Operator]:
    """By index, the operators that an ACL backend has to leave to the cpu backend."""
    return {index: operator for index, operator in enumerate(program.operators) if not _takes(backend, operator)}


def _takes(backend: str, operator: Operator) -> bool:
    tensors = (*operator.inputs, operator.output)
    fits = all(len(tensor.shape) <= SAFE_RANK and tensor.dtype != np.int64 for tensor in tensors)
    return fits and not operator.fallback and operator.inputs[0].kernel_type in kernel(backend, operator.kind).types
