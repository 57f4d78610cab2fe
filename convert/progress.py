"""Progress bars, for a terminal or a notebook."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def bars(items: Iterable[T], label: str, total: int) -> Iterable[T]:
    """A `Progress` whose bars vanish when they are done. A stage of one step shows just its label."""
    from tqdm.auto import tqdm

    return tqdm(items, label, total, leave=False, dynamic_ncols=True, bar_format=None if total > 1 else "{desc}")
