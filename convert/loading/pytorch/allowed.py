"""What a pickle may name without `--trust-pickle`: network layers of known libraries, and inert data."""

import enum
import importlib
import sys
from typing import Any

import numpy as np
import torch

# Only these are imported on a file's word. What it names in them is then judged by what it is.
_PACKAGES = (
    "kernels._internals.layer.mode",
    "timm.layers",
    "timm.models",
    "torch.ao.nn",
    "torch.ao.quantization.fake_quantize",
    "torch.ao.quantization.observer",
    "torch.ao.quantization.stubs",
    "torch.nn.modules",
    "torch.nn.parallel.data_parallel",
    "torch.nn.utils.parametrizations",
    "torchvision.models",
    "torchvision.ops",
    "transformers.activations",
    "transformers.backbone_utils",
    "transformers.generation.configuration_utils",
    "transformers.models",
    "transformers.pytorch_utils",
)
_ACTIVATIONS = ("elu", "gelu", "hardsigmoid", "hardswish", "leaky_relu", "mish", "relu", "relu6", "sigmoid", "silu")
# Calling any of these, with any arguments, only computes or stores a value.
_INERT = frozenset(
    {
        *(f"{module}.{name}" for module in ("torch.nn.functional", "torch._C._nn") for name in _ACTIVATIONS),
        *(
            f"builtins.{name}"
            for name in ("bool", "dict", "float", "frozenset", "int", "list", "slice", "str", "tuple")
        ),
        *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
        "argparse.Namespace",
        "collections.defaultdict",
        "datetime.datetime",
        "functools.partial",
        "numpy.dtype",
        "numpy.ndarray",
        "pathlib.PosixPath",
        "torch.ao.quantization.observer._PartialWrapper",
        "torch.ao.quantization.qconfig.QConfig",
        "torch.nn.utils.weight_norm.WeightNorm",
        "torch.torch_version.TorchVersion",
        "timm.models._features.FeatureInfo",
        "torchvision.models.detection._utils.BalancedPositiveNegativeSampler",
        "torchvision.models.detection._utils.BoxCoder",
        "torchvision.models.detection._utils.Matcher",
        "torchvision.models.detection._utils.SSDMatcher",
        "transformers.generation.configuration_utils.GenerationConfig",
        "types.SimpleNamespace",
    }
)
# NumPy builds these without naming them.
IMPLIED = tuple({type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"})


def allowed(module: str, name: str, called: bool) -> Any:
    """The object, or None. A layer may be restored from its attributes, but not built: that could fetch or run more."""
    inert = f"{module}.{name}" in _INERT
    parts = module.split(".")
    if not inert and not (_in_packages(module) and not any(part.startswith(("__", "convert_")) for part in parts)):
        return None
    found = getattr(importlib.import_module(module), name)
    if inert or (isinstance(found, type) and issubclass(found, enum.Enum) and _in_packages(found.__module__)):
        return found
    configs = sys.modules.get("transformers.configuration_utils")
    kinds = (torch.nn.Module, configs.PreTrainedConfig) if configs else (torch.nn.Module,)
    is_layer = isinstance(found, type) and issubclass(found, kinds) and _in_packages(found.__module__)
    return found if is_layer and not called else None


def _in_packages(module: str) -> bool:
    return any(module == package or module.startswith(f"{package}.") for package in _PACKAGES)
