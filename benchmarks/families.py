"""Convert one network of each family at `--effort fast`, and print what became of it.

    python -m benchmarks.families [NAME ...]

The weights and samples are random, so this shows that a family converts, and nothing about its accuracy.
It exits 1 if any conversion crashes or is judged broken. A refusal that names the node is a valid result.
"""

import argparse
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import nn
from torch.jit._script import script

import convert
from benchmarks import architectures
from targets.base.errors import UnsupportedError

TARGETS = ("qnn-htp", "bpu-x5")
SAMPLES = 8
VOCABULARY = 100


@dataclass(frozen=True)
class Family:
    build: Callable[[], nn.Module]
    shape: tuple[int, ...] = (3, 64, 64)
    scripted: bool = False


def _torchvision(name: str, side: int = 64, **options: Any) -> Family:
    return Family(lambda: torchvision.models.get_model(name, num_classes=10, **options), (3, side, side))


def _timm(name: str, side: int = 64, **options: Any) -> Family:
    return Family(lambda: timm.create_model(name, num_classes=10, **options), (3, side, side))


def _transformers(kind: str, shape: tuple[int, ...], **settings: Any) -> Family:
    def build() -> nn.Module:
        model = getattr(transformers, kind)
        return model(model.config_class(**settings))

    return Family(build, shape)


_SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_TWO_SIDED = {
    "d_model": 32,
    **{f"{side}_{key}": 2 for side in ("encoder", "decoder") for key in ("layers", "attention_heads")},
    **{f"{side}_ffn_dim": 64 for side in ("encoder", "decoder")},
}
_BACKBONE = {"model_type": "resnet", "depths": [1] * 4, "hidden_sizes": [32] * 4, "out_features": ["stage4"]}

FAMILIES = {
    "resnet": _torchvision("resnet18"),
    "resnext": _timm("resnext26ts"),
    "densenet": Family(lambda: torchvision.models.DenseNet(16, (2, 4, 4, 2), num_classes=10)),
    "googlenet": _torchvision("googlenet", init_weights=False, aux_logits=False),
    "inception_v3": _timm("inception_v3", 96),
    "squeezenet": _torchvision("squeezenet1_1"),
    "shufflenet": _torchvision("shufflenet_v2_x0_5"),
    "mnasnet": _torchvision("mnasnet0_5"),
    "mobilenet_v3": _torchvision("mobilenet_v3_small"),
    "efficientnet": _timm("tf_efficientnet_b0"),
    "regnet": _torchvision("regnet_y_400mf"),
    "ghostnet": _timm("ghostnet_050"),
    "repvgg": _timm("repvgg_a0"),
    "resnest": _timm("resnest14d"),
    "nfnet": _timm("test_nfnet"),
    "convnext": _timm("convnextv2_atto"),
    "poolformer": _timm("poolformer_s12"),
    "mlp_mixer": _timm("mixer_s32_224", img_size=64),
    "vit": _timm("vit_tiny_patch16_224", img_size=64, depth=4),
    "swin": _timm("swin_tiny_patch4_window7_224", 112, img_size=112, embed_dim=24, depths=(2, 2, 2, 2)),
    "mobilevit": _timm("mobilevit_xxs"),
    "levit": _timm("levit_128s", img_size=64),
    "deeplab": _torchvision("deeplabv3_mobilenet_v3_large", weights_backbone=None),
    "conv_1d": Family(architectures.conv_1d, (4, 64)),
    "conv_3d": Family(architectures.conv_3d, (3, 8, 16, 16)),
    "unet": Family(architectures.UNet),
    "super_resolution": Family(architectures.super_resolution, (3, 32, 32)),
    "yolo": Family(architectures.Yolo, (3, 128, 128)),
    "lstm": Family(lambda: architectures.Recurrent(nn.LSTM), (6, 8)),
    "gru": Family(lambda: architectures.Recurrent(nn.GRU), (6, 8)),
    "if": Family(architectures.Branching, (3, 16, 16), scripted=True),
    "loop": Family(architectures.Looping, (3, 16, 16), scripted=True),
    "bert": _transformers("BertModel", (16,), vocab_size=VOCABULARY, intermediate_size=64, **_SMALL),
    "gpt": _transformers("GPT2LMHeadModel", (16,), vocab_size=VOCABULARY, bos_token_id=0, eos_token_id=0, **_SMALL),
    "whisper": _transformers("WhisperModel", (80, 100), max_source_positions=50, **_TWO_SIDED),
    "detr": _transformers("DetrForObjectDetection", (3, 96, 96), backbone_config=_BACKBONE, **_TWO_SIDED),
}


def model_and_samples(family: Family) -> tuple[nn.Module, torch.Tensor]:
    torch.manual_seed(0)
    model, shape = family.build(), (SAMPLES, *family.shape)
    samples = torch.randint(VOCABULARY, shape) if len(family.shape) == 1 else torch.randn(shape)
    if not isinstance(model, transformers.PreTrainedModel):
        architectures.as_if_trained(model, torch.randn(32, *family.shape))
    return script(model.eval()) if family.scripted else model.eval(), samples


def outcome(job: Any, target: str) -> tuple[str, bool]:
    """A line about one conversion, and whether that is a valid result."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            report = job.quantize(target=target, effort="fast").validate().save(f"{folder}/out").report
    except UnsupportedError as refusal:
        return f"refused: {refusal}", True
    placement, sqnr = report.placement, min(output.sqnr_db for output in report.validation.outputs)
    line = f"{placement.npu_share:.0%} on the NPU in {placement.segments} segment(s), {sqnr:.1f} dB"
    if on_cpu := sorted({node.op for node in placement.nodes if node.place == "cpu"}):
        line += f"; on the CPU: {', '.join(on_cpu)}."
    return " ".join([line, *report.failures]), report.passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FAMILIES))
    valid = True
    for name in parser.parse_args().names or FAMILIES:
        try:
            model, samples = model_and_samples(FAMILIES[name])
            job = convert.Job(model, calib=samples[2:], eval=samples[:2])
            for target in TARGETS:
                line, passed = outcome(job, target)
                valid &= passed
                print(f"{name:<18}{target:<9}{line}", flush=True)
        except Exception:
            valid = False
            print(f"{name:<18}crashed\n{traceback.format_exc(limit=-4)}", flush=True)
    return 0 if valid else 1


if __name__ == "__main__":
    sys.exit(main())
