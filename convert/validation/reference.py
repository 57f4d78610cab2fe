"""The fp32 model's outputs on the validation samples, shared by every target."""

import functools
import threading
from collections.abc import Mapping

import onnx_ir as ir

from calibrate.metrics.kinds import OutputKind
from calibrate.runner import parallel_map
from calibrate.samples.dataset import Samples
from targets.base.progress import Progress, silent
from targets.base.runtime import Feed, Session

# Outputs past this are computed again when needed, so that memory does not grow with the samples.
_MOST_BYTES_KEPT = 64 << 20


class Reference:
    """`reference[index]` gives the outputs for one sample. Several threads may ask at once."""

    def __init__(self, model: ir.Model, samples: Samples, kinds: Mapping[str, OutputKind]) -> None:
        self.model, self.samples, self.kinds = model, samples, dict(kinds)
        self._kept: dict[int, Feed] = {}
        self._room = _MOST_BYTES_KEPT
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Feed:
        return self._kept.get(index) or self.outputs(index, self.samples[index])

    def outputs(self, index: int, feed: Feed) -> Feed:
        """For a caller that has read the sample already."""
        with self._lock:
            if index in self._kept:
                return self._kept[index]
            session = self._session
        outputs = session.run(feed)
        with self._lock:
            self._room -= sum(array.nbytes for array in outputs.values())
            if self._room >= 0:
                self._kept[index] = outputs
            if len(self._kept) == len(self):
                self.__dict__.pop("_session", None)  # it holds a copy of the weights
        return outputs

    def fill(self, progress: Progress = silent) -> None:
        """Compute the outputs that will be kept now, and not during the first validation."""
        for _ in progress(parallel_map(self.__getitem__, range(len(self))), "fp32 outputs", len(self)):
            if self._room < 0:
                break

    @functools.cached_property
    def _session(self) -> Session:
        return Session(self.model, optimized=True)
