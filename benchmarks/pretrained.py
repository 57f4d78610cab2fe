"""Convert seven pretrained Hugging Face models for qnn-htp, with one command each.

    python -m benchmarks.pretrained DATA OUT [NAME ...] [--samples 32] [--effort normal]

DATA holds photographs in `imagenet/calib` and `imagenet/eval`, and sentences in `sst2/calib.tsv` and `sst2/eval.tsv`.
Speech is made from the sentences, which needs espeak-ng. Scores are simulated, and against the float model.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from calibrate.samples.texts import text_source
from convert.result import Result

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


def measured(command: list[str]) -> tuple[int, float, float]:
    """A command's exit code, CPU seconds and peak memory in GB."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def run(name: str, options: argparse.Namespace) -> bool:
    model, kind, shape = MODELS[name]
    calib, evaluation = (
        samples_of(kind, part, options.data, options.out, options.samples) for part in ("calib", "eval")
    )
    command = [sys.executable, "-m", "convert", "--model", f"hf:{model}", "--target", "qnn-htp"]
    command += ["--calib", str(calib), "--eval", str(evaluation), "--max-samples", str(options.samples)]
    command += [
        "--effort",
        options.effort,
        "--out",
        str(options.out / name),
        *(["--input-shape", shape] if shape else []),
    ]
    code, seconds, memory = measured(command)
    print(f"{name}: exit {code}, {seconds:.0f} CPU s, {memory:.1f} GB", flush=True)
    if code in (0, 1) and (options.out / name).exists():
        report = Result.load(options.out / name).report
        print(
            f"  {report.placement.segments} segment(s), {report.mixed_precision.wide_multiplies:.0%} of multiplies wide"
        )
        for output in report.validation.outputs:
            print(f"  {output.name}: {output.sqnr_db:.1f} dB;", "; ".join(map(str, output.scores)), flush=True)
    return code == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MODELS))
    parser.add_argument("--samples", type=int, default=32, help="for calibration, and as many again for validation")
    parser.add_argument("--effort", default="normal")
    options = parser.parse_args()
    failed = [name for name in options.names or MODELS if not run(name, options)]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
