import dataclasses
import json
import subprocess
import sys

import pytest

from calibrate.metrics.basic import sqnr_db
from targets.base.encoding import Encoding
from targets.base.errors import ToolchainError, UnsupportedError
from targets.base.runtime import Session
from targets.onert import handover as writer
from targets.onert import toolchain as onert
from targets.registry import load_target
from targets.vendor import toolchain
from tests.random_graphs import Sketch
from tests.support import feeds_for, handover_for

circle = pytest.importorskip("circle_schema", reason="circle-schema is not installed").circle
pytest.importorskip("onert", reason="onert is not installed")


def two_inputs_two_outputs():
    s = Sketch()
    maps = s.op("Conv", s.input((1, 3, 7, 6)), s.normal(4, 3, 3, 3), s.normal(4))
    s.op("Sigmoid", maps)
    s.op("MatMul", s.op("Reshape", maps, [1, 4, 20]), s.input((1, 20, 2)))
    return s.model()


@pytest.fixture(scope="module")
def handover():
    return handover_for(two_inputs_two_outputs(), "onert-cpu", "uint8")


def circle_graph(folder):
    model = circle.Model.ModelT.InitFromPackedBuf((folder / "model.circle").read_bytes())
    return model, model.subgraphs[0]


def test_the_package_runs_with_the_names_and_shapes_of_the_onnx_model(handover, tmp_path):
    folder = tmp_path / "mes modèles"
    written = writer.write(handover, folder)
    assert written.channels_last == ("x0",)
    assert json.loads((folder / "metadata" / "MANIFEST").read_text())["models"] == ["model.circle"]
    _, graph = circle_graph(folder)
    inputs = {graph.tensors[index].name: list(graph.tensors[index].shape) for index in graph.inputs}
    assert inputs == {b"x0": [1, 7, 6, 3], b"x1": [1, 20, 2]}

    build, feeds = onert.build(handover, folder, tmp_path / "brouillon à part"), feeds_for(handover.tuned, 11, seed=1)
    assert build.toolchain.startswith("onert ") and build.departures == ()
    for feed, real in zip(feeds, onert.run(handover, build, feeds), strict=True):
        simulated = Session(handover.quantized).run(feed)
        assert {name: x.shape for name, x in real.items()} == {name: x.shape for name, x in simulated.items()}
        assert all(sqnr_db(simulated[name], real[name]) > 35 for name in real)


def test_the_file_is_the_same_every_time_and_its_buffers_are_aligned(handover, tmp_path):
    for name in "ab":
        writer.write(handover, tmp_path / name)
    file = (tmp_path / "a" / "model.circle").read_bytes()
    assert file == (tmp_path / "b" / "model.circle").read_bytes()
    model = circle.Model.Model.GetRootAs(file)
    tables = [model.Buffers(index)._tab for index in range(1, model.BuffersLength())]
    assert {table.Vector(table.Offset(4)) % 16 for table in tables} == {0}


def test_a_file_that_departs_from_the_plan_is_caught(handover, tmp_path):
    def departures(written_from):
        writer.write(written_from, tmp_path)
        return onert.build(handover, tmp_path, tmp_path / "scratch").departures

    def with_doubled_scale(name):
        old = handover.plan.tensors[name]
        tensors = handover.plan.tensors | {name: Encoding.of(old.type, 2 * old.scale, old.zero_point, old.axis)}
        return dataclasses.replace(handover, plan=dataclasses.replace(handover.plan, tensors=tensors))

    assert "is not a uint8 layer" in departures(handover_for(two_inputs_two_outputs(), "onert-cpu", "fp32"))[0]
    assert "another scale" in departures(with_doubled_scale("x0"))[0]
    assert "bias" in departures(with_doubled_scale(handover.tuned.graph[0].inputs[2].name))[0]


@pytest.mark.parametrize(
    ("damaged", "message"),
    [("metadata/MANIFEST", r"(?s)onert failed.*Error during"), ("model.circle", "onert crashed")],
)
def test_a_refusal_or_a_crash_of_onert_becomes_a_message(damaged, message, handover, tmp_path):
    writer.write(handover, tmp_path)
    (tmp_path / damaged).write_bytes(b"no model")
    with pytest.raises(ToolchainError, match=message):
        onert.build(handover, tmp_path, tmp_path / "scratch")


@pytest.mark.parametrize(("package", "check"), [("circle_schema", writer.require), ("onert", onert.require)])
def test_a_missing_package_is_found_early_with_its_install_command(package, check, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ToolchainError, match=r"pip install 'npu-convert\[onert\]'"):
        check(load_target("onert-cpu"))


def test_weights_beyond_the_format_are_refused(handover, tmp_path, monkeypatch):
    monkeypatch.setattr("targets.onert.circle.flatbuffer.MOST_CONSTANT_BYTES", 100)
    with pytest.raises(UnsupportedError, match="at most 2 GB"):
        writer.write(handover, tmp_path)


def test_the_backend_map_names_what_acl_lacks(tmp_path):
    handover = handover_for(two_inputs_two_outputs(), "onert-acl-cl", "uint8")
    written = writer.write(handover, tmp_path)
    script = '. ./backends.env && echo "$BACKENDS" "$OP_BACKEND_MAP"'
    backends, entries = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True).split()
    model, graph = circle_graph(tmp_path)
    codes = circle.BuiltinOperator.BuiltinOperator
    kinds = [model.operatorCodes[operator.opcodeIndex].builtinCode for operator in graph.operators]
    lacking = [index for index, kind in enumerate(kinds) if kind in (codes.QUANTIZE, codes.BATCH_MATMUL)]
    assert backends == "acl_cl;cpu"
    assert {f"{index}=cpu" for index in lacking} <= set(entries.split(";"))
    assert f"{kinds.index(codes.CONV_2D)}=cpu" not in entries.split(";")
    assert any(note.startswith("Not run on acl_cl") for note in written.notes)
    assert toolchain(handover.target) is None
