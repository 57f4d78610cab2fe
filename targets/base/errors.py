"""The errors that users see: one clear message and exit code 2, never a traceback."""

import difflib
from collections.abc import Iterable

MOST_CHOICES_LISTED = 24


class ConvertError(Exception):
    """A request that cannot be carried out. The message names the cause and the fix."""


class InputError(ConvertError):
    """A file or an option is at fault."""


class UnsupportedError(ConvertError):
    """The target cannot do what was asked."""


class ToolchainError(ConvertError):
    """A vendor's toolchain is missing, refused the model, crashed or hung."""


def suggestion(value: str, choices: Iterable[str]) -> str:
    """The sentences that follow a complaint about `value`: the nearest choice, and all of them if few."""
    known = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(value.lower(), known, n=1)
    hint = f" Did you mean {known[nearest[0]]!r}?" if nearest else ""
    return hint + (f" Choose from: {', '.join(known.values())}." if 0 < len(known) <= MOST_CHOICES_LISTED else "")


def unknown(kind: str, value: str, choices: Iterable[str]) -> InputError:
    return InputError(f"Unknown {kind} {value!r}.{suggestion(value, choices)}")
