"""Quantize a workload with another tool, so that both are measured in one run.

    python peers.py RECIPE WORKLOAD_DIR OUT.onnx

It imports nothing of this project, so any environment that has the tool can run it: `aimet-onnx` for aimet-*, `nncf`
for nncf.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "NNCF_CI": "1"}  # both report usage unless told not to

import numpy as np
import onnx

Feeds = list[dict[str, np.ndarray]]


def ort(source: Path, feeds: Feeds, out: Path, *, activations: str, method: str) -> None:
    from onnxruntime import quantization as q
    from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config

    class Reader(q.CalibrationDataReader):
        samples = iter(feeds)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.samples, None)

    calibration = q.CalibrationMethod[method]
    with tempfile.TemporaryDirectory() as scratch:
        prepared = Path(scratch) / "prepared.onnx"
        q.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        if activations == "s8":
            symmetric = {"ActivationSymmetric": True, "WeightSymmetric": True}
            q.quantize_static(
                prepared, out, Reader(), per_channel=True, calibrate_method=calibration, extra_options=symmetric
            )
        else:
            kind = {"u8": q.QuantType.QUInt8, "u16": q.QuantType.QUInt16}[activations]
            config = get_qnn_qdq_config(
                prepared, Reader(), calibration, activation_type=kind, weight_type=q.QuantType.QInt8, per_channel=True
            )
            q.quantize(prepared, out, config)


def aimet(source: Path, feeds: Feeds, out: Path, *, steps: int = 0) -> None:
    import aimet_onnx as a

    sim = a.QuantizationSimModel(
        onnx.load(source), param_type=a.int8, activation_type=a.int8, quant_scheme="tf_enhanced", config_file="htp_v73"
    )
    if steps:
        a.apply_adaround(sim, feeds, num_iterations=steps)
    sim.compute_encodings(feeds)
    onnx.save(sim.to_onnx_qdq(prequantize_constants=True), out)


def nncf(source: Path, feeds: Feeds, out: Path) -> None:
    import nncf

    model = onnx.load(source)
    attention = any(node.op_type == "Softmax" for node in model.graph.node)
    quantized = nncf.quantize(
        model,
        nncf.Dataset(feeds),
        subset_size=len(feeds),
        preset=nncf.QuantizationPreset.MIXED,
        model_type=nncf.ModelType.TRANSFORMER if attention else None,
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.DISABLE),
    )
    onnx.save(quantized, out)


RECIPES: dict[str, Callable[[Path, Feeds, Path], None]] = {
    "ort-s8-minmax": partial(ort, activations="s8", method="MinMax"),
    "ort-s8-percentile": partial(ort, activations="s8", method="Percentile"),
    "ort-u8-minmax": partial(ort, activations="u8", method="MinMax"),
    "ort-u8-percentile": partial(ort, activations="u8", method="Percentile"),
    "ort-u16-minmax": partial(ort, activations="u16", method="MinMax"),
    "aimet-u8": aimet,
    "aimet-u8-adaround": partial(aimet, steps=500),
    "nncf": nncf,
}

if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in RECIPES:
        sys.exit(f"{__doc__}\nRecipes: {', '.join(RECIPES)}")
    folder = Path(sys.argv[2])
    columns = dict(np.load(folder / "calib.npz"))
    count = len(next(iter(columns.values())))
    samples = [{name: column[i : i + 1] for name, column in columns.items()} for i in range(count)]
    RECIPES[sys.argv[1]](folder / "model.onnx", samples, Path(sys.argv[3]))
