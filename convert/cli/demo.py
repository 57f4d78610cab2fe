"""`convert demo`: the main job on a pretrained ResNet-18 and the photographs that scikit-image ships."""

import importlib.util
import shutil
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from convert.cli import convert
from convert.cli.flags import add_flags
from targets.base.errors import InputError

MODEL = "timm:resnet18.a1_in1k"
# Those in the wheel itself: scikit-image downloads its other pictures.
PHOTOGRAPHS = (
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "clock_motion.png",
    "coffee.png",
    "coins.png",
    "grass.png",
    "gravel.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "moon.png",
    "motorcycle_left.png",
    "page.png",
    "retina.jpg",
    "rocket.jpg",
    "text.png",
)


def add_arguments(parser: ArgumentParser) -> None:
    add_flags(parser, ("target", "soc", "sdk", "input_type", "precision", "effort", "verify", "out"))


def main(args: Namespace) -> int:
    args.model, args.trust_pickle, args.target = MODEL, False, args.target or ["bpu-x3"]
    args.calib = copy_photographs()
    print(f"convert --model {MODEL} --target {','.join(args.target)} --calib {args.calib}", file=sys.stderr)
    return convert.main(args)


def copy_photographs() -> Path:
    """A folder of just the photographs. It lasts, so that the demo's recipe repeats the run."""
    from platformdirs import user_cache_path

    package = importlib.util.find_spec("skimage")
    if package is None or package.origin is None:
        raise InputError("The demo takes its photographs from scikit-image: pip install 'npu-convert[demo]'")
    folder = user_cache_path("npu-convert") / "demo-photographs"
    folder.mkdir(parents=True, exist_ok=True)
    for photograph in Path(package.origin).with_name("data").iterdir():
        if photograph.name in PHOTOGRAPHS:
            shutil.copyfile(photograph, folder / photograph.name)
    return folder
