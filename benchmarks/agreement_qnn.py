"""How often our verdict on a one-op graph is the HTP compiler's.

    python -m benchmarks.agreement_qnn --seed 7 --count 300

A graph that we place on the NPU agrees if our own hand-over compiles with no departure from the plan, and the
emulator then gives the right numbers. A node that we keep off the NPU would be float in our hand-over, which proves
nothing; so it is also handed over as if the target had no limits, and agrees only if the compiler fails on that.
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import psutil
from onnxruntime_qnn.build_and_package_info import qnn_version

from benchmarks import qnn_cases
from calibrate.metrics.basic import sqnr_db
from quantize.api import check
from quantize.request import Request
from quantize.rewrites.simplify import simplify
from targets.base.errors import ConvertError
from targets.limits import is_plain, refusal
from targets.qnn import toolchain, worker
from targets.qnn.handover import MODEL, float_type, write
from targets.registry import load_target
from targets.schema import Lowerings, Op
from tests.support import handover_for, outputs_of

# Targets with their SoC, and the precisions to draw from.
CHIPS = {
    ("qnn-htp-v68", 30): ("int8", "int8", "uint16", "sfixed16"),
    ("qnn-htp-v73", 43): ("int8", "int8", "uint16", "uint16", "sfixed16", "fp16"),
    ("qnn-htp-v81", 88): ("int8", "int8", "uint16", "sfixed16", "fp16", "bf16"),
}
SAMPLES = 6
MOST_CPU_SECONDS = 6
# The emulator is wrong where its error is both large and well above the simulation's.
WRONG_BELOW_DB, WRONG_MARGIN_DB = 25.0, 6.0


@dataclass(frozen=True)
class Case:
    op: str
    seed: int
    target: str
    soc: int
    precision: str
    sdk: str | None = None

    def model(self):
        return qnn_cases.draw(self.op, self.seed)

    def chip(self):
        return load_target(self.target, self.soc, self.sdk)

    def is_beyond_a_limit(self):
        target, node = self.chip(), self.model().graph[-1]
        return refusal(target, node, "plain" if is_plain(node) else target.activation_type(self.precision)) is not None


def draw_cases(seed, count):
    """Every third case is beyond a limit as it stands. Half are for the installed SDK, and half for the default."""
    rng, cases = np.random.default_rng(seed), []
    while len(cases) < count:
        (target, soc), precisions = list(CHIPS.items())[rng.integers(len(CHIPS))]
        op, precision = str(rng.choice(sorted(qnn_cases.FAMILIES))), str(rng.choice(precisions))
        case = Case(op, int(rng.integers(1 << 31)), target, soc, precision, qnn_version if rng.random() < 0.5 else None)
        if case.is_beyond_a_limit() == (len(cases) % 3 == 2):
            cases.append(case)
    return cases


def without_limits(target, op):
    row = target.ops.get(op, Op()).model_copy(update={"types": (*target.arithmetic, "plain"), "limits": ()})
    return target.model_copy(update={"ops": target.ops | {op: row}, "limits": (), "lowerings": Lowerings()})


def emulate(handover, feeds):
    """The verdict "npu" and the emulator's outputs, or else what went wrong and the details."""
    target, bf16 = handover.target, float_type(handover) == "bf16"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(handover, folder)
        try:
            worker.compile_model(folder / MODEL, target.soc, bf16, folder)
            build = toolchain.examine(handover, folder, "")
            if build.departures:
                return "departs", build.departures[0]
            session = worker.load_compiled(target.soc, bf16, folder)
            return "npu", [session.run(None, feed) for feed in feeds]
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            return "refused", str(error)[-160:]


def compiler_verdict(model, target, precision):
    """ "npu", or what went wrong; and the details."""
    feeds = qnn_cases.feeds(model, SAMPLES)
    handover = handover_for(model, target, precision, feeds)
    verdict, found = emulate(handover, feeds)
    if verdict != "npu":
        return verdict, found
    emulated = np.concatenate([np.ravel(output) for outputs in found for output in outputs])
    expected, simulated = (outputs_of(each, feeds).astype(float) for each in (model, handover.quantized))
    ours, theirs = sqnr_db(expected, simulated), sqnr_db(expected, emulated.astype(float))
    right = theirs >= min(WRONG_BELOW_DB, ours - WRONG_MARGIN_DB)
    return "npu" if right else "wrong", f"simulated {ours:.0f} dB, emulated {theirs:.0f} dB"


def our_verdict(case):
    model = case.model()
    simplify(model)
    placed = check(model, Request(case.chip(), case.precision))
    return "npu" if all(placement.place == "npu" for placement in placed.nodes.values()) else "cpu"


def their_verdict(case, ours):
    target = case.chip() if ours == "npu" else without_limits(case.chip(), case.op)
    try:
        return compiler_verdict(case.model(), target, case.precision)
    except ConvertError as error:
        return "not written", str(error)


def _serve(function, connection):
    while True:
        connection.send(function(*connection.recv()))


def in_turn(function, jobs, most_cpu_seconds=MOST_CPU_SECONDS):
    """Results from one process, which is replaced each time that the compiler aborts it or hangs in it."""
    process = None
    for job in jobs:
        if process is None:
            connection, far_end = multiprocessing.Pipe()
            process = multiprocessing.Process(target=_serve, args=(function, far_end), daemon=True)
            process.start()
            far_end.close()
        connection.send(job)
        try:
            yield _result(connection, psutil.Process(process.pid), most_cpu_seconds)
        except (EOFError, TimeoutError, psutil.Error) as error:
            process.kill()
            process = None
            yield "hung" if isinstance(error, TimeoutError) else "crashed", ""


def _result(connection, process, most_cpu_seconds):
    deadline = process.cpu_times().user + most_cpu_seconds
    while not connection.poll(0.5):
        if process.cpu_times().user > deadline:
            raise TimeoutError
    return connection.recv()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=300)
    args = parser.parse_args()
    jobs = [(case, our_verdict(case)) for case in draw_cases(args.seed, args.count)]
    tally = Counter()
    for (case, ours), (theirs, detail) in zip(jobs, in_turn(their_verdict, jobs)):
        agrees = (ours == "npu") == (theirs == "npu") and theirs != "not written"
        tally[f"{'agree' if agrees else 'DISAGREE'}: we say {ours}"] += 1
        if not agrees:
            print(json.dumps(asdict(case) | {"ours": ours, "theirs": theirs, "detail": detail}), flush=True)
    print(json.dumps(dict(sorted(tally.items()))))
    disagreements = tally["DISAGREE: we say cpu"]
    return int(tally["DISAGREE: we say npu"] > 0 or disagreements > 0.02 * args.count)


if __name__ == "__main__":
    sys.exit(main())
