"""How often our verdict on a generated one-op graph is what hb_mapper does with our hand-over.

    python -m benchmarks.agreement_bpu --count 100 --seed 1 [--networks]

A third of the graphs break a limit as drawn, so that they are rewritten, left to the CPU or refused. A graph agrees
if it builds with every node where we said, in the types and scales that we gave, and computes what we simulated.
With `--networks` the graphs are small random networks, taken in turn to each chip and precision.
"""

import argparse
import collections
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

from quantize.request import Budget
from targets.base.errors import ToolchainError, UnsupportedError
from targets.base.graph import size_of
from targets.base.runtime import Session
from targets.bpu.lookup import UNARY_OPS
from targets.limits import refusal
from targets.registry import load_target
from tests.random_graphs import Sketch, random_graph
from tests.support import feeds_for, handover_for
from tests.targets.bpu.proof import prove
from tests.targets.bpu.resident import resident_hb_mapper

CHIPS = [("bpu-x3", "int8")] * 3 + [("bpu-ultra", "int8"), ("bpu-x5", "int8"), ("bpu-x5", "sfixed16")]
EVERY_CHIP = [("bpu-x3", "int8")] * 2 + [*itertools.product(["bpu-ultra", "bpu-x5"], ["int8", "sfixed16", "auto"])]
# Between what int8 and int16 give on these networks, so that `auto` mixes them.
MIXING = Budget(min_sqnr=36)
# Where an op is not defined on all numbers.
DOMAINS = dict.fromkeys(["Log", "Sqrt", "Reciprocal", "Acosh", "Pow", "Div", "ReduceLogSum"], (1.0, 4.0))
DOMAINS |= dict.fromkeys(["Acos", "Asin", "Atanh", "Tan"], (-0.9, 0.9))


def image(s, channels=None):
    return [s.pick(1, 1, 1, 2), channels or s.pick(3, 8, 16, 20), s.pick(7, 12, 16, 33), s.pick(8, 12, 16, 19)]


def any_shape(s):
    return s.pick(image(s), image(s), image(s), [1, s.pick(10, 64)], [1, 6, 20], [1, 2, 3, 4, 5])


def pair(s, *choices):
    first = s.pick(*choices)
    return [first, s.pick(first, first, s.pick(*choices))]


def conv(s):
    channels, kernel = s.pick(4, 8, 16, 16, 2052, 4100), pair(s, 1, 2, 3, 3, 5, 7, 8, 9, 11)
    group = s.pick(1, 1, 2, channels)
    shape = image(s, channels) if channels < 100 else [1, channels, 4, 4]
    weights = s.normal(channels if group > 2 else 8, channels // group, *kernel, scale=0.2)
    pads = s.pick([k // 2 for k in kernel] * 2, [0] * 4, [0, 1, 1, 2])
    window = {"strides": pair(s, 1, 1, 2, 3, 4), "dilations": pair(s, 1, 1, 1, 1, 2, 3, 4), "pads": pads}
    s.op("Conv", s.input(shape), weights, s.normal(len(weights)), group=group, **window)


def conv_transpose(s):
    shape, group = image(s, 8), s.pick(1, 1, 1, 2, 8)
    window = {"strides": pair(s, 1, 2, 2, 3, 4), "pads": pair(s, 0, 0, 1, 2) * 2, "output_padding": pair(s, 0, 0, 1)}
    weights = s.normal(8, 8 // group, *pair(s, 1, 2, 3, 4, 4, 8, 15), scale=0.2)
    s.op("ConvTranspose", s.input(shape), weights, s.normal(8), group=group, **window)


def pool(s):
    op, kernel = s.pick("MaxPool", "AveragePool"), pair(s, 1, 2, 3, 3, 7, 8, 13, 65)
    shape = image(s) if max(kernel) < 20 else [1, 4, 70, 70]
    extra = {"dilations": pair(s, 1, 1, 1, 2)} if op == "MaxPool" else {"count_include_pad": s.pick(0, 1)}
    pads = s.pick([0] * 4, [k // 2 for k in kernel] * 2, [0, 0, *(k // 2 for k in kernel)])
    window = {"kernel_shape": kernel, "strides": pair(s, 1, 2, 3), "pads": pads, "ceil_mode": s.pick(0, 0, 1)}
    s.op(op, s.input(shape), **window, **extra)


def global_pool(s):
    s.op(s.pick("GlobalAveragePool", "GlobalMaxPool"), s.input(s.pick(image(s), image(s), [1, 2, 260, 9])))


def dense(s):
    features = s.pick(16, 100, 2100, 8200, 16400)
    s.op("Gemm", s.input([s.pick(1, 1, 4), features]), s.normal(10, features, scale=0.1), s.normal(10), transB=1)


def matmul(s):
    left = s.pick([1, 4, 8, 16], [1, 8, 16], [8, 16], [2, 1, 8, 16])
    right = s.pick([16, 12], [*left[:-2], 16, 12], [1, 1, 16, 12], [1, 4, 16, 12])
    s.op("MatMul", s.input(left), s.input(right) if s.pick(0, 1) else s.normal(*right))


def unary(s):
    op = s.pick(*sorted(UNARY_OPS))
    s.op(op, s.input(any_shape(s)), *{"Pow": [s.pick(2.0, 0.5, 3.0)], "Clip": [s.pick(0.0, -1.0), 1.5]}.get(op, []))


def binary(s):
    shape = any_shape(s)
    other = s.pick(shape, shape, [s.pick(1, size) for size in shape], [1, shape[1], *[1] * len(shape[2:])], [1])
    operands = [s.input(shape), s.input(other) if s.pick(0, 1, 1) else 2 + s.normal(*other, scale=0.3)]
    s.op(s.pick("Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min"), *operands[:: s.pick(1, 1, -1)])


def prelu(s):
    shape = image(s)
    s.op("PRelu", s.input(shape), s.normal(*s.pick([1], [shape[1], 1, 1], shape), scale=0.3))


def reduce(s):
    shape = any_shape(s)
    op = s.pick("Mean", "Mean", "Sum", "Max", "Min", "L1", "L2", "Prod", "SumSquare", "LogSum", "LogSumExp")
    s.op(f"Reduce{op}", s.input(shape), s.pick([1], [-1], [-2, -1]), keepdims=s.pick(0, 1, 1))


def along_an_axis(s):
    op = s.pick("ArgMax", "ArgMax", "ArgMin", "Softmax", "LogSoftmax", "LpNormalization", "Hardmax")
    s.op(op, s.input(s.pick(any_shape(s), image(s, s.pick(8, 64, 65)))), axis=s.pick(1, 1, -1))


def resize(s):
    mode = s.pick("nearest", "linear", "linear", "cubic")
    coordinates = s.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    rounding = s.pick("floor", "round_prefer_floor")
    factors = [1.0, 1.0, *pair(s, 2.0, 2.0, 4.0, 3.0, 0.5, 1.5)]
    settings = {"mode": mode} | s.pick(
        {}, *[{"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}] * 3
    )
    s.op("Resize", s.input(image(s)), None, factors, **settings)


def pad(s):
    widths = [0, s.pick(0, 0, 0, 2), *pair(s, 0, 1, 3), 0, 0, *pair(s, 1, 2)]
    s.op("Pad", s.input(image(s)), widths, s.pick(0.0, 0.5), mode=s.pick("constant", "constant", "reflect", "edge"))


def cut_or_join(s):
    shape = any_shape(s)
    axis, x = s.pick(*range(len(shape)), 1), s.input(shape)
    match s.pick("Concat", "Slice", "Split", "Gather", "GatherElements", "TopK"):
        case "Concat":
            s.op("Concat", x, s.input(shape) if s.pick(0, 1, 1) else s.normal(*shape), axis=axis)
        case "Slice":
            s.op("Slice", x, *s.pick(([1], [99], [axis], [1]), ([0], [99], [axis], [2]), ([99], [0], [axis], [-1])))
        case "Split":
            s.op("Split", x, [1, shape[axis] - 1], axis=axis, outputs=2)
        case "GatherElements":
            s.op("GatherElements", x, s.rng.integers(0, shape[axis], shape), axis=axis)
        case "TopK":
            s.op("TopK", x, [1], axis=axis, largest=s.pick(0, 1, 1), outputs=2)
        case "Gather":
            s.op("Gather", x, s.pick([0, shape[axis] - 1, 0], 0), axis=axis)


def rearrange(s):
    shape = any_shape(s)
    match op := s.pick("Reshape", "Transpose", "Tile", "Expand", "DepthToSpace", "SpaceToDepth"):
        case "Reshape":
            s.op(op, s.input(shape), s.pick([shape[0], -1], [*shape[:2], -1], [1, -1, shape[-1], 1]))
        case "Transpose":
            s.op(op, s.input(shape), perm=s.rng.permutation(len(shape)).tolist())
        case "Tile":
            s.op(op, s.input(shape), [1, *(s.pick(1, 1, 2) for _ in shape[2:]), 2])
        case "Expand":
            s.op(op, s.input([1, 8, 1, 1]), s.pick([1, 8, 1, 6], [1, 8, 6, 6], [2, 8, 1, 1]))
        case _:
            mode = {"mode": s.pick("DCR", "CRD")} if op == "DepthToSpace" else {}
            s.op(op, s.input([1, 36, 12, 6]), blocksize=s.pick(2, 2, 3), **mode)


def normalize(s):
    shape = image(s)
    match op := s.pick("BatchNormalization", "InstanceNormalization", "LayerNormalization", "LRN"):
        case "LRN":
            s.op(op, s.input(shape), size=3)
        case _:
            size = shape[-1] if op == "LayerNormalization" else shape[1]
            count = 4 if op == "BatchNormalization" else 2
            s.op(op, s.input(shape), *(1 + s.normal(size, scale=0.2) for _ in range(count)))


FAMILIES = [conv, conv, conv, conv_transpose, pool, pool, global_pool, dense, matmul, unary, unary, binary, binary]
FAMILIES += [prelu, reduce, along_an_axis, resize, pad, cut_or_join, cut_or_join, rearrange, normalize]


def draw(seed, index, families):
    """A valid graph, its chip and precision, and samples. Every third one breaks a limit."""
    for attempt in range(1000):
        s = Sketch([seed, index, attempt])
        name, precision = s.pick(*CHIPS)
        target = load_target(name)
        try:
            s.pick(*families)(s)
            model = s.model()
            feeds = samples(model)
            results = Session(model).run(feeds[0])
        except (onnx.shape_inference.InferenceError, Fail, InvalidArgument):
            continue
        node = model.graph[0]
        is_beyond = refusal(target, node, target.activation_type(precision)) is not None
        # ONNX and its runtime disagree on the size of some pools.
        is_sound = all(results[each.name].size == size_of(each) > 0 for each in node.outputs)
        if is_sound and (is_beyond == (index % 3 == 0) or attempt > 100):
            return model, target, precision, feeds
    raise RuntimeError("no valid graph was drawn")


def draw_network(seed, index):
    model = random_graph([seed, index])
    name, precision = EVERY_CHIP[index % len(EVERY_CHIP)]
    return model, load_target(name), precision, feeds_for(model, 16)


def samples(model):
    feeds = feeds_for(model, 6)
    if bounds := DOMAINS.get(model.graph[0].op_type):
        rng = np.random.default_rng(0)
        return [{name: rng.uniform(*bounds, x.shape).astype(np.float32) for name, x in feed.items()} for feed in feeds]
    return feeds


def with_a_layer_beside(model):
    s = Sketch()
    s.graph = model.clone().graph
    s.graph.outputs.clear()
    s.op("Conv", s.input([1, 4, 4, 4]), s.normal(4, 4, 1, 1))
    return s.model()


def judge(model, target, precision, feeds):
    """Our verdict, and each way in which hb_mapper disagrees."""
    try:
        handover = handover_for(model, target, precision, feeds, budget=MIXING)
    except UnsupportedError:
        return "refused", []
    places = {placement.place for placement in handover.plan.nodes.values()}
    verdict = places.pop() if len(places) == 1 else "both"
    if verdict == "cpu":  # hb_mapper builds nothing unless the BPU has some work
        model = with_a_layer_beside(model)
        feeds = [extra | feed for feed, extra in zip(feeds, feeds_for(model, len(feeds)))]
        handover = handover_for(model, target, precision, feeds)
    with tempfile.TemporaryDirectory() as folder:
        try:
            return verdict, prove(handover, Path(folder), feeds=feeds).faults()
        except ToolchainError as error:
            return verdict, [str(error)]


def describe(node: ir.Node) -> str:
    inputs = [value and (f"const{value.shape}" if value.const_value else str(value.shape)) for value in node.inputs]
    attributes = {name: each.value for name, each in node.attributes.items()}
    return f"{node.op_type} {inputs} {attributes} -> {node.outputs[0].shape}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--family", action="append", choices=sorted({each.__name__ for each in FAMILIES}))
    parser.add_argument("--networks", action="store_true", help="networks of six blocks instead of single ops")
    args = parser.parse_args()
    families = [each for each in FAMILIES if not args.family or each.__name__ in args.family]
    drawn, agreed = collections.Counter(), collections.Counter()
    with resident_hb_mapper():
        for index in range(args.count):
            model, target, precision, feeds = (
                draw_network(args.seed, index) if args.networks else draw(args.seed, index, families)
            )
            verdict, faults = judge(model, target, precision, feeds)
            drawn[verdict] += 1
            agreed[verdict] += not faults
            if faults or verdict == "refused":
                print(f"{index}: {target.name} {precision} {describe(model.graph[0])}: {verdict}", *faults, sep="\n  ")
    refused = drawn.pop("refused", 0)
    for verdict, count in sorted(drawn.items()):
        print(f"{verdict}: {agreed[verdict]} of {count} agree")
    print(f"refused, so with no hand-over to compare: {refused}")
    return int(any(agreed[verdict] < count for verdict, count in drawn.items()))


if __name__ == "__main__":
    sys.exit(main())
