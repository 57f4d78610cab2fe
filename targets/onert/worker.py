"""Runs samples through onert, as a script: onert prints its reasons on native stderr, and may abort.

Arguments: the package folder, and a folder in which each `input_N.npz` gets an `output_N.npz`.
"""

import sys
from pathlib import Path

import numpy as np
from onert.native.libnnfw_api_pybind import infer, prepare_config


def main(package: str, samples: Path) -> None:
    # Not `onert.infer.session`, which fails on uint8 inputs.
    session = infer.nnfw_session(package, "cpu")
    session.set_prepare_config(prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
    session.prepare()
    for path in sorted(samples.glob("input_*.npz")):
        with np.load(path) as archive:
            inputs = [np.asarray(array, order="C") for array in archive.values()]  # onert ignores strides
        for index, array in enumerate(inputs):
            session.set_input(index, array)
        session.run()
        outputs = [session.get_output(index) for index in range(session.output_size())]
        np.savez(path.with_name(path.name.replace("input", "output")), *outputs)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
