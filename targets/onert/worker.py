"""Runs samples through onert, as a script: onert prints its reasons on native stderr, and may abort.

Arguments: the package folder, and a folder in which each `input_N.npz` gets an `output_N.npz`.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onert.native.libnnfw_api_pybind import infer, prepare_config


class Runtime:
    """Not `onert.infer.session`, which fails on uint8 inputs."""

    def __init__(self, package: str) -> None:
        self._session = infer.nnfw_session(package, "cpu")
        self._session.set_prepare_config(prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
        self._session.prepare()

    def run(self, inputs: Iterable[NDArray[Any]]) -> list[NDArray[Any]]:
        arrays = [np.asarray(array, order="C") for array in inputs]  # onert ignores strides
        for index, array in enumerate(arrays):
            self._session.set_input(index, array)
        self._session.run()
        return [np.array(self._session.get_output(index)) for index in range(self._session.output_size())]


def main(package: str, samples: Path) -> None:
    runtime = Runtime(package)
    for path in sorted(samples.glob("input_*.npz")):
        with np.load(path) as inputs:
            np.savez(path.with_name(path.name.replace("input", "output")), *runtime.run(inputs.values()))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
