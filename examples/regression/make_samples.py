"""Write the samples of suite.yaml: crops of the photographs that come with scikit-image.

    pip install 'npu-convert[demo]'
    python make_samples.py

A photograph gives calibration samples or validation samples, never both.
"""

import itertools
from pathlib import Path

from PIL import Image

from convert.cli.demo import copy_photographs

SIDE = 224
# The short side of a photograph when its four corners are cropped.
SHORT_SIDE = 288


def write_crops(photograph: Path, folder: Path) -> None:
    picture = Image.open(photograph).convert("RGB")
    width, height = (round(side * SHORT_SIDE / min(picture.size)) for side in picture.size)
    picture = picture.resize((width, height), Image.Resampling.BICUBIC)
    folder.mkdir(parents=True, exist_ok=True)
    for index, (left, top) in enumerate(itertools.product((0, width - SIDE), (0, height - SIDE))):
        # BMP has no compression, so the bytes, which the baseline has a digest of, are the same everywhere.
        picture.crop((left, top, left + SIDE, top + SIDE)).save(folder / f"{photograph.stem}-{index}.bmp")


def main() -> None:
    photographs = sorted(copy_photographs().iterdir())
    for photograph, part in zip(photographs, itertools.cycle(("calib", "eval"))):
        write_crops(photograph, Path(__file__).with_name("samples") / part)


if __name__ == "__main__":
    main()
