import importlib.metadata
import json
import shlex
import subprocess
import sys

import numpy as np
import onnx
import pytest

import convert
from convert.cli.demo import CALIBRATION, VALIDATION, write_views
from convert.support.pages import pages
from quantize import api as quantizer
from targets.base.runtime import Session
from tests.convert.tiny import cnn, samples, snapshot, with_acos, write_inputs
from tests.support import ROOT, graph

MAIN = "--model net.onnx --calib calib.npy --effort fast"


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_the_main_job_writes_everything_and_says_so(here, cli):
    done = cli(f"{MAIN} --target bpu-x3")
    out = here / "out/net-bpu-x3"
    report = json.loads((out / "report.json").read_text())
    assert done.code == 0
    assert sorted(report["files"]) == sorted(name for name, data in snapshot(out).items() if data is not None)
    assert {"deploy/config.yaml", "deploy/io.json", "model.fp32.onnx", "report.html"} <= set(report["files"])
    onnx.checker.check_model(out / "model.quant.onnx", full_check=True)
    for words in ("100% of the multiplies", "simulated", "table only", "cd out/net-bpu-x3/deploy && hb_mapper"):
        assert words in done.out


def test_the_reported_error_is_that_of_the_written_file(here, cli):
    np.save("eval.npy", samples(6, seed=2))
    report = json.loads(cli(f"{MAIN} --target qnn-htp --eval eval.npy --out o --json").out)
    sessions = Session(here / "net.onnx"), Session(here / "o/model.quant.onnx")
    exact, actual = (np.array([each.run({"x": x[None]})["y"] for x in np.load("eval.npy")]) for each in sessions)
    sqnr_db = 10 * np.log10((exact**2).sum() / ((exact - actual) ** 2).sum())
    assert report["validation"]["outputs"][0]["sqnr_db"] == pytest.approx(sqnr_db, abs=0.01)
    assert report["model"]["quantized_bytes"] == (here / "o/model.quant.onnx").stat().st_size


def test_the_recipe_repeats_the_run_from_another_folder(here, cli, monkeypatch):
    cli(f"{MAIN} --target qnn-htp --precision int16 --ranges minmax --seed 3 --out first")
    (here / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert cli("--recipe ../first/recipe.yaml --out ../second").code == 0
    first, second = snapshot(here / "first"), snapshot(here / "second")
    # These name the samples by their paths from the current folder.
    assert {name for name in first | second if first[name] != second[name]} <= {
        "deploy/io.json",
        "report.html",
        "report.json",
    }


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_that_are_not_utf8_are_kept(here, cli):
    (here / "calib.npy").rename(here / "caf\udce9.npy")
    (here / "net.onnx").rename(here / "n\udce9t.onnx")
    done = cli("--model n\udce9t.onnx --calib caf\udce9.npy --target bpu-x3 --effort fast --out o --json")
    assert json.loads(done.out)["recipe"]["calib"] == "../caf\udce9.npy"
    assert convert.load("o").passed


def test_a_failed_gate_still_writes_and_exits_1(here, cli):
    done = cli(f"{MAIN} --target bpu-x3 --min-sqnr 90 --out o")
    assert (done.code, "--min-sqnr 90 failed" in done.out) == (1, True)
    assert (here / "o/model.quant.onnx").exists()


def test_strict_fails_on_a_fallback(here, cli):
    write_inputs(here, cnn(tail="g = Gemm<transB=1>(f, w3)\n y = Softmax(g)"))
    assert cli(f"{MAIN} --target bpu-x3").code == 0
    for done in (cli(f"{MAIN} --target bpu-x3 --strict"), cli("check --model net.onnx --target bpu-x3 --strict")):
        assert done.code == 1 and "--strict failed: 1 node off the NPU, first y_node" in done.out


def test_one_impossible_pair_does_not_stop_the_others(here, cli):
    write_inputs(here, with_acos())
    done = cli(f"{MAIN} --target bpu-x3,axera-m57 --precision int8,uint16 --out o --json")
    refusals = {(pair["target"], pair["precision"]): pair["refusal"] for pair in json.loads(done.out)["pairs"]}
    assert done.code == 0
    assert refusals["bpu-x3", "int8"] is None
    assert "no precision 'uint16'" in refusals["bpu-x3", "uint16"]
    assert "y_node" in refusals["axera-m57", "int8"]
    assert [path.name for path in (here / "o").iterdir() if path.is_dir()] == ["bpu-x3-int8"]

    cli(f"{MAIN} --target bpu-x3 --out o")
    assert not {"bpu-x3-int8", "comparison.json"} & set(snapshot(here / "o"))


@pytest.mark.parametrize(("error", "code", "words"), [(KeyError("w"), 2, "quantizing"), (KeyboardInterrupt(), 130, "")])
def test_a_crash_is_one_message_and_keeps_the_earlier_results(here, cli, monkeypatch, error, code, words):
    cli(f"{MAIN} --target bpu-x3 --out o")
    before = snapshot(here)

    def crash(*_):
        raise error

    monkeypatch.setattr(quantizer, "quantize", crash)
    done = cli(f"{MAIN} --target bpu-x3,qnn-htp --out o")
    assert (done.code, done.out, snapshot(here)) == (code, "", before)
    assert words in done.err and "Traceback" not in done.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{MAIN} --traget bpu-x3", "Did you mean --target?"),
        (f"{MAIN} --target bpu-x3 qnn-htp", "commas"),
        (f"{MAIN} --target bpu-x3 --output o", "Did you mean --out?"),
        (f"{MAIN} --target bpu-x3 --strict true", "--strict takes no value"),
        ("--model net.onnx --calib a.jpg b.jpg", "give the folder"),
        ("check net.onnx --target bpu-x3", "--model net.onnx"),
        (f"run {MAIN}", "Converting needs none"),
        (f"{MAIN} --target SM8650", "--target qnn-htp-v75 --soc SM8650"),
        (f"{MAIN} --target bpu-x3 --task labels", "--task classes"),
        (f"{MAIN} --target bpu-x3 --labels labels.json", "give an .npy"),
        ("--model net.py:Net --calib calib.npy --target bpu-x3", "--arch file.py:Class"),
        (f"{MAIN} --target bpu-x3 --out net.onnx", "is a file"),
        (f"{MAIN} --target bpu-x3 --input-type rgb", "--preprocess"),
        ("--model net.onnx --target bpu-x3", "--calib"),
        ("--target bpu-x3", "--model"),
        ("chek", "Did you mean 'check'?"),
        ("in.png out.jpg", "ImageMagick"),
        ("targets --op Cnv", "Did you mean 'Conv'?"),
        ("compare nowhere dumps", "Give a folder that `convert` wrote"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(here, cli, line, message):
    before = snapshot(here)
    done = cli(f"{line} --json")
    assert (done.code, snapshot(here)) == (2, before)
    assert message in done.err and message in json.loads(done.out)["error"]
    assert "No check foresaw" not in done.err


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_samples_whose_squares_leave_float32_convert(here, cli, size):
    np.save("calib.npy", size * samples())
    report = json.loads(cli(f"{MAIN} --target bpu-x3 --json").out)
    assert sum(layer["share"] for layer in report["diagnosis"]["layers"]) == pytest.approx(1, abs=1e-3)


def test_check_takes_the_shapes_from_samples(here, cli):
    write_inputs(here, graph("(float[N,3,H,W] x) => (float[N,3,H,W] y) { y = Tanh(x) }"))
    assert [cli(f"check --model net.onnx --target qnn-htp {more}").code for more in ("", "--calib calib.npy")] == [2, 0]


def test_check_gives_each_nodes_place_and_reason(here, cli):
    write_inputs(here, with_acos())
    refused = cli("check --model net.onnx --target axera-m57")
    assert refused.code == 1 and "y_node" in refused.out.partition("REFUSED")[2]
    several = cli("check --model net.onnx --target axera-m57,bpu-x3 --nodes")
    assert several.code == 0
    assert next(line for line in several.out.splitlines() if line.startswith("y_node")).split()[1::2] == ["CPU", "NPU"]


def test_check_names_the_rewrite_that_makes_a_node_fit(here, cli):
    write_inputs(here, cnn(kernel=9))
    nodes = json.loads(cli("check --model net.onnx --target bpu-x3 --json").out)["targets"][0]["placement"]["nodes"]
    assert any("large_kernel_in_parts" in node["rewrites"] for node in nodes if "c_node" in node["sources"])


def test_a_users_target_file_changes_the_verdict(here, cli):
    (here / "mine.yaml").write_text("version: 1\nextends: axera-m57\nops:\n  Acos: {types: [uint8]}\n")
    write_inputs(here, with_acos())
    assert json.loads(cli("targets mine.yaml --op acos --json").out)[0]["runs on"] == "NPU"
    assert cli("check --model net.onnx --target mine.yaml").code == 0


def test_names_from_the_model_cannot_steer_the_terminal(here, cli):
    model = cnn()
    model.graph.node(0).name = "\x1b[2Jconv"
    write_inputs(here, model)
    out = cli("check --model net.onnx --target qnn-htp").out
    assert "\\x1b[2Jconv" in out and "\x1b" not in out


@pytest.mark.parametrize(
    ("line", "absent"),
    [
        ("--help", {"numpy", "pydantic"}),
        ("targets", {"numpy"}),
        ("check --model net.onnx --target bpu-x3", {"torch", "matplotlib", "scipy"}),
        (f"{MAIN} --target qnn-htp", {"torch"}),
    ],
)
def test_a_command_imports_only_what_it_needs(here, line, absent):
    done = python("-X", "importtime", "-m", "convert", *shlex.split(line))
    assert done.returncode == 0, done.stderr[-500:]
    assert not absent & {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}


@pytest.mark.parametrize("name", ["quantize", "targets"])
def test_a_script_that_hides_a_package_is_named_and_not_run(here, name):
    (here / f"{name}.py").write_text("raise SystemExit('the script ran')")
    for done in (python("-m", "convert", "targets"), python("-c", "import convert; convert.run")):
        assert f"{name}.py hides npu-convert's own" in done.stderr and "the script ran" not in done.stderr


def test_the_support_pages_are_current():
    written = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "docs/support").iterdir()}
    assert written == pages(), "run: python -m convert.support.pages docs/support"


def test_the_demos_photographs_are_all_in_the_wheel(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    shipped = {file.name for file in importlib.metadata.files("scikit-image")}
    assert {*CALIBRATION, *VALIDATION} <= shipped and not set(CALIBRATION) & set(VALIDATION)
    assert len(list(write_views("eval", VALIDATION).iterdir())) == 9 * len(VALIDATION)


@pytest.mark.slow
def test_the_demo_converts_a_pretrained_resnet(here, cli):
    report = json.loads(cli("demo --effort fast --json").out)
    assert not report["failures"] and report["placement"]["npu_share"] == 1
    assert report["validation"]["outputs"][0]["sqnr_db"] > 20
