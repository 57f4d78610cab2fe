"""The algebra of Reshape and Transpose: any chain of them that can be is one split into axes and one permutation."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from quantize.rewrites.match import at_rank, inverse, permutation
from targets.base.graph import shape_of
from targets.base.rewrite import Edit

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """The order of the elements in `source.reshape(sizes).transpose(perm)`."""

    sizes: Shape
    perm: Shape

    @classmethod
    def of(cls, chain: Sequence[ir.Node], size: int) -> "Layout | None":
        """What Reshape and Transpose nodes in a row do. None if one permutation cannot express it."""
        steps = ((shape_of(node.inputs[0]), permutation(node)) for node in chain if node.op_type == "Transpose")
        return _composed(tuple(steps), size)

    def merged(self) -> "Layout":
        """The same order with the fewest axes."""
        kept = [axis for axis, size in enumerate(self.sizes) if size > 1]
        runs: list[list[int]] = []
        for position in (kept.index(axis) for axis in self.perm if axis in kept):
            if runs and runs[-1][-1] == position - 1:
                runs[-1].append(position)
            else:
                runs.append([position])
        ordered = sorted(runs)
        sizes = tuple(math.prod(self.sizes[kept[position]] for position in run) for run in ordered)
        return Layout(sizes, tuple(ordered.index(run) for run in runs))

    def grouped(self, shape: Sequence[int]) -> "tuple[Layout, list[Shape]] | None":
        """Split axes so that each dimension of the result, seen in `shape`, is a group of whole axes."""
        layout = self.merged()
        pending = [(axis, layout.sizes[axis]) for axis in reversed(layout.perm)]
        pieces: list[tuple[int, int]] = []
        ends = [0]
        for needed in shape:
            while needed > 1:
                axis, size = pending.pop()
                if size % needed and needed % size:
                    return None
                pieces.append((axis, min(size, needed)))
                if size > needed:
                    pending.append((axis, size // needed))
                needed //= pieces[-1][1]
            ends.append(len(pieces))
        order = sorted(range(len(pieces)), key=lambda index: pieces[index][0])
        perm = tuple(inverse(order))
        return Layout(tuple(pieces[index][1] for index in order), perm), [
            perm[a:b] for a, b in itertools.pairwise(ends)
        ]

    def inverted(self) -> "Layout":
        return Layout(tuple(self.sizes[axis] for axis in self.perm), tuple(inverse(self.perm)))

    def onto(self, shape: Shape) -> "Layout | None":
        """The same order as a permutation whose result has exactly this shape."""
        found = self.grouped(shape)
        if found is None or any(len(group) > 1 for group in found[1]):
            return None
        moving = [position for position, group in enumerate(found[1]) if group]
        perm = list(range(len(shape)))
        for position in moving:
            perm[position] = moving[found[1][position][0]]
        return Layout(tuple(shape[position] for position in inverse(perm)), tuple(perm))

    def spellings(self, before: Shape, after: Shape) -> Iterator["Layout"]:
        """Ways to write this order between two shapes, among them those that spare a Reshape on either side."""
        yield self.merged()
        if (backward := self.inverted().onto(before)) is not None:
            yield backward.inverted()
        if (forward := self.onto(after)) is not None:
            yield forward

    def node_count(self, before: Shape, after: Shape) -> int:
        if list(self.perm) == sorted(self.perm):
            return int(before != after)
        return 1 + (before != self.sizes) + (self.inverted().sizes != after)

    def build(self, edit: Edit, source: ir.Value, after: Shape) -> ir.Value:
        if list(self.perm) != sorted(self.perm):
            source = edit.transpose(edit.reshape(source, self.sizes), self.perm)
        return edit.reshape(source, after)


# Models repeat their blocks, and with them their shapes.
@functools.lru_cache(1024)
def _composed(transposes: tuple[tuple[Shape, Shape], ...], size: int) -> Layout | None:
    layout = Layout((size,), (0,))
    for shape, perm in transposes:
        if (found := layout.grouped(shape)) is None:
            return None
        finer, groups = found
        layout = Layout(finer.sizes, tuple(axis for each in perm for axis in groups[each]))
    return layout.merged()


@functools.lru_cache(1024)
def shortest(layout: Layout, before: Shape, after: Shape) -> Layout:
    return min(layout.spellings(before, after), key=lambda each: each.node_count(before, after))


def rebroadcast(operand: Sequence[int], shape: Shape, other: Shape) -> Shape | None:
    """The shape that an operand which broadcasts against `shape` needs once that tensor is reshaped to `other`."""
    varying = [size > 1 for size in at_rank(operand, len(shape))]
    runs: list[tuple[bool, int]] = []
    for varies, dimensions in itertools.groupby(((v, n) for v, n in zip(varying, shape) if n > 1), lambda x: x[0]):
        runs.append((varies, math.prod(size for _, size in dimensions)))
    result = []
    for size in other:
        varies, left = runs.pop(0) if size > 1 else (False, 1)
        if left % size:
            return None
        if left > size:
            runs.insert(0, (varies, left // size))
        result.append(size if varies else 1)
    return tuple(result)
