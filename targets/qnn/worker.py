"""Qualcomm's HTP compiler and x86 emulator, reached through ONNX Runtime's QNN plugin.

Both can abort the process, so `toolchain` runs this file as a program, in the folder that holds the results.
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

PROVIDER = "QNNExecutionProvider"
CONTEXT_MODEL = "model_ctx.onnx"
GRAPH_DUMPS = "graphs"


@functools.cache
def _plugin() -> tuple[Any, str]:
    """The QNN device, and the path of the HTP backend."""
    import onnxruntime_qnn

    ort.register_execution_provider_library(PROVIDER, onnxruntime_qnn.get_library_path())
    devices = [device for device in ort.get_ep_devices() if device.ep_name == PROVIDER]
    if not devices:
        raise SystemExit("Error: the QNN plugin offers no device on this machine.")
    return devices[0], onnxruntime_qnn.get_qnn_htp_path()


def _session(model: Path, soc: int, bf16: bool, options: ort.SessionOptions, **settings: str) -> ort.InferenceSession:
    # Naming the provider in `providers=` instead would give a session that runs on the CPU alone.
    device, backend = _plugin()
    chip = {"backend_path": backend, "soc_model": str(soc), "htp_bf16_enable": str(int(bf16))}
    options.add_provider_for_devices([device], chip | {"offload_graph_io_quantization": "0"} | settings)
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model, options, enable_fallback=False)


def compile_model(model: Path, soc: int, bf16: bool, folder: Path) -> None:
    """Write the context model and binary into `folder`, and each graph that the compiler was given as JSON."""
    dumps = folder / GRAPH_DUMPS
    dumps.mkdir()
    options = ort.SessionOptions()
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_embed_mode", "0")
    options.add_session_config_entry("ep.context_file_path", str(folder / CONTEXT_MODEL))
    _session(model, soc, bf16, options, dump_json_qnn_graph="1", json_qnn_graph_dir=str(dumps))


def load_compiled(soc: int, bf16: bool, folder: Path) -> ort.InferenceSession:
    return _session(folder / CONTEXT_MODEL, soc, bf16, ort.SessionOptions())


def _emulate(session: ort.InferenceSession, samples: list[Path]) -> None:
    """Replace each archive of inputs by one of outputs. Arrays go by position: a tensor's name is no file name."""
    for path in samples:
        with np.load(path) as archive:
            feed = {spec.name: archive[f"arr_{index}"] for index, spec in enumerate(session.get_inputs())}
        np.savez(path, *session.run(None, feed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soc", type=int, required=True)
    parser.add_argument("--bf16", action="store_true")
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--compile", type=Path, metavar="MODEL")
    job.add_argument("--run", type=Path, metavar="FOLDER", help="a folder of .npz files, one per sample")
    args = parser.parse_args()
    if args.compile:
        compile_model(args.compile, args.soc, args.bf16, Path.cwd())
    else:
        _emulate(load_compiled(args.soc, args.bf16, Path.cwd()), sorted(args.run.glob("*.npz")))


if __name__ == "__main__":
    main()
