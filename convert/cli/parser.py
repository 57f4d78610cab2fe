"""argparse, with one-line errors that suggest the nearest flag."""

import argparse
import difflib
from collections.abc import Iterable
from typing import Any, NoReturn

from targets.base.errors import InputError

# What other programs call our flags.
_ELSEWHERE = {
    "--model": ("-m", "-i", "--input", "--weights", "--checkpoint"),
    "--calib": ("-c", "--data", "--dataset", "--images", "--samples"),
    "--target": ("-t", "--chip", "--backend", "--platform"),
    "--out": ("-o", "--output", "--output-dir", "--output_dir"),
}


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str, epilog: str | None = None) -> None:
        super().__init__(prog, description=description, epilog=epilog, formatter_class=_Formatter, allow_abbrev=False)

    def parse_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        words = [self._respelled(word) for word in args or ()]
        parsed, extra = self.parse_known_args(words, namespace)
        if extra and extra[0].startswith("-"):
            self._refuse_flag(extra[0].partition("=")[0])
        if extra:
            self._refuse_word(extra[0], words[: words.index(extra[0])], parsed)
        return parsed

    def _refuse_flag(self, flag: str) -> NoReturn:
        known = self._option_string_actions
        meant = [ours for ours, others in _ELSEWHERE.items() if flag in others and ours in known]
        nearest = meant or difflib.get_close_matches(flag, known, n=1)
        self.error(f"unknown option {flag}" + (f". Did you mean {nearest[0]}?" if nearest else ""))

    def _refuse_word(self, word: str, before: list[str], parsed: argparse.Namespace) -> NoReturn:
        flag = next((each for each in reversed(before) if each in self._option_string_actions), None)
        if getattr(parsed, "model", "") is None and getattr(parsed, "recipe", None) is None and "." in word:
            fix = f"Name the model with --model {word}"
        elif flag is None:
            fix = "Quote a path with spaces"
        elif self._option_string_actions[flag].nargs == 0:
            fix = f"{flag} takes no value"
        elif flag in ("--calib", "--eval"):
            fix = f"{flag} takes one path: give the folder, and quote a path with spaces"
        else:
            fix = f"{flag} takes one value: separate its parts with commas, and quote a path with spaces"
        self.error(f"unexpected {word!r}. {fix}")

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
