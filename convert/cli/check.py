"""`convert check`: where each node would run, and why."""

from argparse import ArgumentParser, Namespace

from convert.cli.flags import add_flags, keywords_of

_MODEL = ("model", "arch", "arch_args", "input_shape", "outputs", "recipe")
# They tell the shapes of a PyTorch model's inputs.
_SAMPLES = ("calib", "preprocess")
_TARGET = ("target", "soc", "sdk", "precision", "weight_bits", "strict")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "convert check --model FILE --target NAMES [options]"
    add_flags(parser, (*_MODEL, *_SAMPLES, *_TARGET))
    parser.add_argument("--nodes", action="store_true", help="with several targets, list every node side by side")


def main(args: Namespace) -> int:
    from convert.api import check
    from convert.cli.terminal import show, stdout_kept_clean
    from convert.summary import check_summary

    with stdout_kept_clean():
        found = check(**keywords_of(args), trust_pickle=args.trust_pickle)
    show(check_summary(found.report, every_node=args.nodes), found.report if args.json else None)
    return 0 if found.passed else 1
