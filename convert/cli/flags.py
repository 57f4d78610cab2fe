"""The flags that stand for options. `Options` checks their values, so nothing heavy is imported here."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection
from typing import Any

# Option: (what its value is called, or None for a switch; help).
FLAGS: dict[str, dict[str, tuple[str | None, str]]] = {
    "model": {
        "model": ("FILE", "a PyTorch or ONNX file, or a name such as timm:resnet18"),
        "arch": ("NAME", "the architecture of a state dict: torchvision:NAME, timm:NAME or file.py:Class"),
        "arch_args": ("KEY=VALUE", "arguments for --arch, such as num_classes=10"),
        "input_shape": ("SHAPE", "1,3,224,224, or NAME=1,48 for each input, where the model does not say"),
        "outputs": ("NAMES", "cut the graph at these tensors"),
        "task": ("KIND", "what the first output is, or NAME=KIND for each, where it is not recognized"),
    },
    "samples": {
        "calib": ("PATH", "calibration samples: a folder of images or arrays, an .npy or an .npz"),
        "eval": ("PATH", "validation samples (default: a fifth of --calib, at most 64, held out)"),
        "labels": ("FILE", "the class of each sample of --eval, or else of --calib"),
        "preprocess": ("SPEC", "a preset, or resize=256,crop=224,mean=...,std=..., where the model does not say"),
        "max_samples": ("N", "use at most this many samples"),
        "seed": ("N", "for every random draw (default: 0)"),
    },
    "target": {
        "target": ("NAMES", "bpu-x3, qnn-htp, ... (see `convert targets`), a target file, or all"),
        "soc": ("SOC", "QNN: the exact chip, by name or number (SM8550, 88)"),
        "sdk": ("VERSION", "QNN: the SDK version (default: the newest)"),
        "input_type": ("TYPE", "what the chip is fed: float (default), rgb, bgr or nv12"),
    },
    "quantization": {
        "precision": ("NAMES", "auto (default), int8, uint8, uint16, sfixed16 (int16), bf16, fp16, or all"),
        "weight_bits": ("BITS", "4, 8 or 16 (default: 8, which auto may widen)"),
        "effort": ("LEVEL", "fast, normal (default) or best"),
        "ranges": ("METHOD", "how activation ranges are chosen: auto (default), minmax, percentile, mse, ..."),
        "device": ("DEVICE", "where searching and fine-tuning run: cpu (default) or cuda"),
    },
    "gates": {
        "max_drop": ("POINTS", "the most that the task's metric, such as top-1, may drop"),
        "min_sqnr": ("DB", "the least SQNR of any output"),
        "min_agreement": ("PERCENT", "the least top-1 agreement with the float model"),
        "metric": ("FILE.py:NAME", "your own score of one sample, which --max-drop then judges"),
        "strict": (None, "allow no fallback off the NPU"),
        "verify": (None, "also build and run the result in the vendor's toolchain"),
    },
    "files": {
        "recipe": ("FILE", "options and per-layer overrides in YAML; flags win"),
        "out": ("DIR", "where the results go (default: out/MODEL-TARGET)"),
    },
}
OPTION_NAMES = tuple(name for group in FLAGS.values() for name in group)
_REPEATABLE = ("arch_args", "input_shape", "outputs", "precision", "target", "task")


def add_flags(parser: ArgumentParser, names: Collection[str] = OPTION_NAMES) -> None:
    for title, flags in FLAGS.items():
        group = parser.add_argument_group(title)
        for name, (metavar, text) in flags.items():
            if name in names:
                action: Any = "append" if name in _REPEATABLE else "store" if metavar else BooleanOptionalAction
                shown: dict[str, Any] = {"metavar": metavar} if metavar else {}
                group.add_argument(f"--{name.replace('_', '-')}", action=action, help=text, **shown)
    if "model" in names:
        parser.add_argument("--trust-pickle", action="store_true", help="consent to run code from the model's files")
    add_json_flag(parser)


def add_json_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON; messages go to stderr")


def keywords_of(args: Namespace) -> dict[str, Any]:
    """The options that were given, as keywords of the Python API."""
    given = {name: value for name in OPTION_NAMES if (value := getattr(args, name, None)) is not None}
    return {name: value[0] if name in _REPEATABLE and len(value) == 1 else value for name, value in given.items()}
