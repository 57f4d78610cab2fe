"""Whether the HTP's emulator follows our simulation on random graphs, over chips and precisions.

    python -m benchmarks.random_qnn --seed 7 --count 300

Every output is held to the rule of `benchmarks.verify`. A graph is calibrated on the samples that it then runs, since
the error of clipping would hide a gap. Graph N has the seed `--seed` + N, so `--count 1` repeats one.
"""

import argparse
import sys
from collections import Counter

import numpy as np

from benchmarks.agreement_qnn import emulate, in_turn
from benchmarks.verify import follows
from convert.board.gaps import output_gaps
from quantize.request import Override
from targets.base.errors import ConvertError
from targets.base.graph import name_of, size_of
from targets.base.runtime import Session
from targets.registry import load_target
from tests.random_graphs import random_graph
from tests.support import feeds_for, handover_for

# Target, SoC, precision and weight bits. "mixed" is int8 with some nodes in uint16.
SETTINGS = (
    *(("qnn-htp-v73", 43, precision, 8) for precision in ("int8", "uint16", "sfixed16", "mixed", "fp16")),
    ("qnn-htp-v73", 43, "int8", 4),
    ("qnn-htp-v73", 43, "uint16", 16),
    *(("qnn-htp-v68", 30, precision, 8) for precision in ("int8", "uint16", "mixed")),
    *(("qnn-htp-v81", 88, precision, 8) for precision in ("uint16", "mixed", "bf16")),
)
WIDENED_OPS = ("Concat", "Conv", "MatMul", "MaxPool", "Mul", "Relu", "Resize", "Sigmoid", "Softmax")
WIDENED_SHARE = 0.4
# So many values of the smallest output leave about 0.3 dB of sampling noise.
VALUES, FEWEST_SAMPLES, MOST_SAMPLES = 640, 6, 64
MOST_CPU_SECONDS = 30


def setting(seed):
    return SETTINGS[seed % len(SETTINGS)]


def case(seed):
    """The float model, its hand-over and the samples."""
    model, (name, soc, precision, bits) = random_graph(seed), setting(seed)
    count = np.clip(VALUES // min(map(size_of, model.graph.outputs)), FEWEST_SAMPLES, MOST_SAMPLES)
    feeds, overrides = feeds_for(model, count), ()
    if precision == "mixed":
        rng, nodes = np.random.default_rng(seed), (node for node in model.graph if node.op_type in WIDENED_OPS)
        overrides = tuple(Override(node=n.name, precision="uint16") for n in nodes if rng.random() < WIDENED_SHARE)
        precision = "int8"
    target = load_target(name, soc)
    return model, handover_for(model, target, precision, feeds, weight_bits=bits, overrides=overrides), feeds


def verdict(seed):
    try:
        model, handover, feeds = case(seed)
    except ConvertError as error:
        return "not written", str(error)
    outcome, found = emulate(handover, feeds)
    if outcome != "npu":
        return outcome, found
    exact, simulated = (list(map(Session(each).run, feeds)) for each in (model, handover.quantized))
    emulated = [dict(zip(map(name_of, handover.quantized.graph.outputs), outputs)) for outputs in found]
    wide = [str(gap) for gap in output_gaps(exact, simulated, emulated) if not follows(gap)]
    return "gap" if wide else "follows", "; ".join(wide)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=300)
    args = parser.parse_args()
    seeds, tally = range(args.seed, args.seed + args.count), Counter()
    for seed, (outcome, detail) in zip(seeds, in_turn(verdict, [(seed,) for seed in seeds], MOST_CPU_SECONDS)):
        tally[outcome] += 1
        if outcome != "follows":
            print(f"seed {seed} {setting(seed)}: {outcome}: {detail}", flush=True)
    print(dict(tally))
    return int(tally["follows"] < args.count)


if __name__ == "__main__":
    sys.exit(main())
