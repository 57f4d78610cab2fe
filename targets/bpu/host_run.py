"""Runs hb_mapper's quantized model. A script for hb_mapper's own Python: host_run.py MODEL FOLDER.

It reads `FOLDER/N.in.npz` and writes `FOLDER/N.out.npz`, each with one array per input or output, in order.
"""

import sys
from pathlib import Path

import numpy as np


def main(model: str, folder: str) -> None:
    from horizon_tc_ui import HB_ONNXRuntime

    session = HB_ONNXRuntime(model_file=model)
    for path in Path(folder).glob("*.in.npz"):
        with np.load(path) as arrays:
            results = session.run(session.output_names, dict(zip(session.input_names, arrays.values())))
        np.savez(path.with_name(path.name.replace(".in.", ".out.")), *results)


if __name__ == "__main__":
    main(*sys.argv[1:])
