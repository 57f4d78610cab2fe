"""Samples as the user keeps them, before any preprocessing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

# A class index, or a name that has yet to be matched with one.
Label = int | str
LABEL_KEYS = ("label", "labels", "target", "targets", "y")


@dataclass(frozen=True)
class Source:
    where: str
    # What to call each item in a message.
    names: Sequence[str]
    # Gives a file's Path, a text, a picture, an array, or a dict or tuple of these. Several threads may call it.
    read: Callable[[int], Any]
    # An item that is a batch has a label for each row.
    labels: Sequence[Label | tuple[Label, ...] | None] | None = None
    # Set where the labels are names of folders, which need not be classes at all.
    labels_are_folders: bool = False
    # Why the labels that came with the samples could not be read.
    label_fault: str | None = None
    # Whether the items' arrays start with a batch axis, where the form of the source says.
    batched: bool | None = None
    # Whether reading an item again costs no more than reading a copy of it.
    rereadable: bool = False
    # Where only some of the items were kept: how many there were, and the place of each kept one among them.
    total: int = 0
    places: Sequence[int] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.names)


def spread(total: int, most: int) -> list[int]:
    """At most `most` indices, evenly spaced, so that every part of a sorted folder has its share."""
    count = min(total, most)
    return [(2 * step + 1) * total // (2 * count) for step in range(count)]
