"""`convert targets`: the list, one target's table, or one op on every target."""

import contextlib
import gc
import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from convert.cli.flags import add_flags
from convert.cli.terminal import show
from convert.support.rows import Row, facts, op_rows, rows_of_op, target_rows
from convert.text import columns
from targets.base.errors import InputError
from targets.registry import load_target, target_names


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="show the op table of this target or target file")
    parser.add_argument("--op", help="show one ONNX op, on every target or on NAME")
    add_flags(parser, ("soc", "sdk"))


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The tables are many small objects that all stay, so looking for garbage among them only takes time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_collector_paused()
def main(args: Namespace) -> int:
    if not args.name and (args.soc or args.sdk):
        raise InputError("--soc and --sdk describe one target: convert targets qnn-htp --sdk 2.31")
    target = load_target(args.name, args.soc, args.sdk) if args.name else None
    if args.op:
        rows = rows_of_op(args.op, [target] if target else [load_target(name) for name in target_names()])
    else:
        rows = op_rows(target) if target else target_rows()
    if args.json:
        print(json.dumps(rows, indent=2))
    elif target and not args.op:
        show(f"{target.name}: {target.description}\n{columns(facts(target).items())}\n\n{_table(rows)}")
    else:
        show(_table(rows))
    return 0


def _table(rows: list[Row]) -> str:
    """The long columns go last, as one."""
    short = [key for key in next(iter(rows), ()) if key not in ("limits", "note")]
    lines = [[*(row[key] for key in short), ". ".join(filter(None, map(row.get, ("limits", "note"))))] for row in rows]
    return columns([[*map(str.upper, short), "LIMITS AND NOTES" if "source" in short else ""], *lines])
