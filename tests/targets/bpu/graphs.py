"""One small graph per pattern that the hand-over respells."""

from tests.random_graphs import Sketch

SHAPE = [1, 8, 10, 10]


def layer(s, x, filters=8, kernel=1, group=1, bias=0.0, **attributes):
    depth = x.shape[1] // group
    weights = s.normal(filters, depth, kernel, kernel, scale=(depth * kernel**2) ** -0.5)
    attributes.setdefault("pads", [kernel // 2] * 4)
    return s.op("Conv", x, weights, bias + s.normal(filters, scale=0.2), group=group, **attributes)


def dense(s, x, features):
    return s.op("Gemm", x, s.normal(features, x.shape[1], scale=x.shape[1] ** -0.5), s.normal(features), transB=1)


def relu(s, x):
    return s.op("Relu", layer(s, x))


def silu(s, x):
    return s.op("Mul", x, s.op("Sigmoid", x))


def residual(s, x):
    shortcut = relu(s, x)
    return s.op("Relu", s.op("Add", layer(s, shortcut, kernel=3), shortcut))


def lone_add(s, x):
    return s.op("Add", relu(s, x), relu(s, x))


def squeeze_excite(s, x):
    features = s.op("HardSwish", layer(s, x))
    gate = s.op("HardSigmoid", layer(s, relu(s, s.op("GlobalAveragePool", features))))
    return s.op("Mul", features, gate)


def shuffle(s, x):
    groups = s.op("Transpose", s.op("Reshape", relu(s, x), [1, 2, 4, 10, 10]), perm=[0, 2, 1, 3, 4])
    return s.op("Reshape", groups, SHAPE)


def head(s, x):
    hidden = dense(s, s.op("Reshape", s.op("MaxPool", relu(s, x), kernel_shape=[2, 2], strides=[2, 2]), [1, -1]), 16)
    return s.op("Reshape", s.op("Relu", dense(s, s.op("HardSwish", hidden), 8)), [1, 8, 1, 1])


def dead_filter(s, x):
    weights = s.normal(8, 8, 1, 1, scale=0.3)
    weights[0], weights[1] = 0, weights[1] * 1e-9
    return s.op("Relu", s.op("Conv", relu(s, x), weights, [1.5] * 8))


NEAREST = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
# Each of these has tensors with zero points at int8.
PATTERNS = {
    "relu": relu,
    "relu6": lambda s, x: s.op("Clip", layer(s, x, bias=4), 0.0, 6.0),
    "relu6 under a wider scale": lambda s, x: s.op(
        "Concat", s.op("Clip", layer(s, x, bias=5), 0.0, 6.0), layer(s, x, bias=7), axis=1
    ),
    "lopsided": lambda s, x: layer(s, x, bias=3),
    "depthwise": lambda s, x: s.op("Relu", layer(s, relu(s, x), kernel=3, group=8, strides=[2, 2])),
    "uneven pads": lambda s, x: layer(s, relu(s, x), kernel=3, pads=[0, 1, 2, 0]),
    "dilated": lambda s, x: layer(s, relu(s, x), kernel=3, dilations=[2, 2], pads=[2] * 4),
    "transposed": lambda s, x: s.op("Relu", s.op("ConvTranspose", x, s.normal(8, 8, 2, 2), strides=[2, 2])),
    "residual": residual,
    "lone add": lone_add,
    "max pool": lambda s, x: s.op("MaxPool", relu(s, x), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    "average pool": lambda s, x: s.op("GlobalAveragePool", relu(s, x)),
    "concat": lambda s, x: s.op("Concat", relu(s, x), silu(s, layer(s, x)), axis=1),
    "slice": lambda s, x: s.op("Slice", relu(s, x), [2], [7], [1]),
    "split": lambda s, x: s.op("Concat", *s.op("Split", relu(s, x), [3, 5], axis=1, outputs=2)[::-1], axis=1),
    "pad": lambda s, x: s.op("Pad", relu(s, x), [0, 0, 1, 0, 0, 0, 2, 1], 0.5),
    "resize": lambda s, x: s.op("Resize", relu(s, x), None, [1.0, 1.0, 2.0, 2.0], **NEAREST),
    "depth to space": lambda s, x: s.op("DepthToSpace", s.op("Relu", layer(s, x, 16)), blocksize=2, mode="CRD"),
    "space to depth": lambda s, x: s.op("SpaceToDepth", relu(s, x), blocksize=2),
    "global max": lambda s, x: s.op("GlobalMaxPool", relu(s, x)),
    "shuffle": shuffle,
    "silu": lambda s, x: silu(s, layer(s, x, bias=-1)),
    "hard swish": lambda s, x: s.op("HardSwish", layer(s, x, bias=1)),
    "hard sigmoid": lambda s, x: s.op("HardSigmoid", layer(s, x, bias=1), alpha=0.4, beta=0.3),
    "hard sigmoid under a wider scale": lambda s, x: s.op(
        "Concat", s.op("HardSigmoid", layer(s, x), alpha=0.5), layer(s, x, bias=2), axis=1
    ),
    "gelu": lambda s, x: s.op("Gelu", layer(s, x)),
    "leaky relu": lambda s, x: s.op("LeakyRelu", layer(s, x), alpha=0.1),
    "squeeze excite": squeeze_excite,
    "head": head,
    "dead filter": dead_filter,
}


def rms_norm(s, x):
    return s.op("Div", x, s.op("Sqrt", s.op("Add", s.op("ReduceMean", s.op("Pow", x, 2.0), [-1]), 1e-6)))


NORMS = {
    "layer": lambda s, x: s.op("LayerNormalization", x, 1 + s.normal(x.shape[-1], scale=0.2)),
    "instance": lambda s, x: s.op("InstanceNormalization", x, 1 + s.normal(8, scale=0.2), s.normal(8)),
    "group": lambda s, x: s.op("GroupNormalization", x, 1 + s.normal(8, scale=0.2), s.normal(8), num_groups=4),
    "l2": lambda s, x: s.op("LpNormalization", x),
    "rms": rms_norm,
}


def alone(pattern, shape=SHAPE):
    s = Sketch()
    pattern(s, s.input(shape))
    return s.model()


def between_layers(pattern, shape=SHAPE):
    s = Sketch()
    layer(s, pattern(s, s.input(shape)), kernel=3)
    return s.model()
