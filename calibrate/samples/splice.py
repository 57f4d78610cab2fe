"""Samples that a classifier is unsure of, made by joining the start of one sample to the end of another."""

import numpy as np

from calibrate.samples.dataset import Samples
from targets.base.runtime import Feed

# Early, because the end of a text is mostly padding.
_EARLIEST_CUT, _LATEST_CUT = 0.05, 0.4


def spliced(samples: Samples, count: int) -> Samples:
    """The same draw every time. Each input is cut at the same share of its last axis."""

    def read(key: int) -> Feed:
        rng = np.random.default_rng(key)
        first, second = (samples[index] for index in rng.choice(len(samples), 2, replace=len(samples) < 2))
        share = rng.uniform(_EARLIEST_CUT, _LATEST_CUT)
        return {
            name: np.where(np.arange(data.shape[-1]) < share * data.shape[-1], data, second[name])
            if data.ndim
            else data
            for name, data in first.items()
        }

    return Samples(read, tuple(range(count)), [f"splice {key}" for key in range(count)])
