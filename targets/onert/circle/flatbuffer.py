"""A `Program` as the bytes of a Circle file."""

from typing import Any

import flatbuffers
import numpy as np
from circle_schema import circle

from targets.base.encoding import Array
from targets.base.errors import UnsupportedError
from targets.onert.circle.program import Operator, Program, Tensor

# A FlatBuffer addresses 2 GB, and the graph needs some room beside the constants.
MOST_CONSTANT_BYTES = 2_000_000_000
_ALIGNMENT = 16
_LARGEST_OLD_CODE = 127
_OPTIONS = {
    "ADD": "AddOptions",
    "ARG_MAX": "ArgMaxOptions",
    "ARG_MIN": "ArgMinOptions",
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "BATCH_MATMUL": "BatchMatMulOptions",
    "CONCATENATION": "ConcatenationOptions",
    "CONV_2D": "Conv2DOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "DEPTH_TO_SPACE": "DepthToSpaceOptions",
    "DIV": "DivOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "GATHER": "GatherOptions",
    "GELU": "GeluOptions",
    "L2_NORMALIZATION": "L2NormOptions",
    "LEAKY_RELU": "LeakyReluOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "MEAN": "ReducerOptions",
    "MUL": "MulOptions",
    "REDUCE_MAX": "ReducerOptions",
    "REDUCE_PROD": "ReducerOptions",
    "RESIZE_BILINEAR": "ResizeBilinearOptions",
    "RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighborOptions",
    "SOFTMAX": "SoftmaxOptions",
    "SPACE_TO_DEPTH": "SpaceToDepthOptions",
    "SUB": "SubOptions",
    "SUM": "ReducerOptions",
}


class _AlignedBuilder(flatbuffers.Builder):
    """The schema asks for aligned buffers, which kernels read in place, but its Python code does not align them."""

    def CreateNumpyVector(self, x: Array) -> int:
        self.Prep(_ALIGNMENT, x.nbytes)
        return int(super().CreateNumpyVector(x))


def serialize(program: Program) -> bytes:
    tensors = {tensor: index for index, tensor in enumerate(program.tensors())}
    constants = {tensor: tensor.data for tensor in tensors if tensor.data is not None}
    size = sum(data.nbytes for data in constants.values())
    if size > MOST_CONSTANT_BYTES:
        raise UnsupportedError(f"The weights take {size / 1e9:.1f} GB, and a Circle file holds at most 2 GB.")
    buffers = {tensor: index for index, tensor in enumerate(constants, start=1)}  # buffer 0 stays empty
    kinds = list(dict.fromkeys(operator.kind for operator in program.operators))
    graph = _table(
        "SubGraph",
        name="main",
        tensors=[_tensor(tensor, buffers.get(tensor, 0)) for tensor in tensors],
        operators=[_operator(operator, kinds.index(operator.kind), tensors) for operator in program.operators],
        inputs=[tensors[tensor] for tensor in program.inputs],
        outputs=[tensors[tensor] for tensor in program.outputs],
    )
    model = _table(
        "Model",
        description="npu-convert",
        operatorCodes=[_operator_code(kind) for kind in kinds],
        buffers=[
            _table("Buffer"),
            *(_table("Buffer", data=data.ravel().view(np.uint8)) for data in constants.values()),
        ],
        subgraphs=[graph],
    )
    builder = _AlignedBuilder(size + (1 << 20))
    builder.Finish(model.Pack(builder), file_identifier=b"CIR0")
    return bytes(builder.Output())


def _table(kind: str, **fields: Any) -> Any:
    table = getattr(getattr(circle, kind), f"{kind}T")()
    assert fields.keys() <= vars(table).keys(), f"{kind} has no field {fields.keys() - vars(table).keys()}"
    vars(table).update(fields)
    return table


def _tensor(tensor: Tensor, buffer: int) -> Any:
    type_ = getattr(circle.TensorType.TensorType, tensor.dtype.name.upper())
    table = _table("Tensor", name=tensor.name, shape=list(tensor.shape), type=type_, buffer=buffer)
    if encoding := tensor.encoding:
        table.quantization = _table(
            "QuantizationParameters",
            scale=encoding.scale.ravel().tolist(),
            zeroPoint=encoding.zero_point.ravel().tolist(),
            quantizedDimension=encoding.axis or 0,
        )
    return table


def _operator_code(kind: str) -> Any:
    code = getattr(circle.BuiltinOperator.BuiltinOperator, kind)
    return _table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, _LARGEST_OLD_CODE), version=1)


def _operator(operator: Operator, code_index: int, tensors: dict[Tensor, int]) -> Any:
    inputs = [tensors[tensor] for tensor in operator.inputs]
    table = _table("Operator", opcodeIndex=code_index, inputs=inputs, outputs=[tensors[operator.output]])
    if operator.options or operator.kind in _OPTIONS:
        table.builtinOptionsType = getattr(circle.BuiltinOptions.BuiltinOptions, _OPTIONS[operator.kind])
        table.builtinOptions = _table(_OPTIONS[operator.kind], **operator.options)
    return table
