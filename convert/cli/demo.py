"""`convert demo`: the main job on a pretrained ResNet-18 and the photographs that scikit-image ships."""

import importlib.util
import itertools
import shlex
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from convert.cli import convert
from convert.cli.flags import add_flags
from targets.base.errors import InputError

MODEL = "timm:resnet18.a1_in1k"
# Those in the wheel itself: scikit-image downloads its other pictures.
CALIBRATION = (
    "astronaut.png",
    "brick.png",
    "camera.png",
    "clock_motion.png",
    "coffee.png",
    "grass.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "moon.png",
    "motorcycle_left.png",
    "page.png",
    "retina.jpg",
)
VALIDATION = ("chelsea.png", "coins.png", "gravel.png", "rocket.jpg")
# So few photographs are cut into overlapping views, which start at these shares of the width and height.
_VIEW_STARTS = (0.0, 0.15, 0.3)
_VIEW_SHARE = 0.7
_LONGEST_SIDE = 512


def add_arguments(parser: ArgumentParser) -> None:
    add_flags(parser, ("target", "soc", "sdk", "input_type", "precision", "effort", "verify", "out"))


def main(args: Namespace) -> int:
    args.model, args.trust_pickle, args.target = MODEL, False, args.target or ["bpu-x3"]
    args.calib, args.eval = str(write_views("calib", CALIBRATION)), str(write_views("eval", VALIDATION))
    args.task = ["classes"]
    words = ["--model", MODEL, "--target", ",".join(args.target), "--calib", args.calib, "--eval", args.eval]
    print("convert", shlex.join(words), file=sys.stderr)
    return convert.main(args)


def write_views(name: str, photographs: Iterable[str]) -> Path:
    """A folder in the user's cache. It lasts, so that the demo's recipe repeats the run."""
    from PIL import Image
    from platformdirs import user_cache_path

    package = importlib.util.find_spec("skimage")
    if package is None or package.origin is None:
        raise InputError("The demo takes its photographs from scikit-image: pip install 'npu-convert[demo]'")
    folder = user_cache_path("npu-convert") / "demo" / name
    shutil.rmtree(folder, ignore_errors=True)  # another release may have cut other views
    folder.mkdir(parents=True, exist_ok=True)
    for photograph in photographs:
        with Image.open(Path(package.origin).with_name("data") / photograph) as image:
            image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            width, height = image.size
            for index, (left, top) in enumerate(itertools.product(_VIEW_STARTS, repeat=2)):
                box = (left * width, top * height, (left + _VIEW_SHARE) * width, (top + _VIEW_SHARE) * height)
                image.crop(box).convert("RGB").save(folder / f"{index}_{Path(photograph).stem}.jpg", quality=95)
    return folder
