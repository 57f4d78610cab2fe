"""A set of samples that are read one at a time, so that memory does not grow with their number."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self, overload

from targets.base.runtime import Feed


@dataclass(frozen=True)
class Samples(Sequence[Feed]):
    """Each sample is one feed: an array per model input, in that input's exact shape and type."""

    # Takes one of `keys`. Several threads may call it at once.
    read: Callable[[int], Feed]
    keys: tuple[int, ...]
    # Indexed by key: what to call a sample in a message, and its class where known (one per row, in a batch over 1).
    names: Sequence[str]
    labels: Sequence[int | tuple[int, ...]] | None = None

    @classmethod
    def of(cls, feeds: Sequence[Feed], labels: Sequence[int] | None = None) -> Self:
        keys = tuple(range(len(feeds)))
        return cls(feeds.__getitem__, keys, [f"sample {key}" for key in keys], labels)

    def __len__(self) -> int:
        return len(self.keys)

    @overload
    def __getitem__(self, index: int) -> Feed: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Feed | Self:
        return replace(self, keys=self.keys[index]) if isinstance(index, slice) else self.read(self.keys[index])

    def take(self, indices: Iterable[int]) -> Self:
        return replace(self, keys=tuple(self.keys[index] for index in indices))

    def name(self, index: int) -> str:
        return self.names[self.keys[index]]

    def label(self, index: int) -> int | tuple[int, ...] | None:
        return None if self.labels is None else self.labels[self.keys[index]]
