"""A PyTorch module, exported to ONNX and compared with itself on real samples."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import onnx_ir as ir
import torch

from calibrate.samples.dataset import Samples
from calibrate.samples.ports import Port, how_to_name_parts, spell
from calibrate.samples.user_code import describe
from convert.loading.agreement import LEAST_SQNR_DB, worst_sqnr
from convert.loading.base import Reference
from convert.loading.normalize import end_at, normalize
from convert.loading.pytorch import hugging_face
from convert.loading.pytorch.blame import place_of
from convert.loading.pytorch.conventions import metadata_of
from convert.loading.pytorch.exporters import DataDependent, capture, trace
from convert.loading.pytorch.quiet import quiet
from convert.loading.pytorch.recorded_mode import require_evaluation
from convert.loading.pytorch.signature import Flat, ports_of
from convert.loading.pytorch.working_copy import for_inference, is_large
from targets.base.encoding import Array
from targets.base.errors import InputError
from targets.base.runtime import Feed

# In a graph that quantizes, a difference in the last bit can move a value by a whole step.
_LEAST_QUANTIZED_SQNR_DB = 20.0

Exporter = Callable[[Flat, Sequence[torch.Tensor]], ir.Model]


class TorchModel:
    def __init__(
        self, module: torch.nn.Module, name: str, notes: Sequence[str] = (), ports: Sequence[Port] | None = None
    ) -> None:
        """Takes `module` over. `ports` are given for a module whose own signature does not tell."""
        if isinstance(module, torch.jit.ScriptModule):
            require_evaluation(module, name)
        self.name = name
        self.metadata = metadata_of(module)
        changes = for_inference(module)
        self._module, parts = hugging_face.ready(module)
        self.notes: Sequence[str] = [*notes, *changes, *parts]
        self.ports: Sequence[Port]
        self.ports, self._by_name = (ports, False) if ports else ports_of(self._module)
        if hugging_face.is_model(self._module):
            self.ports = list(hugging_face.typed_ports(self._module, self.ports))

    def trial(self, feed: Feed, sample: str) -> dict[str, Array]:
        flat = Flat(self._module, list(feed), self._by_name)
        try:
            with quiet(), torch.no_grad():
                return {name: tensor.numpy(force=True).copy() for name, tensor in flat.named(*_tensors(feed)).items()}
        except Exception as error:
            given = ", ".join(f"{name} of {spell(array.shape)} {array.dtype}" for name, array in feed.items())
            place = place_of(error, self._module)
            raise InputError(
                f"{self.name} does not run on {sample} ({given}). It fails{place}: "
                f"{describe(error)}. Check the samples and --input-shape.{_if_taken_apart(feed, place)}"
            ) from error

    def reference(self, feeds: Samples, outputs: Sequence[str]) -> Reference:
        expected = [self.trial(feed, feeds.name(index)) for index, feed in enumerate(feeds)]
        flat = Flat(self._module, list(feeds[0]), self._by_name)
        flat.outputs = list(expected[0])
        if not flat.outputs:
            raise InputError(f"{self.name} returns no tensor. Return a tensor, or a tuple or dict of tensors.")
        if outputs and set(outputs) <= set(flat.outputs):
            flat.outputs = list(dict.fromkeys(outputs))
        elif hugging_face.is_model(self._module) and not outputs:
            flat.outputs = hugging_face.main_outputs(flat.outputs)
        if name := next((name for name in flat.outputs if np.iscomplexobj(expected[0][name])), None):
            raise InputError(f"Output {name!r} of {self.name} is complex. Return torch.view_as_real of it.")
        dropped = [name for name in expected[0] if name not in flat.outputs and not outputs]
        model, sqnr = self._export(flat, feeds, [{name: result[name] for name in flat.outputs} for result in expected])
        if outputs:
            end_at(model, outputs)
        return Reference(model, sqnr, [f"Left out {', '.join(dropped)}; --outputs can name them."] if dropped else [])

    def _exporters(self) -> Sequence[Exporter]:
        if isinstance(self._module, torch.jit.ScriptModule):
            return (trace,)
        if isinstance(self._module, torch.fx.GraphModule):
            return (capture, trace)
        # The tracer holds several copies of the weights, and cannot pass 2 GB.
        return (capture,) if is_large(self._module) else (trace, capture)

    def _export(self, flat: Flat, feeds: Samples, expected: Sequence[Feed]) -> tuple[ir.Model, float]:
        """With the first exporter whose graph computes what PyTorch does."""
        failures: list[InputError] = []
        for exporter in self._exporters():
            try:
                with quiet(), torch.no_grad():
                    model = exporter(flat, _tensors(feeds[0]))
                model, results = normalize(model, feeds, "the exported graph")
                return model, _agreement(model, expected, results)
            except InputError as failure:
                failures.append(failure)
        if any(type(part).__module__.startswith("torch.ao.nn.quantized") for part in self._module.modules()):
            raise InputError(
                f"{self.name} holds layers that PyTorch has already made integer, which do not export. Give the float "
                "model, or after quantization-aware training the model from before `convert`."
            ) from failures[-1]
        reason = next((failure for failure in failures if isinstance(failure, DataDependent)), failures[-1])
        raise InputError(f"{self.name} cannot be exported: {reason}") from reason


def _if_taken_apart(names: Iterable[str], code: str) -> str:
    """For a failing line that indexes or unpacks an argument."""
    for name in filter(str.isidentifier, names):
        if keys := re.findall(rf"""\b{name}(?:\[|\.get\()["'](\w+)""", code):
            return how_to_name_parts(name, dict.fromkeys(keys))
        if re.search(rf"\b{name}\[\d+]|= {name}`", code):
            return how_to_name_parts(name, (0, 1))
    return ""


def _tensors(feed: Feed) -> list[torch.Tensor]:
    """Copies, since a model may write to its input."""
    return [torch.from_numpy(np.array(array)) for array in feed.values()]


def _agreement(model: ir.Model, expected: Sequence[Feed], results: Sequence[Feed]) -> float:
    sqnr, output = worst_sqnr(expected, results)
    quantizes = any(node.op_type == "QuantizeLinear" for node in model.graph)
    if sqnr < (_LEAST_QUANTIZED_SQNR_DB if quantizes else LEAST_SQNR_DB):
        raise InputError(
            f"output {output!r} of the graph differs from PyTorch's (SQNR {sqnr:.1f} dB). Look for random numbers, "
            "state kept between calls, or computation outside PyTorch in its forward."
        )
    return sqnr
