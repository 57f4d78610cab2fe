"""argparse, with one-line errors that suggest the nearest flag."""

import argparse
import difflib
from collections.abc import Iterable
from typing import Any, NoReturn

from targets.base.errors import InputError


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str, epilog: str | None = None) -> None:
        super().__init__(prog, description=description, epilog=epilog, formatter_class=_Formatter, allow_abbrev=False)

    def parse_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        parsed, extra = self.parse_known_args([self._respelled(word) for word in args or ()], namespace)
        if extra and extra[0].startswith("-"):
            flag = extra[0].partition("=")[0]
            nearest = difflib.get_close_matches(flag, self._option_string_actions, n=1)
            self.error(f"unknown option {flag}" + (f". Did you mean {nearest[0]}?" if nearest else ""))
        if extra:
            self.error(f"unexpected {extra[0]!r}. Separate several values with commas, and quote a path with spaces")
        return parsed

    def error(self, message: str) -> NoReturn:
        ending = "" if message.endswith(("?", ".")) else "."
        raise InputError(f"{message[0].upper()}{message[1:]}{ending} See `{self.prog} --help`.")

    def _respelled(self, word: str) -> str:
        """`--weight_bits`, as the option is spelled in a recipe, is `--weight-bits`."""
        flag, equals, value = word.partition("=")
        known = flag.replace("_", "-")
        return known + equals + value if known in self._option_string_actions else word


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=30)
