"""Takes a small graph through the quantizer, the hand-over and hb_mapper."""

import dataclasses

import numpy as np

from calibrate.metrics.basic import sqnr_db
from quantize.planning.placement import segments
from targets.base.runtime import Session
from targets.bpu import handover as writer
from targets.bpu import toolchain
from targets.vendor import Build
from tests.support import feeds_for


@dataclasses.dataclass
class Proof:
    build: Build
    planned_segments: int
    # SQNR in dB: hb_mapper's runtime against our simulation, and each of them against the float model.
    match: float
    simulated: float
    vendor: float

    def faults(self):
        """A few codes differ by one step, and that grows with depth: a close match or an equal error will do."""
        faults = list(self.build.departures)
        if self.build.segments > self.planned_segments:
            faults.append(f"{self.build.segments} subgraphs instead of {self.planned_segments}")
        if self.match < 45 and self.vendor < self.simulated - 1.5:
            faults.append(f"{self.vendor:.1f} dB in hb_mapper's runtime, {self.simulated:.1f} dB simulated")
        return faults


def prove(handover, folder, feeds=None):
    writer.write(handover, folder / "deploy")
    build = toolchain.build(handover, folder / "deploy", folder / "scratch")
    feeds = feeds or feeds_for(handover.quantized, 8, seed=1)
    vendor = _flat(toolchain.run(handover, build, feeds))
    simulated, exact = (_flat(map(Session(model).run, feeds)) for model in (handover.quantized, handover.untuned))
    planned = segments(handover.tuned.graph, handover.plan.nodes)
    return Proof(build, planned, sqnr_db(simulated, vendor), sqnr_db(exact, simulated), sqnr_db(exact, vendor))


def _flat(results):
    return np.concatenate([np.ravel(array).astype(np.float64) for result in results for array in result.values()])
