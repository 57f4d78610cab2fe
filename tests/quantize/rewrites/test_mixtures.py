"""Seeded graphs of the ops that rules move and fold, at any rank, with shared tensors and several outputs."""

import math

import numpy as np
import pytest

from targets.base.graph import shape_of
from targets.registry import load_target, target_names
from tests.quantize.rewrites.helpers import lowered, simplified
from tests.random_graphs import Sketch


def broadcasting(s, x):
    shape = [size if s.pick(0, 0, 1) else 1 for size in shape_of(x)]
    return 1.5 + s.normal(*shape[s.rng.integers(len(shape) + 1) :], scale=0.2)


def affine(s, x, _):
    op_type, pair = s.pick("Add", "Mul", "Sub", "Div"), (x, broadcasting(s, x))
    return s.op(op_type, *(pair if op_type == "Div" or s.pick(0, 1) else pair[::-1]))


def reshape(s, x, _):
    left, shape = math.prod(shape_of(x)), []
    for _ in range(s.rng.integers(5)):
        shape.append(s.pick(*(size for size in (1, 2, 3, 4, 6) if left % size == 0)))
        left //= shape[-1]
    return s.op("Reshape", x, [*shape, left])


def transpose(s, x, _):
    return s.op("Transpose", x, perm=s.rng.permutation(len(shape_of(x))).tolist())


def dense(s, x, _):
    return s.op("MatMul", x, s.normal(shape_of(x)[-1], s.pick(4, 6, shape_of(x)[-1]), scale=0.4))


def conv(s, x, _):
    axes, channels = len(shape_of(x)) - 2, shape_of(x)[:2][-1]
    if not 1 <= axes <= 3:
        return s.op("Tanh", x)
    group, size = s.pick(1, channels), s.pick(1, 3)
    weight = s.normal(channels, channels // group, *[size] * axes, scale=0.3)
    return s.op(s.pick("Conv", "Conv", "ConvTranspose"), x, weight, group=group, pads=[size // 2] * 2 * axes)


def norm(s, x, _):
    shape = shape_of(x)
    if len(shape) > 1 and s.pick(0, 1):
        return s.op("BatchNormalization", x, *(1.5 + s.normal(shape[1], scale=0.2) for _ in range(4)))
    return s.op("LayerNormalization", x, s.normal(shape[-1]), s.normal(shape[-1]), epsilon=0.1)


def unary(s, x, _):
    return s.op(s.pick("Relu", "Neg", "Softmax", "HardSwish", "LeakyRelu", "Identity"), x)


def join(s, x, values):
    other = s.pick(*(value for value in values if shape_of(value) == shape_of(x)))
    return s.op(s.pick("Add", "Mul", "Sub", "Max"), x, other)


def cut(s, x, _):
    axis = int(s.rng.integers(len(shape_of(x))))
    if shape_of(x)[axis] % 2:
        return s.op("Slice", x, [-2], [99], [axis])
    return s.op("Split", x, outputs=2, axis=axis, num_outputs=2)[s.pick(0, 1)]


def mixture(seed):
    s = Sketch(seed)
    values = [s.input(s.pick([1, 4, 6], [2, 4, 3, 2], [6, 4], [1, 6, 2, 4]))]
    for _ in range(12):
        step = s.pick(affine, affine, affine, reshape, reshape, transpose, dense, dense, conv, norm, unary, join, cut)
        values.append(step(s, s.pick(*values) if s.rng.random() < 0.15 else values[-1], values))
    model = s.model()
    if (inner := s.pick(*values[1:])).uses() and s.pick(0, 1):
        model.graph.outputs.append(inner)
    return model


@pytest.mark.parametrize("seed", range(40))
def test_results_are_kept(seed):
    target = load_target(np.random.default_rng(seed).choice(target_names()))
    lowered(simplified(mixture(seed), tolerance=1e-4), target, target.auto[0], tolerance=1e-4)
