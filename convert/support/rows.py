"""Targets and their op tables as rows of text."""

from collections.abc import Iterator, Sequence

from targets.base.errors import unknown
from targets.registry import builtin_files, settings
from targets.schema import Condition, Limit, Op, Target

Row = dict[str, str]


def target_rows() -> list[Row]:
    """Every built-in target. No op table is loaded."""
    files = {name: settings(path) for name, path in builtin_files().items()}
    return [
        {
            "target": name,
            "aliases": ", ".join(data["aliases"]),
            "precisions": ", ".join(data["precisions"]),
            "description": data.get("description", ""),
        }
        for name, data in files.items()
    ]


def facts(target: Target) -> Row:
    """What holds for a whole target."""
    precisions = (
        f"{name}{'' if name == type_ else f' (as {type_})'}{_needs_soc(target, name)}"
        for name, type_ in target.precisions.items()
    )
    weights = (
        f"{', '.join(map(str, arithmetic.weights))} with {type_}"
        for type_, arithmetic in target.arithmetic.items()
        if arithmetic.weights
    )
    partly = any(op.fallback for op in target.ops.values())
    found = {
        "Precisions": ", ".join(precisions),
        "Auto": ", widened where needed to ".join(target.auto),
        "Weight bits": "; ".join(weights),
        "Input types": ", ".join(target.input_types),
        "SoCs": ", ".join(f"{'/'.join(soc.names)} ({soc.number})".strip() for soc in target.socs),
        "CPU fallback": "yes" if target.fallback else "for some ops" if partly else "no",
        "Every op": _limits(target, target.limits),
    }
    return {key: text for key, text in found.items() if text}


def op_rows(target: Target) -> list[Row]:
    return [{"op": name, **_verdict(target, op)} for name, op in sorted(target.ops.items())]


def rows_of_op(name: str, targets: Sequence[Target]) -> list[Row]:
    """One op on each of the targets."""
    spellings = {op.lower(): op for target in targets for op in target.ops}
    op = spellings.get(name.lower()) or _onnx_op(name, spellings)
    return [{"target": each.name, "op": op, **_verdict(each, each.ops.get(op, Op()))} for each in targets]


def _onnx_op(name: str, spellings: dict[str, str]) -> str:
    import onnx  # slow, and needed only for an op that no table has

    spellings = {schema.name.lower(): schema.name for schema in onnx.defs.get_all_schemas()} | spellings
    if name.lower() not in spellings:
        raise unknown("ONNX op", name, spellings.values())
    return spellings[name.lower()]


def _needs_soc(target: Target, precision: str) -> str:
    socs = target.arithmetic[target.precisions[precision]].socs
    return f" (SoC {', '.join(map(str, socs))})" if socs else ""


def _verdict(target: Target, op: Op) -> Row:
    types = [type_ for type_ in op.types if target.has(type_) or _on_some_soc(target, type_)]
    falls_back = target.fallback if op.fallback is None else op.fallback
    limits = _limits(target, [limit for limit in op.limits if set(limit.types or types) & set(types)])
    cpu_limits = _limits(target, op.fallback_limits) if falls_back else ""
    return {
        "runs on": ", else ".join(place for place, runs in (("NPU", types), ("CPU", falls_back)) if runs) or "no",
        "types": ", ".join(types),
        "limits": "; ".join(filter(None, [limits, cpu_limits and f"on the CPU: {cpu_limits}"])),
        "source": op.source if op != Op() else "",
        "note": op.note,
    }


def _on_some_soc(target: Target, type_: str) -> bool:
    found = (arithmetic for name, arithmetic in target.arithmetic.items() if name == type_)
    return any(arithmetic.socs and not target.sdk_is_before(arithmetic.since_sdk) for arithmetic in found)


def _limits(target: Target, limits: Sequence[Limit]) -> str:
    in_force = (limit for limit in limits if _is_in_force(target, limit))
    return "; ".join(dict.fromkeys(" ".join(_limit_words(limit)) for limit in in_force))


def _is_in_force(target: Target, limit: Limit) -> bool:
    return not (limit.before_sdk and target.sdk) or target.sdk_is_before(limit.before_sdk)


def _limit_words(limit: Limit) -> Iterator[str]:
    if limit.unchecked:
        yield f"unchecked: {limit.unchecked}"
    else:
        yield "refused" if limit.of is None else _condition(limit)
    if limit.when:
        yield f"where {' and '.join(map(_condition, limit.when))}"
    if limit.types:
        yield f"in {'/'.join(limit.types)}"
    if limit.before_sdk:
        yield f"before SDK {limit.before_sdk}"
    if limit.source != "table":
        yield f"[{limit.source}]"


def _condition(condition: Condition) -> str:
    subject = (condition.of or "").replace("_", " ")
    if condition.one_of in ((True,), (False,)) and isinstance(condition.one_of[0], bool):
        return subject if condition.one_of[0] else f"not {subject}"
    bounds = [
        f"{word} {bound:.10g}" for word, bound in ((">=", condition.min), ("<=", condition.max)) if bound is not None
    ]
    if condition.one_of is not None:
        bounds.append(f"is {' or '.join(map(str, condition.one_of))}")
    return f"{subject} {' and '.join(bounds)}"
