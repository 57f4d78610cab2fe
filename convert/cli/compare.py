"""`convert compare`: score outputs that were dumped from a board."""

from argparse import ArgumentParser, Namespace

from convert.cli.flags import add_json_flag


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the output folder of a conversion")
    parser.add_argument(
        "outputs", metavar="OUTPUTS", help="what the board gave for deploy/reference/inputs: a folder, .npy or .npz"
    )
    add_json_flag(parser)


def main(args: Namespace) -> int:
    from convert.board.compare import compare
    from convert.cli.terminal import show
    from convert.summary import board_summary

    found = compare(args.folder, args.outputs)
    show(board_summary(found), found if args.json else None)
    return 0 if found.passed else 1
