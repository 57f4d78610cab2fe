"""Telling the kind of each output from the graph, its names and a few fp32 results.

Class scores need positive evidence. An embedding taken for class scores would be called broken when its largest
element moves, whereas class scores taken for plain numbers are merely held to the SQNR budget.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import onnx_ir as ir

from calibrate.metrics.basic import log_softmax
from calibrate.metrics.kinds import OutputKind, Task
from targets.base.encoding import Array
from targets.base.errors import InputError, unknown
from targets.base.graph import LINEAR_OPS, is_constant, modules, name_of, shape_of, values_read
from targets.base.runtime import Feed

# Results of this many samples are enough for `output_kinds`.
EXAMPLES_WANTED = 8

_MOVES = {"Cast", "Dropout", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose"}
_PASSED_THROUGH = _MOVES | {"GlobalAveragePool", "ReduceMean", "Resize", "Unsqueeze"}
_AFFINE = {"Add", "Div", "Mul", "Sub"}
_SCORE_WORDS = re.compile(r"(?<!pre_)logit|classif|lm_head|qa_outputs")
_EMBEDDING_WORDS = re.compile(r"embed|hidden|pooler|feat|latent|project|pre_logits")
_REGRESSION_WORDS = re.compile(r"box|regress|depth(?!wise)|coord|keypoint|landmark|heatmap")
_MOST_ROWS = 128
_MOST_MASK_CLASSES = 256
_FEWEST_ANCHORS = 16
_NARROWEST_EMBEDDING = 64


@dataclass(frozen=True)
class _Output:
    """The evidence about one output."""

    name: str
    # The last op that computes, and the PyTorch modules from there to the output.
    head: str
    modules: str
    examples: list[Array]
    input_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.examples[0].shape

    def says(self, words: re.Pattern[str]) -> bool:
        return bool(words.search(f"{self.name} {self.modules}".lower()))

    def rows(self, axis: int) -> Array:
        """Some finite rows from every example, along `axis`."""
        matrices = (OutputKind("regression", axis=axis).rows(example) for example in self.examples)
        rows = np.concatenate([matrix[:: len(matrix) * len(self.examples) // _MOST_ROWS + 1] for matrix in matrices])
        return np.nan_to_num(rows.astype(np.float64), posinf=0, neginf=0)


def output_kinds(
    model: ir.Model, examples: Sequence[Feed], task: str | Mapping[str, str] | None = None
) -> dict[str, OutputKind]:
    """The kind of every output. `examples` are the float model's outputs for a few samples.

    `task` is the user's word: for the first output, or by output name.
    """
    stated = stated_tasks(model, task)
    selected = _after_selection(model.graph)
    input_shape = next((shape_of(value) for value in model.graph.inputs), ())
    kinds = {}
    for value in model.graph.outputs:
        name = name_of(value)
        arrays = [np.atleast_1d(example[name]) for example in examples]
        output = _Output(name, *_head(value), arrays, input_shape)
        kind = _as_stated(output, stated[name]) if name in stated else _recognize(output, value in selected)
        kinds[name] = replace(kind, selected=value in selected)
    return kinds


def stated_tasks(model: ir.Model, task: str | Mapping[str, str] | None) -> dict[str, Task]:
    """The user's `task` by output name. Refuses a task or an output that does not exist."""
    names = [name_of(value) for value in model.graph.outputs]
    stated = {names[0]: task} if isinstance(task, str) else task or {}
    tasks: dict[str, Task] = {word: word for word in get_args(Task)}
    for name, word in stated.items():
        if name not in names:
            raise unknown("output in --task", name, names)
        if word not in tasks:
            raise unknown("--task", word, tasks)
    return {name: tasks[word] for name, word in stated.items()}


def _head(value: ir.Value) -> tuple[str, str]:
    paths: list[str] = []
    while (node := value.producer()) is not None:
        paths += modules(node)
        computed = [operand for operand in node.inputs if operand is not None and not is_constant(operand)]
        if not computed or not (node.op_type in _PASSED_THROUGH or (node.op_type in _AFFINE and len(computed) == 1)):
            return node.op_type, " ".join(paths)
        value = computed[0]
    return "", " ".join(paths)


def _after_selection(graph: ir.Graph) -> set[ir.Value]:
    found: set[ir.Value] = set()
    for node in graph:
        if node.op_type in ("NonMaxSuppression", "TopK") or not found.isdisjoint(values_read(node)):
            found.update(node.outputs)
    return found


def _as_stated(output: _Output, task: Task) -> OutputKind:
    reason = "stated with --task"
    if task == "detections":
        if (axis := _detection_axis(output, stated=True)) is None:
            raise InputError(
                f"--task detections: output {output.name!r} has shape {list(output.shape)}, with no axis that holds "
                "four box coordinates and then scores. Name the output with the boxes: --task NAME=detections."
            )
        return OutputKind(task, reason, axis)
    if task == "labels" and any((example % 1).any() for example in output.examples):
        raise InputError(
            f"--task labels: output {output.name!r} holds fractions. For class scores, give --task classes."
        )
    axis = -1 if task == "tokens" else _feature_axis(output)
    return OutputKind(task, reason, axis, task in ("classes", "tokens", "mask") and _in_unit_range(output, axis))


def _recognize(output: _Output, selected: bool) -> OutputKind:
    axis = _feature_axis(output)
    is_map = len(output.shape) >= 4 and math.prod(output.shape[2:]) > 1
    if output.examples[0].dtype == np.uint8 and is_map and output.head != "ArgMax":
        return OutputKind("image", "it holds 8-bit pixels", axis)
    if output.examples[0].dtype.kind != "f":
        return OutputKind("labels", "it holds whole numbers")
    if (fields := _detection_axis(output, stated=selected)) is not None:
        return OutputKind("detections", "it holds box coordinates", fields)
    if selected or len({example.shape[axis] for example in output.examples}) > 1 or not output.examples[0].size:
        return OutputKind("regression", "its elements have no fixed meaning", axis)
    return _recognize_map(output, axis) if is_map else _recognize_rows(output, axis)


def _feature_axis(output: _Output) -> int:
    shape = output.shape
    if len(shape) == 3:
        return 1 if output.head in ("Conv", "ConvTranspose") or (shape[2] == 1 < shape[1]) else -1
    if len(shape) < 3 or (output.head in ("Softmax", "MatMul", "LayerNormalization") and _is_last_axis(output)):
        return -1
    return -1 if shape[-1] in (1, 3) and min(shape[1:3]) > 4 else 1


def _is_last_axis(output: _Output) -> bool:
    return output.head != "Softmax" or _sums_to_one(output.rows(-1))


def _sums_to_one(rows: Array) -> bool:
    return bool(rows.shape[1] > 1 and rows.min(initial=0) >= 0 and np.allclose(rows.sum(1), 1, atol=1e-2))


def _in_unit_range(output: _Output, axis: int) -> bool:
    rows = output.rows(axis)
    return output.head not in LINEAR_OPS and bool(rows.min(initial=0) >= 0 and rows.max(initial=0) <= 1)


def _detection_axis(output: _Output, *, stated: bool) -> int | None:
    """The axis of (4 coordinates, scores...) or of the coordinates alone."""
    shape = output.shape
    if len(shape) not in (2, 3):
        return None
    if shape[-1] == 4 and (stated or "box" in output.name.lower()):
        return -1
    if not stated and (len(shape) == 2 or output.head != "Concat" or max(shape[1:]) < _FEWEST_ANCHORS):
        return None
    for axis in sorted((-1, -2), key=lambda axis: shape[axis]):
        if shape[axis] > 4 and len({example.shape[axis] for example in output.examples}) == 1:
            rows = output.rows(axis)
            # After selection, the last of six fields is the class.
            scores = rows[:, 4:5] if stated and shape[axis] == 6 else rows[:, 4:]
            if ((scores >= 0) & (scores <= 1)).all() and (rows[:, 2:4] >= 0).all():
                return axis
    return None


def _recognize_map(output: _Output, axis: int) -> OutputKind:
    channels, given = output.shape[axis], output.input_shape
    if output.says(_REGRESSION_WORDS):
        return OutputKind("regression", "by its name", axis)
    if _sums_to_one(output.rows(axis)):
        return OutputKind("mask", "its channels sum to 1", axis, probabilities=True)
    if re.search(r"mask|seg", output.name.lower()) or output.says(_SCORE_WORDS):
        return OutputKind("mask", "by its name", axis, _in_unit_range(output, axis))
    if channels == 1 and output.head == "Sigmoid":
        return OutputKind("mask", "it is one channel from a Sigmoid", axis, probabilities=True)
    full_size = len(given) == len(output.shape) and math.prod(output.shape) / channels >= math.prod(given) / given[axis]
    if full_size and channels == given[axis] and channels in (1, 3):
        return OutputKind("image", "it has the input's channels and at least its size", axis)
    if full_size and output.head in LINEAR_OPS and 1 < channels <= _MOST_MASK_CLASSES and channels != 3:
        return OutputKind("mask", "a linear layer scores each pixel", axis, certain=False)
    return OutputKind("regression", "it is a feature map", axis)


def _recognize_rows(output: _Output, axis: int) -> OutputKind:
    rows = output.rows(axis)
    width = rows.shape[1]
    task: Task = "tokens" if len(output.shape) == 3 and math.prod(output.shape[1:]) > width else "classes"
    if width == 1 or output.says(_REGRESSION_WORDS):
        return OutputKind("regression", "it is one number" if width == 1 else "by its name", axis)
    probabilities = _sums_to_one(rows)
    # People put embedding layers where a `classifier` was, so at such a width the module's name is not enough.
    embedding_width = _is_embedding_width(width)
    named = bool(_SCORE_WORDS.search(output.name.lower())) and output.head in LINEAR_OPS
    if probabilities or output.head == "LogSoftmax":
        evidence = "it comes from a softmax"
    elif _EMBEDDING_WORDS.search(output.name.lower()):
        return OutputKind("embedding", "by its name", axis)
    elif named or (output.says(_SCORE_WORDS) and not embedding_width and output.head != "Sigmoid"):
        evidence = "by its name"
    elif output.head in LINEAR_OPS and not output.says(_EMBEDDING_WORDS) and _looks_like_logits(rows):
        evidence = "a linear layer picks one winner"
    elif embedding_width and output.head != "Sigmoid":
        return OutputKind("embedding", "it is a wide vector with no winner", axis)
    elif output.head in LINEAR_OPS and task == "classes":
        return OutputKind(task, "a linear layer, but with no clear winner", axis, certain=False)
    else:
        return OutputKind("regression", "nothing marks it as scores", axis)
    kind = OutputKind(task, evidence, axis, probabilities)
    if _is_flat(np.log(rows + 1e-30) if probabilities else rows):
        return replace(kind, reason="its softmax is nearly flat, as in an untrained model", certain=False)
    return kind


def _is_embedding_width(width: int) -> bool:
    return width >= _NARROWEST_EMBEDDING and width % 16 == 0


def _is_flat(logits: Array) -> bool:
    """KL is near zero for any error in such scores, and their top class is a toss-up."""
    top = np.exp(log_softmax(logits).max(1)).mean()
    chance = 1 / logits.shape[1]
    return bool(top < chance + 0.05 * (1 - chance))


def _looks_like_logits(rows: Array) -> bool:
    """Two marks that training with a softmax leaves, and training an embedding or a regression does not."""
    if _is_flat(rows):
        return False
    width = rows.shape[1]
    # The loss ignores a row's mean, so it stays put. The mean of independent numbers has 1/width of their variance.
    # A normalized embedding has a steady mean too, so this counts for narrow rows only.
    steady = width < _NARROWEST_EMBEDDING and len(rows) >= 4 and rows.mean(1).var() * width < 0.1 * rows.var(0).mean()
    # The outliers of an embedding or a regression are the same elements every time, and go with the column medians.
    # At a width that neither has, the same winner every time is only a run of similar samples.
    must_vary = width < _NARROWEST_EMBEDDING or _is_embedding_width(width)
    varying_winner = len(rows) >= 3 and _has_winner(rows - np.median(rows, 0))
    return bool(steady or varying_winner or (not must_vary and _has_winner(rows)))


def _has_winner(rows: Array) -> bool:
    """One element stands further above the others than any lies below, and further than a bell curve gives."""
    width, spread = rows.shape[1], rows - rows.mean(1, keepdims=True)
    high, low = np.median(spread.max(1)), np.median(-spread.min(1))
    chance = np.median(spread.std(1)) * math.sqrt(2 * math.log(width))
    return bool(width >= 8 and high > 1.4 * low and high > chance * (1 if width < _NARROWEST_EMBEDDING else 1.25))
