"""The command line: a thin layer over the Python API. A command's module is imported only when it runs."""

import atexit
import gc
import importlib
import json
import os
import signal
import sys
import traceback
from collections.abc import Sequence

from convert.shadowing import refuse_shadowed_packages

BAD_INPUT = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141

# Each module has `add_arguments(parser)` and `main(args) -> exit code`.
_CONVERT = "convert.cli.convert"
_COMMANDS = {
    "check": ("convert.cli.check", "where each node would run, and why; needs no samples"),
    "targets": ("convert.cli.targets", "what each target supports"),
    "compare": ("convert.cli.compare", "score outputs that were dumped from a board"),
    "regress": ("convert.regress.command", "run a suite of conversions against its baseline"),
    "demo": ("convert.cli.demo", "convert a pretrained ResNet-18, with nothing of yours"),
}
_DESCRIPTION = """Quantize a PyTorch or ONNX model for an NPU, validate it, and write what the vendor's toolchain takes.

  convert --model resnet.pt --target bpu-x3 --calib data/

other commands, each with its own --help:
""" + "\n".join(f"  convert {name:<9}{purpose}" for name, (_, purpose) in _COMMANDS.items())
_EXIT_CODES = "exit code: 0 done; 1 written, but a gate or --verify failed or the model is broken; 2 bad input"


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        refuse_shadowed_packages()
    except ImportError as error:
        return _fail(error, words)
    from targets.base.errors import ConvertError  # only now is it known to be ours

    atexit.register(_skip_last_collection)
    # So that a terminated run cleans up as an interrupted one does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _dispatch(words)
    except ConvertError as error:
        return _fail(error, words)
    except KeyboardInterrupt:
        print("Interrupted. Earlier results are unchanged.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    finally:
        signal.signal(signal.SIGTERM, previous)


def _skip_last_collection() -> None:
    """Collecting the libraries' objects takes a fifth of a second. Triton would list its own as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def _dispatch(words: list[str]) -> int:
    from convert.cli.parser import Parser
    from convert.faults import stage
    from targets.base.errors import InputError, unknown

    words = [*words[1:], "--help"] if words[:1] == ["help"] else words
    name = words[0].lower() if words and not words[0].startswith("-") else None
    if name is None:
        module, parser = _CONVERT, Parser("convert", _DESCRIPTION, _EXIT_CODES)
    elif name in _COMMANDS:
        module, parser = _COMMANDS[name][0], Parser(f"convert {name}", f"{_COMMANDS[name][1].capitalize()}.")
    elif "." in name or "/" in name:
        raise InputError(
            f"Name the model with --model {words[0]}. (This is npu-convert; ImageMagick's command is `magick`.)"
        )
    else:
        raise InputError(f"{unknown('command', words[0], _COMMANDS)} Converting needs none: convert --model FILE ...")
    with stage("running the command"):
        command = importlib.import_module(module)
        command.add_arguments(parser)
        parser.add_argument("--debug", action="store_true", help="print the traceback of an error")
        if not words:
            parser.print_help(sys.stderr)
            return BAD_INPUT
        code: int = command.main(parser.parse_args(words[1:] if name else words))
        sys.stdout.flush()
        return code


def _fail(error: Exception, words: list[str]) -> int:
    if "--debug" in words:
        traceback.print_exception(error)
    print(f"Error: {error}", file=sys.stderr)
    if "--json" in words:
        print(json.dumps({"error": str(error)}))
    return BAD_INPUT
