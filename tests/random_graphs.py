"""Small seeded graphs in the internal form, with branches, shared tensors and odd shapes."""

import math

import numpy as np
import onnx_ir as ir

from targets.base.graph import IR_VERSION, OPSET, shape_of
from targets.base.rewrite import infer_outputs


class Sketch:
    """Builds a graph node by node. An input of `op` is a value, an array (a constant) or None."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.graph = ir.Graph([], [], nodes=[], opset_imports={"": OPSET}, name="sketch")

    def input(self, shape, dtype=ir.DataType.FLOAT):
        self.graph.inputs.append(ir.val(f"x{len(self.graph.inputs)}", dtype, shape))
        return self.graph.inputs[-1]

    def op(self, op_type, *inputs, outputs=1, **attributes):
        name = f"{op_type}_{len(self.graph)}"
        values = [each if each is None or isinstance(each, ir.Value) else self._constant(each) for each in inputs]
        results = [ir.Value(name=f"{name}_out{index}") for index in range(outputs)]
        node = ir.node(op_type, values, attributes, outputs=results, name=name)
        infer_outputs(node)
        self.graph.append(node)
        return results[0] if outputs == 1 else results

    def model(self):
        """Whatever nothing reads is an output."""
        self.graph.outputs.extend(value for node in self.graph for value in node.outputs if not value.uses())
        return ir.Model(self.graph, ir_version=IR_VERSION)

    def normal(self, *shape, scale=1.0):
        return self.rng.normal(0, scale, shape).astype(np.float32)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def _constant(self, data):
        data = np.asarray(data)
        name = f"c{len(self.graph.initializers)}"
        tensor = ir.Tensor(data.astype(np.float32) if data.dtype == np.float64 else data, name=name)
        value = ir.val(name, tensor.dtype, tensor.shape, const_value=tensor)
        self.graph.register_initializer(value)
        return value


def one_op(op_type, *inputs, **attributes):
    """A graph of one node. A tuple is the shape of a float input; a list, an array or a number is a constant."""
    sketch = Sketch()
    sketch.op(op_type, *(sketch.input(each) if isinstance(each, tuple) else each for each in inputs), **attributes)
    return sketch.model()


def _layer(s, x, filters, kernel, group=1, **attributes):
    weights = (filters, shape_of(x)[1] // group, *kernel)
    parameters = [s.normal(*weights, scale=math.prod(weights[1:]) ** -0.5), s.normal(filters, scale=0.2)]
    return s.op("Conv", x, *parameters[: s.pick(1, 2, 2, 2)], group=group, kernel_shape=kernel, **attributes)


def _same_size(s, x):
    size = s.pick(1, 3)
    return _layer(s, x, shape_of(x)[1], [size, size], pads=[size // 2] * 4)


def _maybe_relu(s, x):
    kind = s.pick("none", "relu", "relu6")
    return x if kind == "none" else s.op("Relu", x) if kind == "relu" else s.op("Clip", x, 0.0, 6.0)


def _window(s, x, kernels, dilation=1):
    """A kernel, and strides and pads for it, that leave at least one cell."""
    sizes = shape_of(x)[2:]
    kernel = [k if (k - 1) * dilation < size else 1 for k, size in zip(s.pick(*kernels), sizes)]
    half = [(k - 1) * dilation // 2 for k in kernel]
    pads = s.pick([*half, *half], [*half, *half], [0, 0, 0, 0], [0, 0, *half])
    return kernel, {"pads": pads, "strides": s.pick([1, 1], [1, 1], [2, 2], [1, 2]) if min(sizes) > 4 else [1, 1]}


def conv(s, x):
    dilation = s.pick(1, 1, 1, 2)
    kernel, window = _window(s, x, [(1, 1), (3, 3), (3, 3), (2, 2), (1, 3), (5, 5)], dilation)
    return _maybe_relu(s, _layer(s, x, s.pick(4, 5, 6, 8, 9, 12), kernel, dilations=[dilation] * 2, **window))


def grouped_conv(s, x):
    channels = shape_of(x)[1]
    group = s.pick(channels, *(count for count in (2, 3) if channels % count == 0))
    kernel, window = _window(s, x, [(3, 3), (5, 5), (3, 1)])
    return _maybe_relu(s, _layer(s, x, channels * s.pick(1, 1, 2), kernel, group, **window))


def conv_transpose(s, x):
    channels, (size, pad) = shape_of(x)[1], s.pick((2, 0), (4, 1))
    weights = s.normal(channels, 4, size, size, scale=channels**-0.5)
    return s.op("ConvTranspose", x, weights, s.normal(4), kernel_shape=[size] * 2, strides=[2, 2], pads=[pad] * 4)


def residual(s, x):
    return _maybe_relu(s, s.op(s.pick("Add", "Add", "Sub"), x, _same_size(s, x)))


def concat(s, x):
    return s.op("Concat", _maybe_relu(s, _same_size(s, x)), x, axis=s.pick(1, 1, 2, 3))


def squeeze_excite(s, x):
    hidden = s.op("Relu", _layer(s, s.op("GlobalAveragePool", x), 4, [1, 1]))
    logits = _layer(s, hidden, shape_of(x)[1], [1, 1])
    return s.op("Mul", x, s.op("Sigmoid", logits) if s.pick(0, 1) else s.op("HardSigmoid", logits, alpha=1 / 6))


def pool(s, x):
    kernel, window = _window(s, x, [(2, 2), (3, 3)])
    if s.pick(0, 1):
        return s.op("MaxPool", x, kernel_shape=kernel, **window)
    return s.op("AveragePool", x, kernel_shape=kernel, count_include_pad=s.pick(0, 1), **window)


def activation(s, x):
    kind = s.pick("Relu", "Sigmoid", "Tanh", "HardSwish", "LeakyRelu", "Gelu", "Silu")
    return s.op("Mul", x, s.op("Sigmoid", x)) if kind == "Silu" else s.op(kind, x)


def channel_affine(s, x):
    return s.op(s.pick("Add", "Mul"), x, 1 + s.normal(shape_of(x)[1], 1, 1, scale=0.3))


def resize(s, x):
    nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return s.op("Resize", x, None, [1.0, 1.0, 2.0, 2.0], **s.pick(nearest, {"mode": "linear"}))


def pad(s, x):
    return s.op("Pad", x, [0, 0, s.pick(0, 1), s.pick(0, 2), 0, 0, 1, s.pick(0, 1)])


def crop(s, x):
    axis = s.pick(1, 2, 3)
    size = shape_of(x)[axis]
    return s.op("Slice", x, [size // 3], [size], [axis])


def shuffle(s, x):
    _, channels, height, width = shape_of(x)
    if channels % 2:
        return s.op("Transpose", x, perm=[0, 1, 3, 2])
    groups = s.op("Transpose", s.op("Reshape", x, [1, 2, channels // 2, height, width]), perm=[0, 2, 1, 3, 4])
    return s.op("Reshape", groups, list(shape_of(x)))


def attention(s, x):
    channels = shape_of(x)[1]
    tokens = s.op("Transpose", s.op("Reshape", x, [1, channels, -1]), perm=[0, 2, 1])
    normal = s.op("LayerNormalization", tokens, 1 + s.normal(channels, scale=0.2), s.normal(channels, scale=0.2))
    query = s.op("MatMul", normal, s.normal(channels, channels, scale=1 / channels))
    weights = s.op("Softmax", s.op("MatMul", query, s.op("Transpose", normal, perm=[0, 2, 1])))
    mixed = s.op("Add", tokens, s.op("MatMul", weights, normal))
    return s.op("Reshape", s.op("Transpose", mixed, perm=[0, 2, 1]), list(shape_of(x)))


def _classifier(s, x):
    features = s.op("Reshape", s.op("GlobalAveragePool", x) if s.pick(0, 1) else x, [1, -1])
    size = shape_of(features)[1]
    return s.op("Gemm", features, s.normal(10, size, scale=size**-0.5), s.normal(10, scale=0.2), transB=1)


CNN_BLOCKS = (conv, conv, grouped_conv, residual, residual, concat, squeeze_excite, pool, activation, channel_affine)
ALL_BLOCKS = (*CNN_BLOCKS, conv_transpose, resize, pad, crop, shuffle, attention)
_LARGEST_TENSOR = 4000


def random_graph(seed, blocks=ALL_BLOCKS, length=6):
    """A convolution and then `length` blocks. One in five starts from an earlier tensor, which makes more outputs."""
    s = Sketch(seed)
    maps = [conv(s, s.input([1, s.pick(1, 3, 4), s.pick(7, 8, 11, 14), s.pick(8, 9, 13)]))]
    for _ in range(length):
        small = [each for each in maps if math.prod(shape_of(each)) <= _LARGEST_TENSOR]
        maps.append(s.pick(*blocks)(s, s.pick(*small) if s.rng.random() < 0.2 else small[-1]))
    if s.pick(0, 1):
        _classifier(s, maps[-1])
    return s.model()
