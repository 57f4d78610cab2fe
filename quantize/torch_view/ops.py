"""ONNX ops in PyTorch. Every tensor has one more axis in front: the samples, or 1 for a constant.

An entry takes a node and returns its function, or None for a form that it does not cover.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import onnx_ir as ir
import torch
import torch.nn.functional as F
from torch import Tensor

from targets import measures
from targets.base.graph import array_of, attribute, constant, input_at, is_constant, shape_of

Function = Callable[..., Any]


def _ranked(x: Tensor, rank: int) -> Tensor:
    """Broadcastable against tensors of this ONNX rank."""
    return x[(slice(None), *[None] * (rank + 1 - x.ndim))]


def _broadcasting(function: Function) -> Callable[[ir.Node], Function]:
    def build(node: ir.Node) -> Function:
        rank = len(shape_of(node.outputs[0]))
        return lambda *inputs: function(*(_ranked(each, rank) for each in inputs))

    return build


def _unary(function: Function, *attributes: str) -> Callable[[ir.Node], Function]:
    def build(node: ir.Node) -> Function:
        values = [attribute(node, name) for name in attributes]
        return lambda x: function(x, *values)

    return build


def _axis(node: ir.Node) -> int:
    return (measures.axis(node) or 0) + 1


def _on_maps(function: Function) -> Function:
    """For functions that take one batch axis. Channels last is the layout in which they are quickest."""

    def run(x: Tensor, *rest: Any) -> Tensor:
        maps = x.flatten(0, 1)
        maps = maps.contiguous(memory_format=torch.channels_last) if maps.ndim == 4 else maps
        result: Tensor = function(maps, *rest)
        return result.unflatten(0, x.shape[:2])

    return run


def _pad_list(pads: Sequence[int]) -> list[int]:
    """ONNX's order of pads in PyTorch's."""
    half = len(pads) // 2
    return [pad for pair in reversed(list(zip(pads[:half], pads[half:]))) for pad in pair]


def _is_regular(node: ir.Node) -> bool:
    return attribute(node, "auto_pad") in ("NOTSET", "VALID") and 3 <= measures.rank(node) <= 5


def _conv(node: ir.Node) -> Function | None:
    if not _is_regular(node) or not measures.constant_parameters(node):
        return None
    pads, rank = measures.padding(node), measures.rank(node) - 2
    settings = measures.stride(node), measures.dilation(node)
    convolve, even = getattr(F, f"conv{rank}d"), pads[:rank] == pads[rank:]

    def run(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
        x, padding = (x, pads[:rank]) if even else (F.pad(x, _pad_list(pads)), 0)
        offset = None if bias is None else bias[0]
        return convolve(x, weight[0], offset, settings[0], padding, settings[1], attribute(node, "group"))

    return _on_maps(run)


def _conv_transpose(node: ir.Node) -> Function | None:
    if not _is_regular(node) or not measures.constant_parameters(node) or attribute(node, "output_shape"):
        return None
    rank = measures.rank(node) - 2
    pads, extra = measures.padding(node), attribute(node, "output_padding") or (0,) * rank
    crop = _pad_list([-pad for pad in pads[:rank]] + [more - pad for pad, more in zip(pads[rank:], extra)])
    convolve = getattr(F, f"conv_transpose{rank}d")

    def run(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
        full = convolve(
            x, weight[0], None, measures.stride(node), 0, 0, attribute(node, "group"), measures.dilation(node)
        )
        return F.pad(full, crop) + (0 if bias is None else bias.reshape(-1, *[1] * rank))

    return _on_maps(run)


def _pool(node: ir.Node) -> Function | None:
    pads, rank, kernel = measures.padding(node), measures.rank(node) - 2, measures.kernel(node)
    simple = pads[:rank] == pads[rank:] and all(2 * pad <= size for pad, size in zip(pads, kernel))
    if not _is_regular(node) or len(node.outputs) > 1 or set(measures.dilation(node)) != {1} or not simple:
        return None
    window = {"kernel_size": kernel, "stride": measures.stride(node), "padding": pads[:rank]}
    options: dict[str, Any] = {**window, "ceil_mode": bool(attribute(node, "ceil_mode"))}
    if node.op_type == "MaxPool":
        return _on_maps(functools.partial(getattr(F, f"max_pool{rank}d"), **options))
    include = bool(attribute(node, "count_include_pad"))
    return _on_maps(functools.partial(getattr(F, f"avg_pool{rank}d"), count_include_pad=include, **options))


def _gemm(node: ir.Node) -> Function | None:
    if attribute(node, "transA") or (attribute(node, "alpha"), attribute(node, "beta")) != (1, 1):
        return None

    def run(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        weight = weight.mT if attribute(node, "transB") else weight
        product = x @ (weight[0] if len(weight) == 1 else weight)
        return product if bias is None else product + _ranked(bias, 2)

    return run


def _matmul(node: ir.Node) -> Function | None:
    if min(measures.rank(node), measures.second_input_rank(node)) < 2:
        return None
    if is_constant(node.inputs[1]) and measures.second_input_rank(node) == 2:
        return lambda x, weight: x @ weight[0]
    return _broadcasting(torch.matmul)(node)


def _reshape(node: ir.Node) -> Function:
    return lambda x, *_: x.reshape(len(x), *shape_of(node.outputs[0]))


def _transpose(node: ir.Node) -> Function:
    order = attribute(node, "perm") or range(measures.rank(node))[::-1]
    return lambda x: x.permute(0, *(axis + 1 for axis in order))


def _concat(node: ir.Node) -> Function:
    def run(*parts: Tensor) -> Tensor:
        samples = max(map(len, parts))
        return torch.cat([part.expand(samples, *part.shape[1:]) for part in parts], _axis(node))

    return run


def _slice(node: ir.Node) -> Function | None:
    if not measures.constant_parameters(node):
        return None
    starts, ends, axes, steps = (constant(input_at(node, index)) for index in range(1, 5))
    assert starts is not None and ends is not None
    index = [slice(None)] * measures.rank(node)
    for at in range(len(starts)):
        step = 1 if steps is None else int(steps[at])
        if step < 0:
            return None
        index[at if axes is None else axes[at]] = slice(int(starts[at]), int(ends[at]), step)
    return lambda x, *_: x[(slice(None), *index)]


def _gather(node: ir.Node) -> Function | None:
    axis, shape = _axis(node), shape_of(node.outputs[0])
    if is_constant(node.inputs[1]):
        return lambda x, at: x.index_select(axis, at.flatten() % x.shape[axis]).reshape(len(x), *shape)
    return (lambda table, at: table[0][at]) if is_constant(node.inputs[0]) and axis == 1 else None


def _pad(node: ir.Node) -> Function | None:
    if not measures.constant_parameters(node) or input_at(node, 3) is not None:
        return None
    pads, mode = _pad_list(measures.padding(node)), attribute(node, "mode")
    if mode == "constant":
        fill = 0.0 if input_at(node, 2) is None else array_of(node.inputs[2]).item()
        return lambda x, *_: F.pad(x, pads, value=fill)
    if any(pads[-4:]) or not 3 <= measures.rank(node) <= 5:
        return None
    name = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    return _on_maps(lambda x, *_: F.pad(x, pads[:-4], name))


def _resize(node: ir.Node) -> Function | None:
    before, after = shape_of(node.inputs[0]), shape_of(node.outputs[0])
    how = attribute(node, "mode"), attribute(node, "coordinate_transformation_mode")
    whole = all(new % max(old, 1) == 0 for old, new in zip(before, after))
    options: dict[str, Any]
    if before[:2] != after[:2] or len(before) != 4 or attribute(node, "antialias"):
        return None
    if (how == ("nearest", "asymmetric") and attribute(node, "nearest_mode") == "floor") or (
        how == ("nearest", "half_pixel") and whole and attribute(node, "nearest_mode").startswith("round")
    ):
        options = {"mode": "nearest"}
    elif how[0] != "nearest" and how[1] in ("half_pixel", "pytorch_half_pixel", "align_corners"):
        options = {"mode": f"bi{how[0]}", "align_corners": how[1] == "align_corners"}
    else:
        return None
    return _on_maps(lambda x, *_: F.interpolate(x, after[2:], **options))


def _depth_to_space(node: ir.Node) -> Function:
    size = attribute(node, "blocksize")

    def run(x: Tensor) -> Tensor:
        if attribute(node, "mode") == "DCR":
            x = x.unflatten(2, (size * size, -1)).transpose(2, 3).flatten(2, 3)
        return F.pixel_shuffle(x, size)

    return run


def _reduce(function: Function) -> Callable[[ir.Node], Function | None]:
    def build(node: ir.Node) -> Function | None:
        is_pool = node.op_type.startswith("Global")
        axes = [axis + 1 for axis in (range(2, measures.rank(node)) if is_pool else measures.reduced_axes(node))]
        keep = bool(attribute(node, "keepdims", 1))
        return (
            (lambda x, *_: function(x, dim=axes, keepdim=keep)) if axes and measures.constant_parameters(node) else None
        )

    return build


def _layer_norm(node: ir.Node) -> Function | None:
    shape, rank = shape_of(node.inputs[0])[_axis(node) - 1 :], measures.rank(node)

    def run(x: Tensor, gain: Tensor, offset: Tensor | None = None) -> Tensor:
        scaled = F.layer_norm(x, shape, eps=attribute(node, "epsilon")) * _ranked(gain, rank)
        return scaled if offset is None else scaled + _ranked(offset, rank)

    return run if len(node.outputs) == 1 else None


def _channel_norm(node: ir.Node) -> Function | None:
    groups, epsilon = attribute(node, "num_groups") or measures.input_channels(node), attribute(node, "epsilon")
    if not measures.constant_parameters(node):
        return None
    if node.op_type == "BatchNormalization":
        return _on_maps(
            lambda x, gain, shift, mean, var: F.batch_norm(x, mean[0], var[0], gain[0], shift[0], eps=epsilon)
        )
    return _on_maps(lambda x, gain, shift: F.group_norm(x.contiguous(), groups or 1, gain[0], shift[0], epsilon))


def _clip(node: ir.Node) -> Function | None:
    bounds = measures.clip_bounds(node)
    return None if bounds is None else lambda x, *_: F.hardtanh(x, *bounds)


OPS: dict[str, Callable[[ir.Node], Function | None]] = {
    **{name: _unary(getattr(torch, name.lower())) for name in ("Abs", "Cos", "Erf", "Exp", "Log", "Neg", "Reciprocal")},
    **{name: _unary(getattr(torch, name.lower())) for name in ("Relu", "Sigmoid", "Sin", "Sqrt", "Tanh")},
    **{name: _unary(getattr(F, name.lower())) for name in ("HardSwish", "Mish", "Softplus")},
    **{name: _broadcasting(getattr(torch, name.lower())) for name in ("Add", "Div", "Mul", "Pow", "Sub", "Where")},
    **dict.fromkeys(("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"), _reshape),
    **dict.fromkeys(("BatchNormalization", "GroupNormalization", "InstanceNormalization"), _channel_norm),
    "AveragePool": _pool,
    "Clip": _clip,
    "Concat": _concat,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "DepthToSpace": _depth_to_space,
    "Elu": _unary(F.elu, "alpha"),
    "Expand": lambda node: lambda x, _: _ranked(x, len(size := shape_of(node.outputs[0]))).expand(len(x), *size),
    "Gather": _gather,
    "Gelu": _unary(lambda x, approximate: F.gelu(x, approximate=approximate), "approximate"),
    "Gemm": _gemm,
    "GlobalAveragePool": _reduce(torch.mean),
    "GlobalMaxPool": _reduce(torch.amax),
    "HardSigmoid": _unary(lambda x, alpha, beta: F.hardtanh(alpha * x + beta, 0, 1), "alpha", "beta"),
    "LayerNormalization": _layer_norm,
    "LeakyRelu": _unary(F.leaky_relu, "alpha"),
    "LogSoftmax": lambda node: functools.partial(torch.log_softmax, dim=_axis(node)),
    "MatMul": _matmul,
    "Max": _broadcasting(lambda *inputs: functools.reduce(torch.maximum, inputs)),
    "MaxPool": _pool,
    "Min": _broadcasting(lambda *inputs: functools.reduce(torch.minimum, inputs)),
    "PRelu": _broadcasting(lambda x, slope: torch.where(x > 0, x, slope * x)),
    "Pad": _pad,
    "ReduceL2": _reduce(torch.linalg.vector_norm),
    "ReduceMax": _reduce(torch.amax),
    "ReduceMean": _reduce(torch.mean),
    "ReduceMin": _reduce(torch.amin),
    "ReduceSum": _reduce(torch.sum),
    "Resize": _resize,
    "Slice": _slice,
    "Softmax": lambda node: functools.partial(torch.softmax, dim=_axis(node)),
    "Split": lambda node: lambda x, *_: x.split([shape_of(v)[_axis(node) - 1] for v in node.outputs], _axis(node)),
    "Tile": lambda node: lambda x, repeats: x.repeat(1, *repeats[0].tolist()),
    "Transpose": _transpose,
}
