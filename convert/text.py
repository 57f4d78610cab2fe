"""Plain text for terminals and `repr`."""

import re
from collections.abc import Iterable, Sequence

_WIDEST_PADDED = 48
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def columns(rows: Iterable[Sequence[object]]) -> str:
    """Rows in aligned columns. Nothing is wrapped or cut, so that the text can be searched."""
    cells = [[str(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_PADDED) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def printable(text: str) -> str:
    """Names from a user's model must not steer the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Only the whole is 100%, and only nothing is 0%."""
    shown = min(max(100 * share, 0.1), 99.9) if 0 < share < 1 else 100 * share
    return f"{shown:.1f}".removesuffix(".0") + "%"


def file_size(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"
