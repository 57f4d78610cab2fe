"""Running a function over samples on every core, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from targets.base.encoding import Array
from targets.base.runtime import Feed, Session, core_count

T = TypeVar("T")
R = TypeVar("R")

# Each worker holds one sample's activations.
MOST_WORKERS = 8


def parallel_map(function: Callable[[T], R], items: Iterable[T], workers: int | None = None) -> Iterator[R]:
    """Like `map`. Results come in order, so whatever is summed from them is the same on every run."""
    workers = workers or min(core_count(), MOST_WORKERS)
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def run_samples(session: Session, samples: Sequence[Feed]) -> Iterator[dict[str, Array]]:
    """The outputs for each sample. Reading one sample overlaps with running another."""
    return parallel_map(lambda index: session.run(samples[index]), range(len(samples)))
