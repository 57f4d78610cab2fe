"""Scoring a quantized model on a workload, with none of the product's own code.

`kl` is the mean KL divergence of the softmax from the fp32 softmax. The multiplies and activation bytes by type, and
the `float_edges` that have no quantizer, show what was really quantized, so that models are compared at equal cost.
"""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from benchmarks.workload import run

LINEAR = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
QDQ = {"QuantizeLinear", "DequantizeLinear"}


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64) - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def errors(folder: Path, logits: np.ndarray) -> dict[str, float]:
    reference, labels = np.load(folder / "reference.npy"), np.load(folder / "labels.npy")
    exact, actual = log_softmax(reference), log_softmax(logits)
    return {
        "top1_fp32": round(100 * float((reference.argmax(1) == labels).mean()), 1),
        "top1": round(100 * float((logits.argmax(1) == labels).mean()), 1),
        "agreement": round(100 * float((logits.argmax(1) == reference.argmax(1)).mean()), 1),
        "sqnr_db": round(float(10 * np.log10((reference**2).sum() / ((reference - logits) ** 2).sum())), 1),
        "kl": float(f"{(np.exp(exact) * (exact - actual)).sum(1).mean():.4g}"),
    }


def audit(model: onnx.ModelProto) -> dict[str, Any]:
    """What the model costs, by type, and the float edges with no quantizer on them."""
    # Shape inference skips ONNX Runtime's own 16-bit Q/DQ nodes; opset 21 has the same ones.
    for node in model.graph.node:
        node.domain = "" if node.op_type in QDQ else node.domain
    for opset in model.opset_import:
        opset.version = opset.version if opset.domain else max(opset.version, 21)
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = [*graph.input, *graph.value_info, *graph.output]
    shape = {v.name: [d.dim_value or 1 for d in v.type.tensor_type.shape.dim] for v in values}
    shape |= {t.name: list(t.dims) for t in graph.initializer}
    dtype = {v.name: v.type.tensor_type.elem_type for v in values} | {t.name: t.data_type for t in graph.initializer}
    producer = {name: node for node in graph.node for name in node.output}

    def stored_as(name: str) -> str:
        node = producer.get(name)
        if node is None or node.op_type != "DequantizeLinear":
            return "float"
        kind = dtype.get(node.input[0]) or dtype.get(node.input[-1], 0)
        return onnx.TensorProto.DataType.Name(kind).lower()

    macs: Counter[str] = Counter()
    edges: Counter[str] = Counter()
    traffic: Counter[str] = Counter()
    for node in graph.node:
        if node.op_type == "QuantizeLinear":
            kind = dtype.get(node.output[0]) or dtype[node.input[-1]]
            width = onnx.helper.tensor_dtype_to_np_dtype(kind)
            traffic[width.name] += int(np.prod(shape.get(node.input[0], [1]))) * width.itemsize
        if node.op_type in LINEAR:
            left, right, out = (shape.get(name, [1]) for name in (*node.input[:2], node.output[0]))
            depth = np.prod(right[1:]) if node.op_type.startswith("Conv") else left[-1]
            macs[f"{stored_as(node.input[0])}*{stored_as(node.input[1])}"] += int(np.prod(out) * depth)
        for name in node.input if node.op_type not in QDQ else ():
            source = producer.get(name)
            if source and source.op_type not in QDQ | {"Constant"} and dtype.get(name) == onnx.TensorProto.FLOAT:
                edges[f"{source.op_type}>{node.op_type}"] += 1
    return {
        "macs": macs.total(),
        "mac_share": {kind: round(count / macs.total(), 3) for kind, count in macs.most_common()},
        "activation_bytes": dict(traffic.most_common()),
        "float_edges": dict(edges.most_common()),
    }


def score(folder: Path, path: Path) -> dict[str, Any]:
    options = ort.SessionOptions()
    # The optimizer fuses and drops quantizers; without it the file computes exactly what it says.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    logits = run(ort.InferenceSession(path, options), dict(np.load(folder / "eval.npz")))
    return {**errors(folder, logits), **audit(onnx.load(path))}
