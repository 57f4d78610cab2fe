"""Whether a change in per-sample scores is more than the choice of samples explains."""

import math
from collections.abc import Mapping

import numpy as np

# One-sided. A suite makes dozens of comparisons every night, so the usual 5% would ring most nights.
SIGNIFICANCE = 0.005


def chance_of_drop(before: Mapping[str, float], after: Mapping[str, float], shared_noise: float = 0.0) -> float:
    """The p-value of "the mean fell", given each sample's score by name.

    A t-test on the difference of the means. Samples that both sides have count as pairs: it is the paired test
    when they have all in common, and the two-sample test when they have none. `shared_noise` is the standard deviation
    of a shift that all samples have in common, which their spread cannot show.
    """
    old, new = (np.fromiter(scores.values(), float) for scores in (before, after))
    change, count = new.mean() - old.mean(), min(len(old), len(new))
    variance = shared_noise**2
    if count > 1:
        variance += old.var(ddof=1) / len(old) + new.var(ddof=1) / len(new)
        pairs = [(score, after[name]) for name, score in before.items() if name in after]
        if len(pairs) > 1:
            variance -= 2 * len(pairs) * np.cov(np.transpose(pairs))[0, 1] / (len(old) * len(new))
    if variance <= 0:
        return 0.0 if change < 0 else 1.0
    from scipy.special import stdtr  # slow to import, and most nights no change passes its tolerance

    return float(stdtr(count - 1 or math.inf, change / math.sqrt(variance)))
