"""LSTM, GRU and RNN, written out step by step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from quantize.rewrites.trained import derived, reshaped
from targets.base.encoding import Array
from targets.base.graph import attribute, constant, input_at, is_constant, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, is_used, rule

MOST_STEPS = 512
_ACTIVATIONS = {"GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh"), "RNN": ("Tanh",)}
_BIAS, _LENGTHS, _FIRST_STATE, _PEEPHOLES = 3, 4, 5, 7

# The hidden state, and an LSTM's cell. None stands for zeros, so that the first step multiplies no constants.
State = list[ir.Value | None]


@dataclass(frozen=True)
class _Cell:
    """One direction of a recurrent node."""

    edit: Edit
    width: int
    activations: tuple[str, ...]
    # The recurrent weights: one matrix, or for a GRU that of its two gates and that of its candidate.
    weights: tuple[ir.Value, ...]
    # A GRU's recurrent bias of the candidate, where the reset gate scales it.
    gated_bias: ir.Value | None

    def part(self, value: ir.Value, first: int, count: int = 1) -> ir.Value:
        return self.edit.slice(value, 1, first * self.width, (first + count) * self.width)

    def plus_recurrent(self, value: ir.Value, hidden: ir.Value | None, matrix: int = 0) -> ir.Value:
        if hidden is None:
            return value
        return self.edit.op("Add", self.edit.op("Gemm", hidden, self.weights[matrix], transB=1), value)


def _rnn_step(cell: _Cell, projected: ir.Value, state: State) -> State:
    return [cell.edit.op(cell.activations[0], cell.plus_recurrent(projected, state[0]))]


def _lstm_step(cell: _Cell, projected: ir.Value, state: State) -> State:
    op, (gating, squashing, output) = cell.edit.op, cell.activations
    total = cell.plus_recurrent(projected, state[0])
    gates = op(gating, cell.part(total, 0, 3))  # input, output, forget
    memory = op("Mul", cell.part(gates, 0), op(squashing, cell.part(total, 3)))
    if state[1] is not None:
        memory = op("Add", op("Mul", cell.part(gates, 2), state[1]), memory)
    return [op("Mul", cell.part(gates, 1), op(output, memory)), memory]


def _gru_step(cell: _Cell, projected: ir.Value, state: State) -> State:
    op, (gating, squashing), (hidden,) = cell.edit.op, cell.activations, state
    gates = op(gating, cell.plus_recurrent(cell.part(projected, 0, 2), hidden))
    update, reset, total = cell.part(gates, 0), cell.part(gates, 1), cell.part(projected, 2)
    if cell.gated_bias is None:
        total = cell.plus_recurrent(total, hidden and op("Mul", reset, hidden), 1)
    else:
        recurrent = (
            cell.gated_bias if hidden is None else op("Gemm", hidden, cell.weights[1], cell.gated_bias, transB=1)
        )
        total = op("Add", op("Mul", reset, recurrent), total)
    candidate = op(squashing, total)
    if hidden is None:
        return [op("Sub", candidate, op("Mul", update, candidate))]
    return [op("Add", candidate, op("Mul", update, op("Sub", hidden, candidate)))]


_STEPS: dict[str, Callable[[_Cell, ir.Value, State], State]] = {"GRU": _gru_step, "LSTM": _lstm_step, "RNN": _rnn_step}


@rule(*_STEPS)
def unroll_recurrent(node: ir.Node, edit: Edit) -> Replacement:
    """One Gemm projects the whole sequence; each step adds its own Gemm of the hidden state."""
    if not _can_unroll(node):
        return None
    length, batch, _ = shape_of(node.inputs[0])
    directions, _, width = shape_of(node.inputs[2])
    runs = [_unroll(edit, node, direction) for direction in range(directions)]
    pieces = [[run[0][step] for step in range(length) for run in runs], *zip(*(run[1] for run in runs))]
    shapes = [(length, directions, batch, width), *[(directions, batch, width)] * 2]
    return [
        edit.reshape(edit.op("Concat", *parts, axis=0) if len(parts) > 1 else parts[0], shape) if is_used(old) else old
        for old, parts, shape in zip(node.outputs, pieces, shapes)
    ]


def _activations(node: ir.Node) -> tuple[str, ...]:
    given = attribute(node, "activations") or _ACTIVATIONS[node.op_type] * 2
    return tuple(name.decode() if isinstance(name, bytes) else name for name in given)


def _can_unroll(node: ir.Node) -> bool:
    length = shape_of(node.inputs[0])[0]
    lengths, peepholes = input_at(node, _LENGTHS), input_at(node, _PEEPHOLES)
    return (
        is_float(node.inputs[0])
        and length <= MOST_STEPS
        and not any(attribute(node, name) for name in ("clip", "input_forget", "layout"))
        and set(_activations(node)) <= {"Relu", "Sigmoid", "Tanh"}
        and all(value is None or is_constant(value) for value in node.inputs[1:_LENGTHS])
        and (lengths is None or _is_filled_with(lengths, length))
        and (peepholes is None or _is_filled_with(peepholes, 0))
    )


def _is_filled_with(value: ir.Value, number: int) -> bool:
    data = constant(value)
    return data is not None and bool(np.all(data == number))


def _unroll(edit: Edit, node: ir.Node, direction: int) -> tuple[dict[int, ir.Value], list[ir.Value]]:
    """The hidden state after each step, and the last state."""
    length, batch, features = shape_of(node.inputs[0])
    cell, bias = _cell(edit, node, direction)
    weight = derived(edit, operand(node, 1), lambda data: data[direction])
    rows = edit.reshape(operand(node), (length * batch, features))
    projected = edit.op("Gemm", rows, weight, edit.const(bias), transB=1)
    count = 2 if node.op_type == "LSTM" else 1
    state = [_first_state(edit, input_at(node, _FIRST_STATE + index), direction) for index in range(count)]
    hidden = {}
    for step in range(length)[:: -1 if direction or attribute(node, "direction") == "reverse" else 1]:
        state = _STEPS[node.op_type](cell, edit.slice(projected, 0, step * batch, (step + 1) * batch), state)
        assert state[0] is not None
        hidden[step] = state[0]
    return hidden, [value for value in state if value is not None]


def _cell(edit: Edit, node: ir.Node, direction: int) -> tuple[_Cell, Array]:
    """The cell, and the bias that can be added to the input's projection."""
    _, rows, width = shape_of(node.inputs[2])
    given = constant(input_at(node, _BIAS))
    own, recurrent = np.zeros((2, rows), np.float32) if given is None else given[direction].reshape(2, rows).copy()
    gated_bias = None
    if attribute(node, "linear_before_reset"):
        gated_bias = edit.const(recurrent[2 * width :].copy())
        recurrent[2 * width :] = 0

    def matrix(start: int, stop: int) -> ir.Value:
        return derived(edit, operand(node, 2), lambda data: data[direction, start:stop])

    weights = (matrix(0, 2 * width), matrix(2 * width, rows)) if node.op_type == "GRU" else (matrix(0, rows),)
    count = len(_ACTIVATIONS[node.op_type])
    activations = _activations(node)[direction * count : (direction + 1) * count]
    return _Cell(edit, width, activations, weights, gated_bias), own + recurrent


def _first_state(edit: Edit, value: ir.Value | None, direction: int) -> ir.Value | None:
    if value is None or _is_filled_with(value, 0):
        return None
    if (data := constant(value)) is not None:
        return edit.const(data[direction])
    return reshaped(edit, edit.slice(value, 0, direction, direction + 1), shape_of(value)[1:])
