"""From the options to what is converted: each target at each precision, checked before any long work."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from convert.options import ALL, OptionError, Options
from quantize.api import validate_request
from quantize.request import Budget, Request
from quantize.rewrites.catalogue import catalogue
from targets import vendor
from targets.base.errors import ConvertError, InputError, UnsupportedError, suggestion
from targets.registry import load_target, locate, mistake_in, target_names
from targets.schema import Target

_PRECISIONS = ("auto", "int8", "uint8", "uint16", "sfixed16", "bf16", "fp16", "fp32")


@dataclass(frozen=True)
class Choice:
    """One target at one precision."""

    # These name this pair alone, so that they repeat it as a recipe.
    options: Options
    request: Request
    # Why the pair is impossible, whatever the model.
    refusal: ConvertError | None = None

    @property
    def target_name(self) -> str:
        """What folders are named after: an alias as the user typed it, or else the target's own name."""
        target, typed = self.request.target, self.options.target[0].lower()
        return typed if typed in target.aliases else target.name

    @property
    def name(self) -> str:
        return f"{self.target_name}-{self.request.precision}"


def is_several(options: Options) -> bool:
    """Whether the options ask for a comparison."""
    return any(len(names) > 1 or ALL in map(str.lower, names) for names in (options.target, options.precision))


def choose(options: Options, *, writing: bool = True) -> list[Choice]:
    """Raises for a bad option, and where no pair is possible. Without `writing`, no vendor's tool is needed."""
    targets = _targets(options)
    known = {ALL, *_PRECISIONS, *(name for _, _, target in targets for name in target.precisions)}
    for precision in set(options.precision) - known:
        offered = dict.fromkeys(name for _, _, target in targets for name in ("auto", *target.precisions))
        raise OptionError(("precision",), f"no precision {precision!r}.{suggestion(precision, offered)}")

    choices: dict[str, Choice] = {}
    for name, takes_soc, target in targets:
        for precision in _precisions(options, target):
            changes = {"target": (name,), "precision": (precision,)} | ({} if takes_soc else {"soc": None, "sdk": None})
            choice = _choice(options.model_copy(update=changes), target, writing, alone=not is_several(options))
            if choices.setdefault(choice.name, choice).request.target != target:
                raise InputError(f"Two targets are called {target.name}. Give each target file its own `name`.")
    refusals = [choice.refusal for choice in choices.values() if choice.refusal]
    if len(refusals) == len(choices):
        raise all_refused(refusals)
    return list(choices.values())


def all_refused(refusals: list[ConvertError]) -> ConvertError:
    reasons = dict.fromkeys(map(str, refusals))
    return refusals[0] if len(reasons) == 1 else UnsupportedError("\n  ".join(["No pair is possible:", *reasons]))


def _targets(options: Options) -> list[tuple[str, bool, Target]]:
    """Each target with its name as given. Among several, --soc and --sdk go to those that have them."""
    if not options.target:
        raise InputError("Name the chip with --target, such as bpu-x3 or qnn-htp. `convert targets` lists them.")
    names = [each for name in options.target for each in (target_names() if name.lower() == ALL else [name])]
    plain = {name: load_target(name) for name in names}
    for name, target in plain.items():
        _check_lowerings(name, target)
    takers = [name for name, target in plain.items() if _takes(target, options.soc)] or names
    return [
        (name, True, load_target(name, options.soc, options.sdk)) if name in takers else (name, False, target)
        for name, target in plain.items()
    ]


def _check_lowerings(name: str, target: Target) -> None:
    """The `targets` package cannot: the rules lie above it."""
    for key, rules in target.lowerings:
        for index, rule in enumerate(rules):
            if rule not in catalogue() and (path := locate(name, Path())):
                raise mistake_in(path, ("lowerings", key, index), f"no rule {rule!r}.{suggestion(rule, catalogue())}")


def _takes(target: Target, soc: str | None) -> bool:
    spellings = {name.upper() for each in target.socs for name in (*each.names, str(each.number))}
    return bool(spellings) and (soc is None or soc.upper() in spellings)


def _precisions(options: Options, target: Target) -> Iterator[str]:
    for precision in options.precision:
        if precision != ALL:
            yield precision
            continue
        first_names = {type_: name for name, type_ in reversed(target.precisions.items())}
        yield from (
            name for name, type_ in target.precisions.items() if first_names[type_] == name and target.has(type_)
        )


def _choice(options: Options, target: Target, writing: bool, *, alone: bool) -> Choice:
    request = Request(
        target=target,
        precision=options.precision[0],
        weight_bits=options.weight_bits,
        effort=options.effort,
        ranges=options.ranges,
        overrides=options.overrides,
        budget=Budget(options.min_sqnr, options.min_agreement, options.max_drop),
        strict=options.strict,
        device=options.device,
        seed=options.seed,
    )
    try:
        validate_request(request)
        if options.input_type not in target.input_types:
            offered = ", ".join(target.input_types)
            raise UnsupportedError(f"{target.name} has no --input-type {options.input_type}. Choose from: {offered}.")
        if writing:
            _require_tools(target, options.verify, alone)
    except ConvertError as error:
        return Choice(options, request, error)
    return Choice(options, request)


def _require_tools(target: Target, verify: bool, alone: bool) -> None:
    if require := getattr(vendor.writer(target), "require", None):
        require(target)
    if not verify:
        return
    if toolchain := vendor.toolchain(target):
        toolchain.require(target)
    elif alone:
        raise UnsupportedError(
            f"{target.name} has no toolchain that can be run here, so it is checked against its table only. "
            "Leave out --verify."
        )
