"""What the BPU's limits ask about a node, beyond `targets.measures`."""

import itertools
import math

import numpy as np
import onnx_ir as ir

from targets import measures as common
from targets.base.graph import (
    attribute,
    constant,
    input_at,
    is_constant,
    only_reader,
    operand,
    shape_of,
    silu_parts,
    size_of,
    weight_axis,
)
from targets.bpu import opset11
from targets.bpu.lookup import UNARY_OPS

_MOVERS = {"Concat", "DepthToSpace", "GlobalMaxPool", "MaxPool", "Pad", "Reshape", "Slice", "SpaceToDepth", "Split"}
_LARGEST_FLATTENED_MAP = 7


def _shapes(node: ir.Node) -> list[tuple[int, ...]]:
    return [shape_of(value) for value in (*node.inputs, *node.outputs) if value and not is_constant(value)]


def _result(node: ir.Node) -> tuple[int, ...]:
    return shape_of(node.outputs[0])


def _aligned(node: ir.Node) -> list[tuple[int, ...]]:
    """The operands' shapes at the result's rank."""
    return [(1,) * (len(_result(node)) - len(shape_of(value))) + shape_of(value) for value in node.inputs]


def _computed(node: ir.Node) -> list[tuple[int, ...]]:
    """The same without the constants, which the hand-over repeats as far as the chip needs."""
    return [shape for shape, value in zip(_aligned(node), node.inputs) if not is_constant(value)]


def _ratio(pair: tuple[float, ...]) -> float | None:
    return pair[-2] / pair[-1] if len(pair) >= 2 else None


# Any node


def fits_opset_11(node: ir.Node) -> bool:
    return opset11.can_spell(node)


def keeps_zero_points(node: ir.Node) -> bool:
    """The hand-over can move a zero point through this node, or into its constants."""
    if node.op_type == "Add":
        return adds_equal_maps(node)
    if node.op_type == "Resize":
        return bool(attribute(node, "mode") == "nearest")
    if node.op_type == "Concat":
        return not common.constant_operands(node)
    return (
        node.op_type in {"Conv", "ConvTranspose", "Gemm", "Transpose", *_MOVERS, *UNARY_OPS}
        or silu_parts(node) is not None
    )


def input_type(node: ir.Node) -> str | None:
    dtype = operand(node).dtype
    return None if dtype is None else str(dtype.numpy())


def result_type(node: ir.Node) -> str | None:
    dtype = node.outputs[0].dtype
    return None if dtype is None else str(dtype.numpy())


def result_rank(node: ir.Node) -> int:
    return len(_result(node))


def channels(node: ir.Node) -> int:
    return max((shape[1] for shape in _shapes(node) if len(shape) > 1), default=1)


def outermost_size(node: ir.Node) -> int:
    return max((shape[0] for shape in _shapes(node) if shape), default=1)


def largest_size(node: ir.Node) -> int:
    return max(itertools.chain(*_shapes(node)), default=1)


def value_count(node: ir.Node) -> int:
    return max(map(math.prod, _shapes(node)))


# Layers and pools


def channels_per_group(node: ir.Node) -> int:
    return int(channels(node) // attribute(node, "group"))


def pads_a_grouped_layer(node: ir.Node) -> bool:
    return node.op_type == "Conv" and attribute(node, "group") > 1 and any(common.padding(node))


def averaged_area(node: ir.Node) -> int | None:
    """The kernel area of a layer whose weights are all alike, as a pool's are."""
    weights = constant(node.inputs[1])
    return kernel_area(node) if weights is not None and weights.min() == weights.max() else None


def dilated(node: ir.Node) -> bool:
    return max(common.dilation(node), default=1) > 1


def dilates_a_single_tap(node: ir.Node) -> bool:
    return any(size == 1 < each for size, each in zip(common.kernel(node), common.dilation(node)))


def kernel_covers_the_stride(node: ir.Node) -> bool:
    return all(size >= step for size, step in zip(common.kernel(node), common.stride(node)))


def kernel_area(node: ir.Node) -> int:
    return math.prod(common.kernel(node))


def filter_size(node: ir.Node) -> int:
    """The weights behind one output value."""
    return int(shape_of(node.inputs[0])[1] // attribute(node, "group")) * kernel_area(node)


def largest_stride(node: ir.Node) -> int:
    return max(common.stride(node))


def dilation_divides_the_map(node: ir.Node) -> bool:
    return all(size % each == 0 for size, each in zip(common.map_size(node), common.dilation(node)))


def height_dilation_over_width_dilation(node: ir.Node) -> float | None:
    return _ratio(common.dilation(node))


def height_stride_over_width_stride(node: ir.Node) -> float | None:
    return _ratio(common.stride(node))


def equal_pads_on_both_sides(node: ir.Node) -> bool:
    pads = common.padding(node)
    return pads[: len(pads) // 2] == pads[len(pads) // 2 :]


def padding_under_half_the_kernel(node: ir.Node) -> bool:
    return all(2 * pad < size for pad, size in zip(common.padding(node), common.kernel(node) * 2))


def padding_fits_the_stride(node: ir.Node) -> bool:
    """Below the whole part of kernel / stride, or for an even stride up to it."""
    sides = zip(common.padding(node), common.kernel(node) * 2, common.stride(node) * 2)
    return all(pad + stride % 2 <= size // stride for pad, size, stride in sides)


def plain_layer(node: ir.Node) -> bool:
    scaled = attribute(node, "alpha") != 1 or attribute(node, "beta") != 1
    return not scaled and not attribute(node, "transA") and math.prod(shape_of(input_at(node, 2))[:-1]) == 1


def features_per_pixel(node: ir.Node) -> int:
    """The input channels of the convolution that a Gemm becomes."""
    flatten = operand(node).producer()
    is_map = flatten is not None and flatten.op_type == "Reshape" and _flattens_a_small_map(flatten)
    return shape_of(flatten.inputs[0] if flatten and is_map else node.inputs[0])[1]


def only_last_state_is_read(node: ir.Node) -> bool:
    return not node.outputs[0].uses() and not node.outputs[0].is_graph_output()


# Elementwise ops


def adds_equal_maps(node: ir.Node) -> bool:
    """Both operands are computed and have one shape, of rank 2 or 4."""
    return broadcast(node) == "none" and not common.constant_operands(node) and result_rank(node) in (2, 4)


def broadcast(node: ir.Node) -> str:
    """What the smaller operand is: "none", "scalar", "channel", "other", or "mutual" if both are enlarged."""
    smaller = [shape for shape in _computed(node) if shape != _result(node)]
    if len(smaller) != 1:
        return "mutual" if smaller else "none"
    return "mutual" if len(_computed(node)) == 1 else _layout(smaller[0])


def _layout(shape: tuple[int, ...]) -> str:
    return "scalar" if math.prod(shape) == 1 else "channel" if math.prod(shape[2:]) == 1 else "other"


def broadcast_rank(node: ir.Node) -> int | None:
    return (
        None if all(shape == _result(node) or math.prod(shape) == 1 for shape in _aligned(node)) else result_rank(node)
    )


def broadcasts_the_batch(node: ir.Node) -> bool:
    return any(shape[:1] != _result(node)[:1] for shape in _computed(node))


def merged_rank(node: ir.Node) -> int:
    """The rank that is left when neighbouring axes that broadcast alike are merged."""
    axes = [tuple(size == 1 for size in sizes) for sizes in zip(*_aligned(node))]
    return len(list(itertools.groupby(axes)))


def slope_layout(node: ir.Node) -> str:
    return "map" if _aligned(node)[1] == _result(node) else _layout(_aligned(node)[1])


# MatMul


def multiplies_by_weights(node: ir.Node) -> bool:
    return weight_axis(node) is not None


def equal_ranks(node: ir.Node) -> bool:
    return common.rank(node) == common.second_input_rank(node) >= 2


def matrix_size(node: ir.Node) -> tuple[int, ...]:
    return shape_of(node.inputs[0])[-2:] + shape_of(node.inputs[1])[-1:]


def stack_size(node: ir.Node) -> tuple[int, ...]:
    return _result(node)[:-2]


def stacks_broadcast_simply(node: ir.Node) -> bool:
    """The first stack is broadcast along every axis or none, and the second along its last axes."""
    left, right = ([own < full for own, full in zip(shape, stack_size(node)) if full > 1] for shape in _aligned(node))
    return len(set(left)) <= 1 and right == sorted(right)


# Ops that move data


def padded_axes(node: ir.Node) -> tuple[int, ...] | None:
    if not is_constant(node.inputs[1]):
        return None
    return tuple(np.flatnonzero(np.reshape(opset11.pad_widths(node), (2, -1)).any(axis=0)).tolist())


def resized_axes(node: ir.Node) -> tuple[int, ...]:
    return tuple(axis for axis, factor in enumerate(common.resize_factors(node)) if factor != 1)


def enlarges_by_powers_of_two(node: ir.Node) -> bool:
    return all(factor >= 1 and math.log2(factor).is_integer() for factor in common.resize_factors(node))


def height_factor_over_width_factor(node: ir.Node) -> float | None:
    return _ratio(common.resize_factors(node))


def scales_give_whole_sizes(node: ir.Node) -> bool:
    """The BPU works from the sizes, and ONNX from the scales where they are given."""
    scales = constant(input_at(node, 2))
    if scales is None or not scales.size:
        return True
    return bool(
        np.allclose(scales, np.take(common.resize_factors(node), attribute(node, "axes") or range(len(scales))))
    )


def changes_the_batch(node: ir.Node) -> bool:
    return shape_of(node.inputs[0])[:1] != _result(node)[:1]


def slice_step(node: ir.Node) -> tuple[int, ...] | None:
    steps = constant(input_at(node, 4))
    return None if steps is None else tuple(steps.tolist())


def repeats_pixels(node: ir.Node) -> bool:
    """A nearest Resize by whole factors fills each block with one pixel, which is all that the BPU can do."""
    coordinates, rounding = attribute(node, "coordinate_transformation_mode"), attribute(node, "nearest_mode")
    if coordinates == "asymmetric":
        return bool(rounding == "floor" or (rounding == "round_prefer_floor" and max(common.resize_factors(node)) <= 2))
    return "half_pixel" in coordinates and bool(rounding.startswith("round"))


def channels_past_a_multiple_of_four(node: ir.Node) -> int:
    return _result(node)[1] % 4


def enlarged_axis_count(node: ir.Node) -> int:
    return sum(before != after for before, after in zip(_aligned(node)[0], _result(node)))


def reduced_axis_count(node: ir.Node) -> int:
    return len(common.reduced_axes(node))


def reduced_size(node: ir.Node) -> int:
    return size_of(node.inputs[0]) // max(size_of(node.outputs[0]), 1)


def keeps_the_layout(node: ir.Node) -> bool:
    """A Reshape or Transpose for which the X3 needs no such op."""
    if node.op_type == "Transpose":
        return _shuffles_channels(node)
    before, after = shape_of(node.inputs[0]), _result(node)
    if (
        {len(before), len(after)} <= {2, 4}
        and before[:2] == after[:2]
        and (before == after or len(before) != len(after))
    ):
        return True
    if _flattens_a_small_map(node) and not node.outputs[0].is_graph_output():
        return all(use.node.op_type == "Gemm" and use.idx == 0 for use in node.outputs[0].uses())
    return any(each and _shuffles_channels(each) for each in (operand(node).producer(), only_reader(node.outputs[0])))


def _flattens_a_small_map(node: ir.Node) -> bool:
    before = shape_of(node.inputs[0])
    is_flatten = len(before) == 4 and _result(node) == (before[0], math.prod(before[1:]))
    return is_flatten and max(before[2:]) <= _LARGEST_FLATTENED_MAP and math.prod(before[1:]) <= 32768


def _shuffles_channels(node: ir.Node) -> bool:
    if node.op_type != "Transpose" or attribute(node, "perm") != (0, 2, 1, 3, 4):
        return False
    split, merge = operand(node).producer(), only_reader(node.outputs[0])
    if split is None or merge is None or {split.op_type, merge.op_type} != {"Reshape"}:
        return False
    shape = shape_of(split.inputs[0])
    return only_reader(split.outputs[0]) is node and _result(merge) == shape and _result(node)[3:] == shape[2:]
