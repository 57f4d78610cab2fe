"""Ops on feature maps, which Circle has in NHWC only: convolutions, pools and resizing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx_ir as ir

from targets import measures
from targets.base.encoding import Encoding
from targets.base.graph import attribute, input_at, shape_of
from targets.onert.circle.context import Context, Held, Spelling, channels_last
from targets.onert.circle.program import Shape, Tensor
from targets.onert.measures import per_channel_filters, sampling
from targets.onert.windows import counts_padding, window_of

SAME, VALID = 0, 1


def conv(context: Context, node: ir.Node) -> Held:
    build, encoding, shape = context.build, context.result(node), _result_shape(node)
    x, options = _windowed(context, node, fill=0.0)
    height, width = _two_axes(measures.dilation(node))
    options |= {
        "dilationHFactor": height,
        "dilationWFactor": width,
        "fusedActivationFunction": context.activation(node),
    }
    weights = _image(context, context.read(node, 1))
    bias = bias_for(context, node, x, weights)
    if per_channel_filters(node):
        inputs = [x, build.transpose(weights, (3, 1, 2, 0)), bias]
        result = build.op(
            "DEPTHWISE_CONV_2D", inputs, shape, encoding, depthMultiplier=shape[3] // x.shape[3], **options
        )
        return _held(context, node, result)
    groups, parts = attribute(node, "group"), []
    for group in range(groups):  # CONV_2D itself returns wrong values for groups
        channels, filters = (range(n * group // groups, n * (group + 1) // groups) for n in (x.shape[3], shape[3]))
        part = build.slice(x, [*map(range, x.shape[:3]), channels])
        inputs = [part, _filters(context, weights, filters), _filters(context, bias, filters)]
        parts.append(build.op("CONV_2D", inputs, (*shape[:3], len(filters)), encoding, **options))
    return _held(context, node, parts[0] if groups == 1 else build.concatenate(parts, 3, encoding))


def bias_for(context: Context, node: ir.Node, x: Tensor, weights: Tensor) -> Tensor:
    """The bias of a layer whose filters lie along the first axis of `weights`. Circle wants zeros for none."""
    count = weights.shape[0]
    stored = None if input_at(node, 2) is None else context.read(node, 2).tensor
    if stored is not None:
        assert stored.data is not None
        data, encoding = stored.data.reshape(count), stored.encoding
    elif x.encoding and weights.encoding:
        data, encoding = np.zeros(count, np.int32), Encoding.of("int32", x.encoding.scale * weights.encoding.scale)
    else:
        data, encoding = np.zeros(count, np.float32), None
    return context.build.constant(data, encoding and replace(encoding, axis=0 if encoding.scale.ndim else None))


def max_pool(context: Context, node: ir.Node) -> Held:
    return _pool(context, node, "MAX_POOL_2D", *_windowed(context, node, fill=-np.inf))


def average_pool(context: Context, node: ir.Node) -> Held:
    return _pool(context, node, "AVERAGE_POOL_2D", *_windowed(context, node, 0.0, explicit=counts_padding(node)))


def resize(context: Context, node: ir.Node) -> Held:
    build, x, shape = context.build, _image(context, context.read(node)), _result_shape(node)
    size = [build.ints(shape[1:3])]
    if attribute(node, "mode") == "nearest":
        return _held(context, node, build.move("RESIZE_NEAREST_NEIGHBOR", x, size, shape))
    options = {"halfPixelCenters": sampling(node) == "half_pixel", "alignCorners": sampling(node) == "align_corners"}
    return _held(context, node, build.move("RESIZE_BILINEAR", x, size, shape, **options))


def depth_to_space(context: Context, node: ir.Node) -> Held:
    build, x, block = context.build, _image(context, context.read(node)), attribute(node, "blocksize")
    if attribute(node, "mode") == "CRD":  # Circle knows DCR only
        x = build.gather(x, build.ints(np.arange(x.shape[3]).reshape(-1, block * block).T.ravel()), 3)
    return _held(context, node, build.move("DEPTH_TO_SPACE", x, [], _result_shape(node), blockSize=block))


def space_to_depth(context: Context, node: ir.Node) -> Held:
    x, block = _image(context, context.read(node)), attribute(node, "blocksize")
    return _held(context, node, context.build.move("SPACE_TO_DEPTH", x, [], _result_shape(node), blockSize=block))


def _pool(context: Context, node: ir.Node, kind: str, x: Tensor, options: dict[str, Any]) -> Held:
    height, width = _two_axes(measures.kernel(node))
    result = context.build.move(kind, x, [], _result_shape(node), filterHeight=height, filterWidth=width, **options)
    return _held(context, node, result)


def _windowed(context: Context, node: ir.Node, fill: float, explicit: bool = False) -> tuple[Tensor, dict[str, Any]]:
    """The input, padded where SAME would not do, and the options that all windows have."""
    x, window = _image(context, context.read(node)), window_of(node)
    implicit = window.padded and window.same and not explicit
    if window.padded and not implicit:
        x = context.build.pad(x, [*[(0, 0)] * (3 - len(window.pads)), *window.pads, (0, 0)], fill)
    height, width = _two_axes(measures.stride(node))
    return x, {"padding": SAME if implicit else VALID, "strideH": height, "strideW": width}


def _filters(context: Context, stored: Tensor, filters: range) -> Tensor:
    assert stored.data is not None
    part, encoding = slice(filters.start, filters.stop), stored.encoding
    if encoding and encoding.axis is not None:
        encoding = replace(encoding, scale=encoding.scale[part], zero_point=encoding.zero_point[part])
    return context.build.constant(stored.data[part], encoding)


def _two_axes(values: Sequence[int]) -> Shape:
    """A signal is a map of one row."""
    return (1, *values)[-2:]


def _image(context: Context, held: Held) -> Tensor:
    x = context.arrange(held, channels_last(len(held.order)))
    return context.build.reshape(x, (x.shape[0], *_two_axes(x.shape[1:-1]), x.shape[-1]))


def _result_shape(node: ir.Node) -> Shape:
    batch, channels, *sizes = shape_of(node.outputs[0])
    return (batch, *_two_axes(sizes), channels)


def _held(context: Context, node: ir.Node, result: Tensor) -> Held:
    shape = shape_of(node.outputs[0])
    order = channels_last(len(shape))
    return Held(context.build.reshape(result, [shape[axis] for axis in order]), order)


SPELLINGS: dict[str, Spelling] = {
    "AveragePool": average_pool,
    "Conv": conv,
    "DepthToSpace": depth_to_space,
    "GlobalMaxPool": max_pool,
    "MaxPool": max_pool,
    "Resize": resize,
    "SpaceToDepth": space_to_depth,
}
