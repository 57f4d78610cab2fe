"""Finding the module and the line of source behind a failure."""

import linecache
import re
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

import torch

_NOT_THE_MODEL = (str(Path(torch.__file__).parent), str(Path(__file__).parent), "<")


def place_in(frames: Iterable[tuple[FrameType, int]], root: torch.nn.Module) -> tuple[str, str]:
    """Of the innermost module and the innermost line outside PyTorch: a phrase that names them, and that line."""
    paths = {id(module): path for path, module in root.named_modules()}
    module = line = code = ""
    for frame, number in frames:
        owner, file = frame.f_locals.get("self"), frame.f_code.co_filename
        if id(owner) in paths:
            module = _module_phrase(paths[id(owner)], type(owner).__name__)
        if module and not file.startswith(_NOT_THE_MODEL):
            code = linecache.getline(file, number).strip()
            line = f"{file}, line {number}" + (f": `{code}`" if code else "")
    return ", ".join(filter(None, (module, line))), code


def _module_phrase(path: str, kind: str) -> str:
    return f"module {path!r} ({kind})" if path else f"the top module ({kind})"


def place_of(error: BaseException, root: torch.nn.Module) -> str:
    """A phrase to follow "it fails", or nothing where the model's code was not running."""
    place = place_in(traceback.walk_tb(error.__traceback__), root)[0]
    return f" in {place}" if place else place_of(error.__cause__, root) if error.__cause__ else ""


def place_in_program(error: BaseException, program: torch.export.ExportedProgram) -> str:
    """For an operator without a translation, whose graph node the error quotes."""
    operators = set(re.findall(r"target=torch\.ops\.([\w.]+)", str(error)))
    nodes = program.run_decompositions().graph.nodes if operators - _operators(program) else program.graph.nodes
    node = next((node for node in nodes if str(node.target) in operators), None)
    if node is None:
        return ""
    path, kind = list(node.meta.get("nn_module_stack", {"": ("", "")}).values())[-1]
    lines = re.findall(r'File "(.+)", line (\d+).*\n\s*(.*)', node.meta.get("stack_trace", ""))
    own = [f", {file}, line {number}: `{code}`" for file, number, code in lines if not file.startswith(_NOT_THE_MODEL)]
    return f" in {_module_phrase(path.partition('.')[2], str(kind).rpartition('.')[2])}{own[-1] if own else ''}"


def _operators(program: torch.export.ExportedProgram) -> set[str]:
    return {str(node.target) for node in program.graph.nodes}


def root_cause(error: BaseException) -> BaseException:
    return root_cause(error.__cause__) if error.__cause__ else error
