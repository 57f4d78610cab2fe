"""Finding the weights in a training checkpoint, and loading them strictly."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from calibrate.samples.ports import spell
from targets.base.errors import InputError

State = Mapping[str, torch.Tensor]

# In order of preference. Averaged weights come first, since they are the ones that get evaluated and shipped.
_USUAL_KEYS = (
    *("state_dict_ema", "model_ema", "ema_state_dict", "ema", "params_ema"),
    *("state_dict", "model_state_dict", "model_state", "model", "net", "network", "weights", "params", "module"),
)
_TRAINING_STATE = ("optim", "sched", "scaler", "rng", "loss", "criterion", "callback", "loops")
# What DataParallel, torch.compile, FSDP and activation checkpointing put into names, at any depth.
_WRAPPERS = frozenset({"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"})
_COUNTERS = ("num_batches_tracked", "n_averaged")
_DEEPEST = 3
# A weight and a bias each for the head and two auxiliary ones.
_MOST_HEAD_TENSORS = 6


def find_weights(content: Any, where: str) -> tuple[torch.nn.Module | State, str]:
    """The module or state dict, and the key that it was under."""
    found = dict(_candidates(content, ()))
    if not found:
        raise InputError(f"{where} holds a {type(content).__name__} with neither a model nor weights in it.")
    ranks = {key: _USUAL_KEYS.index(key[0]) for key in found if key and key[0] in _USUAL_KEYS}
    best = [key for key in ranks if ranks[key] == min(ranks.values())] or list(found)
    if len(best) > 1:
        raise InputError(
            f"{where} holds several sets of weights: {', '.join('.'.join(key) for key in best)}. "
            "Save the one to convert in a file of its own."
        )
    return found[best[0]], ".".join(best[0])


def _candidates(content: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], torch.nn.Module | State]]:
    if isinstance(content, torch.nn.Module):
        yield path, content
    elif isinstance(content, Mapping) and len(path) <= _DEEPEST:
        inner = [
            candidate
            for key, value in content.items()
            if not any(word in str(key).lower() for word in _TRAINING_STATE)
            for candidate in _candidates(value, (*path, str(key)))
        ]
        tensors = {key: value for key, value in content.items() if isinstance(value, torch.Tensor)}
        if tensors and not inner and all(isinstance(key, str) for key in tensors):
            yield path, tensors
        yield from inner


def _plain(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in _WRAPPERS)


def _prefix(state: State, wanted: Mapping[str, Any]) -> str:
    """What stands before the most of the wanted names."""
    cuts = ((key, end) for key in map(_plain, state) for end in range(len(key)) if end == 0 or key[end - 1] == ".")
    hits = Counter(key[:end] for key, end in cuts if key[end:] in wanted)
    return max(sorted(hits), key=hits.__getitem__, default="")


def aligned(state: State, wanted: Mapping[str, Any]) -> tuple[dict[str, torch.Tensor], str]:
    """The weights under the names that `wanted` uses, and the prefix that had to go."""
    prefix = _prefix(state, wanted)
    plain = {_plain(key): value for key, value in state.items()}
    return {key.removeprefix(prefix): value for key, value in plain.items() if key.startswith(prefix)}, prefix


def misfits(state: State, wanted: State) -> tuple[list[str], list[str], list[str]]:
    """The names that are missing, that are left over, and that have another shape."""
    # A tied weight may be saved under one of its names only. Tensors without storage all lie at 0.
    filled = {value.data_ptr() for key, value in wanted.items() if key in state} - {0}
    missing = [key for key, value in wanted.items() if key not in state and value.data_ptr() not in filled]
    extra = [key for key in state if key not in wanted]
    missing, extra = ([key for key in keys if not key.endswith(_COUNTERS)] for keys in (missing, extra))
    return missing, extra, [key for key in wanted if key in state and state[key].shape != wanted[key].shape]


def tensors_of(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {key: value for key, value in module.state_dict().items() if isinstance(value, torch.Tensor)}


def head_size(state: State, wanted: State) -> int | None:
    """The checkpoint's number of classes, where that is all that differs from `wanted`."""
    missing, extra, reshaped = misfits(state, wanted)
    sizes = {state[key].shape[:1] for key in reshaped}
    only_rows = all(state[key].shape[1:] == wanted[key].shape[1:] and state[key].ndim for key in reshaped)
    return (
        sizes.pop()[0]
        if len(sizes) == 1 and only_rows and len(reshaped) <= _MOST_HEAD_TENSORS and not missing + extra
        else None
    )


def load_strictly(module: torch.nn.Module, state: State, where: str, arch: str) -> list[str]:
    """Returns notes on what was adapted."""
    wanted = tensors_of(module)
    weights, prefix = aligned(state, wanted)
    missing, extra, reshaped = misfits(weights, wanted)
    changed = [f"{key} is {spell(weights[key].shape)}, not {spell(wanted[key].shape)}" for key in reshaped]
    outside = [key for key in state if not _plain(key).startswith(prefix)]
    extra += [key for key in outside if not any(word in key for word in (*_COUNTERS, *_TRAINING_STATE))]
    groups = {"missing": missing, "left over": extra, "of another shape": changed}
    if faults := [f"{len(keys)} {what} ({'; '.join(keys[:3])})" for what, keys in groups.items() if keys]:
        raise InputError(
            f"The weights in {where} do not fit {arch}: {', '.join(faults)}. Check --arch and --arch-args, "
            "or leave --arch out to see which known architectures fit."
        )
    module.load_state_dict(weights, strict=False)
    return [f"Removed the prefix {prefix!r} from the names of the weights."] if prefix else []
