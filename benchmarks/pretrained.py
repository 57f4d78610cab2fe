"""Convert seven pretrained Hugging Face models for qnn-htp, with one command each.

    python -m benchmarks.pretrained DATA OUT [NAME ...] [--samples 32] [--effort normal]

DATA holds photographs in `imagenet/calib` and `imagenet/eval`, and sentences in `sst2/calib.tsv` and `sst2/eval.tsv`.
Speech is made from the sentences, which needs espeak-ng, and compiling needs the `qnn` extra.
Scores are simulated, and against the float model.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from benchmarks.process import CONVERT, measure
from calibrate.runner import run_samples
from calibrate.samples.texts import text_source
from convert.inputs import prepare
from convert.output import QUANTIZED_FILE, REFERENCE_FILE
from convert.result import Result
from targets.base.runtime import Session
from targets.qnn import departures, worker

SOC = 43
# The model, its kind of samples, and its input shape where the model leaves that open.
MODELS = {
    "vit": ("google/vit-base-patch16-224", "pictures", None),
    "dinov2": ("facebook/dinov2-small", "pictures", None),
    "detr": ("facebook/detr-resnet-50", "pictures", "1,3,480,480"),
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", "text", "1,48"),
    "distilbert": ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "text", "1,48"),
    "distilgpt2": ("distilbert/distilgpt2", "text", "1,32"),
    "whisper": ("openai/whisper-tiny", "speech", None),
}
CLASSIFIERS = ("vit", "distilbert")


def samples_of(kind: str, part: str, data: Path, out: Path, count: int) -> Path:
    sentences = data / "sst2" / f"{part}.tsv"
    if kind != "speech":
        return data / "imagenet" / part if kind == "pictures" else sentences
    folder = out / f"speech-{part}-{count}"
    folder.mkdir(parents=True, exist_ok=True)
    source = text_source(sentences)
    for index in range(count):
        subprocess.run(["espeak-ng", "-w", folder / f"{index}.wav"], input=source.read(index), text=True, check=True)
    return folder


def run(name: str, options: argparse.Namespace) -> None:
    (model, kind, shape), out = MODELS[name], options.out / name
    calib, evaluation = (
        samples_of(kind, part, options.data, options.out, options.samples) for part in ("calib", "eval")
    )
    command = [*CONVERT, "--model", f"hf:{model}", "--target", "qnn-htp", "--effort", options.effort, "--out", out]
    command += ["--calib", calib, "--eval", evaluation, "--max-samples", str(options.samples)]
    print(f"{name}: {measure([*command, *(['--input-shape', shape] if shape else [])])}")
    report = Result.load(out).report
    print(f"  {report.placement.segments} segment(s), {report.mixed_precision.wide_multiplies:.0%} of multiplies wide")
    for output in report.validation.outputs:
        print(f"  {output.name}: {output.sqnr_db:.1f} dB;", "; ".join(map(str, output.scores)))
    if name in CLASSIFIERS:
        print(f"  {agreement_on_all(out, calib, evaluation, report.samples.preprocessing)}")
    print(f"  {compiled(out)}", flush=True)


def agreement_on_all(out: Path, calib: Path, evaluation: Path, preprocessing: dict[str, Any]) -> str:
    """One changed answer in 32 is already 3%, so a classifier is also scored on the whole evaluation set."""
    samples = prepare(out / REFERENCE_FILE, calib, evaluation, preprocess=preprocessing).validation
    sessions = Session(out / REFERENCE_FILE, optimized=True), Session(out / QUANTIZED_FILE)
    fp32, ours = ([each["logits"].argmax() for each in run_samples(session, samples)] for session in sessions)
    return f"top-1 agreement {np.mean(np.equal(fp32, ours)):.1%} on {len(samples)} samples"


def compiled(out: Path) -> str:
    """What the HTP compiler makes of the hand-over. Emulating these models would take hours."""
    with tempfile.TemporaryDirectory() as name:
        model, folder = (out / "deploy/model.onnx").resolve(), Path(name)
        measure([sys.executable, "-P", worker.__file__, "--soc", str(SOC), "--compile", model], folder)
        left = Counter(node.op_type for node in ir.load(folder / worker.CONTEXT_MODEL).graph)
        dumps = departures.read_dumps(folder / worker.GRAPH_DUMPS)
    floats = Counter(
        node["type"] for dump in dumps for node in dump["nodes"].values() if departures.is_float(dump, node)
    )
    return f"compiled to {left.pop('EPContext', 0)} graph(s); in float: {dict(floats)}; on the CPU: {dict(left)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MODELS))
    parser.add_argument("--samples", type=int, default=32, help="for calibration, and as many again for validation")
    parser.add_argument("--effort", default="normal")
    options = parser.parse_args()
    for name in options.names or MODELS:
        run(name, options)


if __name__ == "__main__":
    main()
