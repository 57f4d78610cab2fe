"""The benchmark workloads: a pretrained model, its samples and its fp32 outputs, in one folder each.

The data folder holds `imagenet/calib` and `imagenet/eval`, each with images and a `labels.csv` of `file,label`, and
`sst2/calib.tsv` and `sst2/eval.tsv` with lines of `text<TAB>label`.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import onnxruntime as ort
from PIL import Image

TEXT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
WORKLOADS = {
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "mobilenetv3": "mobilenetv3_large_100.ra_in1k",
    "efficientnet_b0": "efficientnet_b0.ra_in1k",
    "deit_tiny": "deit_tiny_patch16_224.fb_in1k",
    "distilbert": TEXT_MODEL,
}
TRANSFORMERS = ("deit_tiny", "distilbert")
TOKENS = 48

Samples = dict[str, np.ndarray]


def parser_with_folders(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="see benchmarks/workload.py")
    parser.add_argument("work", type=Path, help="receives the workloads and the results")
    return parser


def images(folder: Path) -> tuple[Samples, np.ndarray]:
    """Resize to 256, crop the centre 224 and normalise with the ImageNet mean and deviation."""
    from torchvision import transforms as t

    prepare = t.Compose(
        [
            t.Resize(256),
            t.CenterCrop(224),
            t.ToTensor(),
            t.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    with (folder / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    pixels = [prepare(Image.open(folder / row["file"]).convert("RGB")).numpy() for row in rows]
    return {"input": np.stack(pixels)}, np.array([int(row["label"]) for row in rows])


def sentences(path: Path) -> tuple[Samples, np.ndarray]:
    from transformers import AutoTokenizer

    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]
    tokens = AutoTokenizer.from_pretrained(TEXT_MODEL)(
        [text for text, _ in rows], padding="max_length", truncation=True, max_length=TOKENS, return_tensors="np"
    )
    names = ("input_ids", "attention_mask")
    return {name: tokens[name].astype(np.int64) for name in names}, np.array([int(label) for _, label in rows])


def run(session: ort.InferenceSession, samples: Samples) -> np.ndarray:
    """The first output for every sample, fed one at a time."""
    names = [value.name for value in session.get_inputs()]
    # A converter may rename a model's only input.
    columns = list(samples.values()) if len(names) == 1 else [samples[name] for name in names]
    types = [np.int32 if v.type == "tensor(int32)" else c.dtype for v, c in zip(session.get_inputs(), columns)]
    return np.concatenate(
        [
            session.run(None, {n: c[i : i + 1].astype(d) for n, c, d in zip(names, columns, types)})[0].reshape(1, -1)
            for i in range(len(columns[0]))
        ]
    )


def workload(name: str, data: Path, work: Path) -> Path:
    """The folder of a key of `WORKLOADS` or of any timm model, written if it is not there yet."""
    folder = work / name
    if (folder / "reference.npy").exists():
        return folder
    import torch

    source = WORKLOADS.get(name, name)
    if source == TEXT_MODEL:
        from transformers import AutoModelForSequenceClassification

        model = AutoModelForSequenceClassification.from_pretrained(source, attn_implementation="eager")
        calib, _ = sentences(data / "sst2/calib.tsv")
        evaluation, labels = sentences(data / "sst2/eval.tsv")
    else:
        import timm

        model = timm.create_model(source, pretrained=True)
        calib, _ = images(data / "imagenet/calib")
        evaluation, labels = images(data / "imagenet/eval")

    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model.eval(),
        tuple(torch.from_numpy(column[:1]) for column in calib.values()),
        folder / "model.onnx",
        input_names=list(calib),
        output_names=["logits"],
        opset_version=20,
        external_data=False,
        verbose=False,
    )
    np.savez(folder / "calib.npz", **calib)
    np.savez(folder / "eval.npz", **evaluation)
    np.save(folder / "labels.npy", labels)
    reference = run(ort.InferenceSession(folder / "model.onnx"), evaluation)
    np.save(folder / "reference.npy", reference)
    return folder
