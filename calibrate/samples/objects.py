"""Samples that are Python objects: arrays, lists, datasets, loaders and any other iterable."""

import itertools
import numbers
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from calibrate.samples import suffixes
from calibrate.samples.ports import Port, leading_ports
from calibrate.samples.source import LABEL_KEYS, Label, Source, spread
from calibrate.samples.spool import Spool
from calibrate.samples.tensors import is_array, is_group, to_array
from calibrate.samples.user_code import describe
from targets.base.errors import InputError


def object_source(data: Any, ports: Sequence[Port], most: int, where: str) -> Source:
    """Each item is read once and kept on disk: a dataset may augment at random, and a generator runs only once."""
    spool, readers, labels, places = Spool.temporary(), [], [], []
    data = tuple(data) if _is_labelled_batch(data) else data
    try:
        items, total = _items(data, most)
        for index, item in items:
            inputs, label = _split_label(item, ports)
            readers.append(spool.keep(_detached(inputs)))
            labels.append(label)
            places.append(index)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    except Exception as error:
        raise InputError(f"Reading the samples of {where} failed: {describe(error)}") from error
    if not readers:
        raise InputError(f"{where} holds no samples.")
    names = [f"{where}[{place}]" for place in places]
    return Source(
        where,
        names,
        lambda index: readers[index](),
        labels,
        batched=_batched(data),
        rereadable=True,
        total=total or 0,
        places=places,
    )


def _items(data: Any, most: int) -> tuple[Iterable[tuple[int, Any]], int | None]:
    """Up to `most` items with their places, and how many there are in all where that is known."""
    torch_data = sys.modules.get("torch.utils.data")
    streamed = torch_data.IterableDataset if torch_data else ()
    if _is_loader(data) and data.batch_size and not isinstance(data.dataset, streamed):
        order = sorted(set(data.sampler))  # the same samples, however the loader shuffles
        chosen = (order[place] for place in spread(len(order), most))
        return ((index, data.collate_fn([data.dataset[index]])) for index in chosen), len(order)
    if isinstance(data, Mapping) or (isinstance(data, tuple) and len({_outline(part) for part in data}) > 1):
        columns = list(data.values() if isinstance(data, Mapping) else data)
        if len({len(column) for column in columns}) != 1:
            raise InputError("every array needs the same number of samples along its first axis.")
        rows = ((index, [column[index] for column in columns]) for index in spread(len(columns[0]), most))
        named = isinstance(data, Mapping)
        return ((index, dict(zip(data, row)) if named else tuple(row)) for index, row in rows), len(columns[0])
    if hasattr(data, "__getitem__") and hasattr(data, "__len__") and not isinstance(data, streamed):
        return ((index, data[index]) for index in spread(len(data), most)), len(data)
    if not isinstance(data, Iterable):
        raise InputError(f"{type(data).__name__} is not a path, an array, a dataset or an iterable of samples.")
    return enumerate(itertools.islice(data, most)), None


def _is_labelled_batch(data: Any) -> bool:
    """`[images, labels]`, as a DataLoader yields it, is not a list of two samples."""
    if not (isinstance(data, list) and len(data) == 2 and all(map(is_array, data))):
        return False
    return bool(data[0].ndim > data[1].ndim == 1 and len(data[0]) == len(data[1]) and _as_label(data[1]) is not None)


def _is_loader(data: Any) -> bool:
    torch_data = sys.modules.get("torch.utils.data")
    return torch_data is not None and isinstance(data, torch_data.DataLoader)


def _batched(data: Any) -> bool | None:
    """A list or a generator may hold samples or batches."""
    if _is_loader(data):
        return data.batch_sampler is not None or None
    return None if isinstance(data, list) or not hasattr(data, "__getitem__") else False


def _outline(part: Any) -> int | None:
    """Tells a tuple of columns, such as `(images, labels)`, from a tuple of samples."""
    return part.ndim if is_array(part) else None


def _split_label(item: Any, ports: Sequence[Port]) -> tuple[Any, Label | tuple[Label, ...] | None]:
    if isinstance(item, Mapping):
        inputs = {port.name for port in ports}
        key = next((key for key in LABEL_KEYS if key in item and key not in inputs and len(item) > 1), None)
        return {name: part for name, part in item.items() if name != key}, _as_label(item[key]) if key else None
    if not is_group(item):
        return item, None
    parts = tuple(item)
    whole = len(parts) == 2 and (isinstance(parts[0], Mapping) or is_group(parts[0]))
    if whole or (len(parts) == len(leading_ports(ports)) + 1 and _is_target(parts[-1], len(parts) > len(ports))):
        return parts[0] if len(parts) == 2 else parts[:-1], _as_label(parts[-1])
    return parts, None


def _is_target(last: Any, no_input_left: bool) -> bool:
    """Where an optional input could take the last part, only one integer per sample counts as a target."""
    return not isinstance(last, str) and (no_input_left or _as_label(last) is not None)


def _as_label(target: Any) -> Label | tuple[Label, ...] | None:
    """A class, or one for each row of a batch. None for a mask, a box and the like."""
    if isinstance(target, str | numbers.Integral):
        return target if isinstance(target, str) else int(target)
    if is_array(target) and target.ndim <= 1 and (classes := to_array(target)).dtype.kind in "iu":
        return int(classes.item()) if classes.size == 1 else tuple(classes.tolist())
    return None


def _detached(item: Any) -> Any:
    if isinstance(item, Mapping):
        return {name: _detached(part) for name, part in item.items()}
    if is_group(item):
        return tuple(map(_detached, item))
    if isinstance(item, str) and Path(item).suffix.lower() in suffixes.SAMPLES:
        return Path(item)
    return item.detach().cpu().clone() if is_array(item) and hasattr(item, "detach") else item
