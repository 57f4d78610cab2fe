"""`convert regress`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from convert.cli.flags import add_json_flag
from convert.regress.cache import DEFAULT_SIZE_GB, Cache, default_folder
from targets.base.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "convert regress SUITE.yaml [options]"
    parser.epilog = "exit code: 0 passed; 1 a case regressed, failed, vanished or has no baseline; 2 bad input"
    add = parser.add_argument
    add("suite", nargs="?", metavar="SUITE.yaml", help="the models, targets and precisions to convert")
    add("--only", action="append", default=[], metavar="PATTERN", help="only these cases: net, 'bpu-*', net/qnn-htp")
    add("--update-baseline", action="store_true", help="accept these results as the baseline")
    add("--baseline", metavar="FILE", help="default: SUITE.baseline.yaml")
    add("--trust-pickle", action="store_true", help="consent to run code from the suite's files")
    add_json_flag(parser)

    add = parser.add_argument_group("outputs").add_argument
    add("--out", metavar="DIR", help="for the page, JSON, JUnit XML and Markdown (default: out/regress-SUITE)")
    add("--junit", metavar="FILE", help="write the JUnit XML here too")
    add("--history", metavar="FILE", help="the database of runs (default: history.sqlite in --out)")

    add = parser.add_argument_group("running").add_argument
    add("--jobs", type=int, default=1, metavar="N", help="run this many cases at once (default: 1)")
    add("--ray", metavar="ADDRESS", help="run the cases on the Ray cluster whose head is at HOST:PORT")
    add("--cache-dir", type=Path, metavar="DIR", help="default: npu-convert/regress in the user's cache folder")
    add("--cache-size", type=float, default=DEFAULT_SIZE_GB, metavar="GB", help="default: %(default)g")
    add("--clear-cache", action="store_true", help="empty the cache, and then run the suite if one is given")


def main(args: Namespace) -> int:
    from convert.cli.terminal import bars, show, stdout_kept_clean
    from convert.text import file_size

    if not args.cache_size >= 0:
        raise InputError(f"--cache-size must be 0 or more, not {args.cache_size:g}.")
    cache = Cache(args.cache_dir or default_folder(), args.cache_size)
    freed = cache.clear() if args.clear_cache else None
    if args.suite is None:
        if freed is None:
            raise InputError("Name the suite: convert regress SUITE.yaml.")
        show(f"Removed {file_size(freed)} from {cache.folder}.")
        return 0

    from convert.regress.run import INDEX_FILE, default_out, run_suite
    from convert.regress.views import terminal

    names = ("only", "baseline", "update_baseline", "out", "junit", "history", "jobs", "ray", "trust_pickle")
    with stdout_kept_clean():
        summary = run_suite(args.suite, cache=cache, progress=bars, **{name: getattr(args, name) for name in names})
    page = Path(args.out or default_out(args.suite), INDEX_FILE)
    show(f"{terminal(summary)}\nReport: {page}", summary if args.json else None)
    return 0 if summary.passed else 1
