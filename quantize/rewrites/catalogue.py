"""The lowering rules by name."""

import functools
import importlib
import pkgutil
from collections.abc import Sequence

from quantize.rewrites import lowering
from targets.base.errors import unknown
from targets.base.rewrite import Rule


@functools.cache
def catalogue() -> dict[str, Rule]:
    names = sorted(module.name for module in pkgutil.iter_modules(lowering.__path__))
    modules = (importlib.import_module(f"{lowering.__name__}.{name}") for name in names)
    return {each.name: each for module in modules for each in vars(module).values() if isinstance(each, Rule)}


def rules_named(names: Sequence[str]) -> list[Rule]:
    for name in names:
        if name not in catalogue():
            raise unknown("lowering rule", name, catalogue())
    return [catalogue()[name] for name in names]
