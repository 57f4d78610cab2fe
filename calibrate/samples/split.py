"""Keeping validation samples apart from calibration samples, copies included."""

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

HELD_OUT_SHARE = 5
MOST_HELD_OUT = 64


def without_repeats(samples: Sequence[T], others: Sequence[T], content: Callable[[T], object]) -> list[T]:
    taken = set(map(content, others))
    return [sample for sample in samples if content(sample) not in taken]


def hold_out(samples: Sequence[T], content: Callable[[T], object], seed: int, batch: int) -> tuple[list[T], list[T]]:
    """The rest, and a fifth of the distinct samples in whole batches. One distinct sample leaves no rest."""
    distinct = list({content(sample): sample for sample in samples}.values())
    count = min(len(distinct) // HELD_OUT_SHARE, MOST_HELD_OUT)
    count = max(1, min(max(batch, count - count % batch), len(distinct) // 2))
    held = [distinct[index] for index in sorted(random.Random(seed).sample(range(len(distinct)), count))]
    return without_repeats(samples, held, content), held
