"""Rendering a page. Everything that a template prints is escaped, and a name that it lacks is an error."""

from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from convert.text import counted, file_size, percent


def render(template: str, package: str = __package__, /, **values: Any) -> str:
    """A template from the `templates` folder of `package`. It may extend base.html and import parts.html."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader(__package__)])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"counted": counted, "file_size": file_size, "percent": percent, "number": number}
    environment.filters |= {"small_percent": small_percent}
    return environment.get_template(template).render(values)


def small_percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else percent(share)


def number(value: float | None, pattern: str = ".3g") -> str:
    return "" if value is None else format(value, pattern)
