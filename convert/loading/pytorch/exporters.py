"""PyTorch's two exporters. The tracer is several times quicker; `torch.export` takes more and copies no weights."""

import io
import re
from collections.abc import Sequence

import onnx
import onnx_ir as ir
import torch
from torch.jit._trace import trace as trace_script  # torch.jit has no such name from PyTorch 2.16

from calibrate.samples.user_code import describe
from convert.loading.origins import keep_module_paths
from convert.loading.pytorch.blame import place_in_program, place_of, root_cause
from convert.loading.pytorch.escapes import Escape, Watch
from convert.loading.pytorch.signature import Flat
from targets.base.errors import InputError
from targets.base.graph import MODULE_KEY, OPSET

_TRACER_OPSET = 20  # its newest


class DataDependent(InputError):
    """The most telling of the reasons why an export fails."""


class _Watched(Flat):
    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with Watch(tensors, self.inner):
            return super().forward(*tensors)


def trace(flat: Flat, example: Sequence[torch.Tensor]) -> ir.Model:
    subject: torch.nn.Module = _Watched(flat.inner, flat.inputs, flat.by_name)
    vars(subject)["outputs"] = flat.outputs
    file = io.BytesIO()
    try:
        if isinstance(flat.inner, torch.jit.ScriptModule):  # tracing keeps its branches and loops
            subject = trace_script(flat, tuple(example), check_trace=False)
        torch.onnx.export(
            subject,
            tuple(example),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=_TRACER_OPSET,
            input_names=flat.inputs,
            output_names=flat.outputs,
        )
    except Escape as escape:
        raise DataDependent(
            f"Python reads a value that depends on the input in {escape}. A graph would keep what one sample did "
            "there. Use tensor operations such as torch.where or torch.cond."
        ) from None
    except Exception as error:
        raise InputError(f"it fails{place_of(error, flat.inner)}: {describe(error)}") from error
    return _without_wrapper(ir.from_proto(onnx.load_model_from_string(file.getvalue())), flat)


def capture(flat: Flat, example: Sequence[torch.Tensor]) -> ir.Model:
    try:
        program = torch.export.export(flat, tuple(example), strict=False)
    except Exception as error:
        raise InputError(f"it fails{place_of(error, flat.inner)}: {describe(error)}") from error
    try:
        exported = torch.onnx.export(program, opset_version=OPSET, optimize=False, verbose=False)
    except Exception as error:
        place = place_in_program(error, program)
        raise InputError(f"it uses an operation that ONNX lacks{place}: {describe(root_cause(error))}") from error
    assert exported is not None
    _name_ends(exported.model, flat)
    return _without_wrapper(exported.model, flat)


def _name_ends(model: ir.Model, flat: Flat) -> None:
    """Through Identity nodes, since one value may be two outputs, or an input as well."""
    graph, ends = model.graph, {*flat.inputs, *flat.outputs}
    for name, value in ir.convenience.create_value_mapping(graph).items():
        if name in ends:
            value.name = f"{name}.inner"
    for value, name in zip(graph.inputs, flat.inputs):
        value.name = name
    for index, name in enumerate(flat.outputs):
        value = graph.outputs[index]
        if value.producer() is None or value.name in ends:
            graph.append(ir.node("Identity", [value], name=f"node_{name}"))
            graph.outputs[index] = graph[-1].outputs[0]
            graph.outputs[index].type = value.type
        graph.outputs[index].name = name


def _without_wrapper(model: ir.Model, flat: Flat) -> ir.Model:
    """Paths and names as they are in the user's module."""
    keep_module_paths(model)
    known = {path for path, _ in flat.inner.named_modules()}
    for node in model.graph.all_nodes():
        path = node.metadata_props.pop(MODULE_KEY, "").removeprefix("inner").removeprefix(".")
        if path := _known_path(path, known):
            node.metadata_props[MODULE_KEY] = path
        named: list[ir.Node | ir.Value] = [node, *node.outputs]
        for item in named:
            item.name = item.name and re.sub(r"^/inner(?=/)|(?<=/)inner\.(?=\d)", "", item.name)
    for name, value in list(model.graph.initializers.items()):
        if (short := name.removeprefix("inner.")) not in (*model.graph.initializers, *flat.inputs, *flat.outputs):
            value.name = short
    return model


def _known_path(path: str, known: set[str]) -> str:
    """The tracer calls a module's second use `relu_1`."""
    found = ""
    for part in path.split("."):
        exact = f"{found}.{part}" if found else part
        stem, _, use = exact.rpartition("_")
        found = stem if exact not in known and use.isdecimal() and stem in known else exact
    return found
