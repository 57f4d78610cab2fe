"""Write the samples of suite.yaml: those of `convert demo`, cut from the photographs that come with scikit-image."""

import shutil
from pathlib import Path

from convert.cli.demo import CALIBRATION, VALIDATION, write_views

for name, photographs in (("calib", CALIBRATION), ("eval", VALIDATION)):
    shutil.copytree(write_views(name, photographs), Path(__file__).with_name("samples") / name, dirs_exist_ok=True)
