"""A copy of a module to export: float32, on the CPU and in evaluation mode. The original is left as it is."""

import copy
from typing import Any

import torch

from calibrate.samples.user_code import describe
from targets.base.errors import InputError

_LARGE_BYTES = 1 << 29


def is_large(module: torch.nn.Module) -> bool:
    parameters = (parameter for parameter in module.parameters() if not torch.nn.parameter.is_lazy(parameter))
    return sum(parameter.nbytes for parameter in parameters) > _LARGE_BYTES


def unwrapped(module: torch.nn.Module) -> torch.nn.Module:
    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    return unwrapped(module.get_submodule("_orig_mod")) if hasattr(module, "_orig_mod") else module


def working_copy(module: torch.nn.Module) -> torch.nn.Module:
    """A forward may write to its tensors, so they are copied. Only a large model shares its parameters' memory."""
    memo: dict[int, Any] = {}
    if not isinstance(module, torch.jit.ScriptModule):
        shared = is_large(module)
        for parameter in module.parameters():
            if parameter.is_meta or torch.nn.parameter.is_lazy(parameter):
                raise InputError("The model has parameters without values. Load its weights first.")
            memo[id(parameter)] = torch.nn.Parameter(
                parameter.detach() if shared else parameter.detach().clone(), False
            )
        for part in module.modules():  # weight normalization leaves computed tensors, which refuse to be copied
            memo |= {id(value): value.detach() for value in vars(part).values() if isinstance(value, torch.Tensor)}
    try:
        return copy.deepcopy(module, memo)
    except Exception as error:
        raise InputError(f"The model cannot be copied ({describe(error)}). Pass its state dict with arch=.") from error


def for_inference(module: torch.nn.Module) -> list[str]:
    """In place. Returns notes on what changed."""
    notes = []
    if any(getattr(part, "training", False) for part in module.modules()):
        notes.append("The model was in training mode; it was exported in evaluation mode.")
    if narrow := {str(p.dtype) for p in module.parameters() if p.is_floating_point() and p.dtype != torch.float32}:
        notes.append(f"The weights are {', '.join(sorted(narrow))}; the reference computes in float32.")
    module.cpu().float()
    if not isinstance(module, torch.fx.GraphModule) or "eval" not in vars(module):  # exported graphs refuse `eval`
        module.eval()
    if not isinstance(module, torch.jit.ScriptModule) and (count := _freeze_quantizers(module)):
        notes.append(f"Exported {count} fake quantizer(s) of quantization-aware training as Q/DQ nodes.")
    return notes


def _freeze_quantizers(module: torch.nn.Module) -> int:
    count = 0
    for parent in list(module.modules()):
        for name, child in parent._modules.items():
            if child is not None and hasattr(child, "fake_quant_enabled") and hasattr(child, "activation_post_process"):
                enabled = bool(child.fake_quant_enabled)
                parent._modules[name] = _FrozenQuantizer(child) if enabled else torch.nn.Identity()
                count += enabled
    return count


class _FrozenQuantizer(torch.nn.Module):
    """The learned scales without the observer, which would go on learning and does not export."""

    def __init__(self, learned: Any) -> None:
        super().__init__()
        observer = learned.activation_post_process
        self.low, self.high = observer.quant_min, observer.quant_max
        self.axis = getattr(observer, "ch_axis", 0)
        self.scale = learned.scale.detach().flatten()
        self.zero_point = learned.zero_point.detach().flatten().round().int()
        # ONNX has whole types only, so a narrower range is clipped first.
        self.codes = (-128, 127) if self.low < 0 else (0, 255)
        self.per_tensor = (float(self.scale), int(self.zero_point)) if len(self.scale) == 1 else None

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if (self.low, self.high) != self.codes:
            layout = [-1 if axis == self.axis else 1 for axis in range(values.ndim)]
            low, high = (((code - self.zero_point) * self.scale).reshape(layout) for code in (self.low, self.high))
            values = values.clamp(low, high) if self.per_tensor is None else values.clamp(float(low), float(high))
        if self.per_tensor:
            return torch.fake_quantize_per_tensor_affine(values, *self.per_tensor, *self.codes)
        return torch.fake_quantize_per_channel_affine(values, self.scale, self.zero_point, self.axis, *self.codes)
