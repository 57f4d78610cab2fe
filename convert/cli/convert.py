"""`convert`: the main job."""

from argparse import Action, ArgumentParser, Namespace
from typing import Any

from convert.cli.flags import add_flags, keywords_of


class _ShowVersion(Action):
    def __call__(self, parser: ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version

        print(f"npu-convert {version('npu-convert')}")
        parser.exit()


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "convert --model FILE --target NAME --calib PATH [options]"
    add_flags(parser)
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="print the version and exit")


def main(args: Namespace) -> int:
    from convert.api import run
    from convert.cli.terminal import bars, show, stdout_kept_clean

    with stdout_kept_clean():
        result = run(**keywords_of(args), trust_pickle=args.trust_pickle, progress=bars)
    show(repr(result), result.report if args.json else None)
    return 0 if result.passed else 1
