"""Running a graph, or a stretch of it, in PyTorch on a batch of samples."""

import functools
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor

from calibrate.runner import parallel_map
from quantize.torch_view.ops import OPS, Function
from targets.base.encoding import Array
from targets.base.graph import IR_VERSION, activations, array_of, is_constant, is_float, name_of, size_of, values_read
from targets.base.runtime import Feed, Session

Tensors = dict[ir.Value, Tensor]
# Sees each computed tensor, and returns what its readers get.
Hook = Callable[[ir.Value, Tensor], Tensor]

# Batches that stay near the processor's cache are quicker than large ones.
_VALUES_PER_BATCH = 40_000_000
_LARGEST_BATCH = 16


class View:
    def __init__(self, model: ir.Model, device: str = "cpu") -> None:
        self.graph = model.graph
        self.device = torch.device(device)
        self.nodes = list(model.graph)
        self.reads = {node: values_read(node) for node in self.nodes}
        self.last_reader = {value: node for node in self.nodes for value in self.reads[node]}
        # Tensors that stand in for constants, with their axis of 1 in front.
        self.constants: Tensors = {}
        self._functions = {node: _function(node) for node in self.nodes}
        self._sessions = {node: _session(model, node) for node in self.nodes if self._functions[node] is None}

    @functools.cached_property
    def batch_size(self) -> int:
        return int(np.clip(_VALUES_PER_BATCH // max(sum(map(size_of, activations(self.graph))), 1), 1, _LARGEST_BATCH))

    def hidden_from_gradients(self) -> set[ir.Value]:
        """The tensors whose effect on the outputs passes, at least in part, through ONNX Runtime."""
        hidden: set[ir.Value] = set()
        for node in reversed(self.nodes):
            if node in self._sessions or hidden.intersection(node.outputs):
                hidden.update(filter(is_float, self.reads[node]) if any(map(is_float, node.outputs)) else ())
        return hidden

    def most_live_values(self) -> int:
        """Of one sample, between any two nodes."""
        live = most = sum(map(size_of, self.graph.inputs))
        for node in self.nodes:
            ended = (value for value in self.reads[node] if self.last_reader[value] is node and not is_constant(value))
            live += sum(map(size_of, node.outputs)) - sum(map(size_of, ended))
            most = max(most, live)
        return max(most, 1)

    def set_constant(self, value: ir.Value, data: Array) -> None:
        self.constants[value] = self.tensor(np.asarray(data))[None]

    def tensor(self, data: Array) -> Tensor:
        with warnings.catch_warnings(action="ignore"):  # read-only data is fine: nothing here writes to it
            return torch.from_numpy(data).to(self.device)

    def batches(self, samples: Sequence[Feed]) -> Iterator[Tensors]:
        def stack(start: int) -> Tensors:
            feeds = list(samples[start : start + self.batch_size])
            return {v: self.tensor(np.stack([feed[name_of(v)] for feed in feeds])) for v in self.graph.inputs}

        return parallel_map(stack, range(0, len(samples), self.batch_size), workers=1)

    def run(
        self,
        tensors: Tensors,
        hook: Hook,
        nodes: Sequence[ir.Node] | None = None,
        port: Callable[[ir.Node, int, Tensor], Tensor] | None = None,
    ) -> Tensors:
        """Add the nodes' results to `tensors`, and drop each tensor after its last reader."""
        for node in self.nodes if nodes is None else nodes:
            for value, result in zip(node.outputs, self._compute(node, tensors, port)):
                tensors[value] = hook(value, result)
            for value in self.reads[node]:
                if self.last_reader[value] is node and not value.is_graph_output():
                    tensors.pop(value, None)
        return tensors

    def value(self, value: ir.Value, tensors: Tensors) -> Tensor:
        if not is_constant(value):
            return tensors[value]
        if value not in self.constants:
            self.set_constant(value, array_of(value))
        return self.constants[value]

    def _compute(
        self, node: ir.Node, tensors: Tensors, port: Callable[[ir.Node, int, Tensor], Tensor] | None
    ) -> Sequence[Tensor]:
        function = self._functions[node]
        if function is None:
            return self._in_onnx_runtime(node, tensors)
        inputs = [None if value is None else self.value(value, tensors) for value in node.inputs]
        if port is not None:
            inputs = [None if each is None else port(node, index, each) for index, each in enumerate(inputs)]
        result = function(*inputs)
        return [result] if isinstance(result, Tensor) else list(result)

    def _in_onnx_runtime(self, node: ir.Node, tensors: Tensors) -> list[Tensor]:
        inputs = {name_of(value): self.value(value, tensors).detach().cpu().numpy() for value in self.reads[node]}
        results = [
            self._sessions[node].run({name: np.array(each[index % len(each)]) for name, each in inputs.items()})
            for index in range(max(map(len, inputs.values()), default=1))
        ]
        return [self.tensor(np.stack([each.get(value.name or "", 0) for each in results])) for value in node.outputs]


def _function(node: ir.Node) -> Function | None:
    covered = not node.domain and node.op_type in OPS and all(map(is_float, node.outputs))
    return OPS[node.op_type](node) if covered else None


def _session(model: ir.Model, node: ir.Node) -> Session:
    """One node alone, with everything that it reads as an input."""
    proto = ir.to_proto(ir.Model(ir.Graph([], [], nodes=[], opset_imports=model.opset_imports), ir_version=IR_VERSION))
    proto.graph.name = name_of(node)
    proto.graph.node.append(ir.to_proto(node))
    proto.graph.input.extend(ir.serde.serialize_value(value) for value in values_read(node))
    proto.graph.output.extend(ir.serde.serialize_value(value) for value in node.outputs if value.name)
    return Session(ir.from_proto(proto))
