import subprocess
import sys

import numpy as np
import onnx
import onnx_ir as ir
import pytest

from convert.inputs import load_reference, prepare
from convert.loading.input_shape import parse_input_shape
from targets.base.errors import InputError
from targets.base.graph import OPSET, modules
from targets.base.runtime import Session

X = np.random.default_rng(0).standard_normal((6, 2, 4, 4)).astype(np.float32)


def write(path, body, opset=17, inputs="float[1,2,4,4] x", outputs="float[a,b,c,d] y", constants="", functions=""):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    text = f"{header} g ({inputs}) => ({outputs}) {f'<{constants}>' if constants else ''} {{ {body} }} {functions}"
    onnx.save(onnx.parser.parse_model(text), path / "m.onnx")
    return path / "m.onnx"


SCALES = "float[4] s = {1, 1, 2.5, 2}"
OTHER_OPSETS = [
    (9, "y = Softmax<axis = 1>(x)", ""),
    (9, 'y = Upsample<mode = "linear">(x, s)', SCALES),
    (9, 'y = Upsample<mode = "nearest">(x, s)', SCALES),
    (9, "t = Slice<starts = [1], ends = [3], axes = [2]>(x) y = Clip<min = 0.0, max = 0.5>(t)", ""),
    (9, "y = Pad<pads = [0, 0, 1, 1, 0, 0, 1, 1], value = 2.0>(x)", ""),
    (9, "y, i = TopK<k = 2>(x)", ""),
    (9, "y = BatchNormalization(x, c, c, c, c)", "float[2] c = {1, 2}"),
    (10, 'y = Resize<mode = "linear">(x, s)', SCALES),
    (10, 'y = Resize<mode = "nearest">(x, s)', SCALES),
    (10, 'y = Resize<mode = "nearest">(x, s)', "float[4] s = {1, 1, 0.6, 0.8}"),
    (11, "y = LogSoftmax<axis = 2>(x)", ""),
    (11, "y = Hardmax<axis = 1>(x)", ""),
    (11, "a, b = Split<axis = 1, split = [1, 1]>(x) t = Squeeze<axes = [1]>(b) y = Unsqueeze<axes = [0]>(t)", ""),
    (12, "t = Dropout(x) y = ReduceSum<axes = [1]>(t)", ""),
    (13, "a, b = Split<axis = 2>(x) y = ReduceMean<axes = [2, 3]>(b)", ""),
    (16, 't = Slice(x, z, o, o) g = Transpose<perm = [0, 2, 3, 1]>(x) y = GridSample<mode = "bilinear">(t, g)',
     "int64[1] z = {0}, int64[1] o = {1}"),
    (22, "y = MaxPool<kernel_shape = [2, 2]>(x)", ""),
    (23, "y = RMSNormalization(x, c)", "float[4] c = {1, 2, 3, 4}"),
    (23, "y = Attention<is_causal = 1>(x, x, x)", ""),
    (24, "t = Cast<to = 1>(x) y = Swish(t)", ""),
]  # fmt: skip


@pytest.mark.parametrize(("opset", "body", "constants"), OTHER_OPSETS)
def test_other_opsets_keep_their_results(tmp_path, opset, body, constants):
    path = write(tmp_path, body, opset, constants=constants)
    reference = prepare(path, X).reference
    assert reference.opset_imports[""] == OPSET
    onnx.checker.check_model(ir.to_proto(reference), full_check=True)
    feed = {"x": X[5:]}
    np.testing.assert_allclose(Session(reference).run(feed)["y"], Session(path).run(feed)["y"], atol=1e-5)


def test_an_old_file_lists_its_weights_as_inputs(tmp_path):
    model = onnx.load(write(tmp_path, "y = Mul(x, c)", 9, "float[1,2,4,4] x, float[1] c", constants="float[1] c = {3}"))
    model.ir_version = 3
    np.testing.assert_array_equal(Session(prepare(model, X).reference).run({"x": X[:1]})["y"], 3 * X[:1])


def test_a_conversion_that_changes_the_result_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("convert.loading.opset._keep_old_resizing", lambda model: None)
    with pytest.raises(InputError, match="changed its output 'y'"):
        prepare(write(tmp_path, "y = Resize(x, s)", 10, constants="float[4] s = {1, 1, 0.6, 0.8}"), X)


def test_shape_arithmetic_ends_in_static_shapes_and_selections_do_not(tmp_path):
    body = """s = Shape(x) h = Div(s, d) y = Reshape(x, m) o = ConstantOfShape(h) z = NonZero(x)
              n = Shape(z) w = ConstantOfShape(n)"""
    outputs = "float[a,b] y, float[c,d,e,f] o, float[g,h] w"
    constants = "int64[4] d = {1, 1, 2, 2}, int64[2] m = {0, -1}"
    path = write(tmp_path, body, inputs="float[N,2,H,W] x", outputs=outputs, constants=constants)
    shapes = [list(value.shape) for value in prepare(path, X).reference.graph.outputs]
    assert shapes[:2] == [[1, 32], [1, 2, 2, 2]]
    assert not isinstance(shapes[2][1], int)
    with pytest.raises(InputError, match=r"\?x2x\?x\?.*--input-shape"):
        load_reference(path)
    assert load_reference(path, input_shape="3x2x8x8")[1].graph.outputs[0].shape == [3, 128]


def test_functions_are_inlined_and_names_are_unique(tmp_path):
    function = '<domain: "local", opset_import: ["": 17]> Twice (a) => (b) { t = Relu(a) b = Add(t, t) }'
    branch = "b () => (float[1,2,4,4] r) { t = Neg(u) r = Abs(t) }"
    body = f"v = local.Twice(x) u = local.Twice(v) y = If<then_branch = {branch}, else_branch = {branch}>(c)"
    model = load_reference(write(tmp_path, body, inputs="float[1,2,4,4] x, bool c", functions=function))[1]
    nodes = list(model.graph.all_nodes())
    assert not model.functions and len(nodes) == 9
    assert len({node.name for node in nodes}) == len({node.outputs[0].name for node in nodes}) == 9


def test_a_half_precision_graph_computes_in_float32(tmp_path):
    path = write(
        tmp_path, "t = Cast<to = 10>(c) y = Mul(x, t)", 17, "float16[1,2,4,4] x", "float16[1,2,4,4] y", "float c = {3}"
    )
    inputs = prepare(path, X)
    np.testing.assert_array_equal(Session(inputs.reference).run({"x": X[:1]})["y"], 3 * X[:1])
    assert "float32" in inputs.notes[0]


def test_outputs_cut_the_graph_at_tensors_nodes_and_modules(tmp_path):
    path = write(tmp_path, '["/net/net.0/act/Relu"] t = Relu(x) y = Add(t, z)', inputs="float[1,2,4,4] x, float[1] z")
    for name in ("t", "/net/net.0/act/Relu", "net.0"):
        inputs = prepare(path, {"x": X, "z": np.ones(6)}, outputs=[name])
        assert [modules(node) for node in inputs.reference.graph] == [["net.0.act"]]
        assert list(inputs.calibration[0]) == [value.name for value in inputs.reference.graph.inputs] == ["x"]
    with pytest.raises(InputError, match=r"Did you mean 'net\.0\.act'"):
        load_reference(path, outputs=["net.0.akt"])


def test_external_weights_stay_on_disk(tmp_path):
    model = onnx.load(write(tmp_path, "y = MatMul(x, w)", 13))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((4, 600), np.float32), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    weights = prepare(tmp_path / "m.onnx", X).reference.graph.initializers["w"].const_value
    assert isinstance(weights, ir.ExternalTensor) and weights.numpy().sum() == 2400
    (tmp_path / "w.bin").unlink()
    with pytest.raises(InputError, match=r"w\.bin, which does not exist"):
        load_reference(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu(ghost)", "nothing produces"),
        ("t = Relu(y) y = Relu(t)", "not a valid"),
        ("y = Relu(x, x)", "not a valid"),
        ("t = Flatten(x) y = MatMul(t, t)", "MatMul"),
        ("y = local.Mystery(x)", "Mystery"),
    ],
)
def test_an_invalid_graph_is_explained(tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        prepare(write(tmp_path, body), X)


@pytest.mark.parametrize(
    ("opset", "body", "outputs", "message"),
    [
        (17, "y = SplitToSequence(x)", "seq(float[1,2,4,4]) y", "not a tensor"),
        (6, "y = Relu(x)", "float[a,b,c,d] y", "opset 6"),
    ],
)
def test_a_valid_graph_that_cannot_be_converted(tmp_path, opset, body, outputs, message):
    with pytest.raises(InputError, match=message):
        load_reference(write(tmp_path, body, opset, outputs=outputs))


def test_functions_that_multiply_are_refused_before_they_are_written_out(tmp_path):
    calls = " ".join(f"t{step + 1} = local.F{{inner}}(t{step})" for step in range(9))
    header = '<domain: "local", opset_import: ["": 17, "local": 1]>'
    functions = [f"{header} F{depth} (t0) => (t9) {{ {calls.format(inner=depth + 1)} }}" for depth in range(12)]
    with pytest.raises(InputError, match="the limit"):
        load_reference(write(tmp_path, "y = local.F0(x)", functions=" ".join(functions)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (b"hello", "not a model file"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"\x08\x0a\x3a\x7fcut", "cut short"),
        (b"PK\x03\x04cut", "cut short"),
    ],
)
def test_what_is_no_model(tmp_path, content, message):
    if content is not None:
        (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_reference(tmp_path / "m.onnx")


def test_an_onnx_file_needs_no_pytorch_whatever_its_name(tmp_path):
    path = write(tmp_path, "y = Relu(x)").rename(tmp_path / "model.pt")
    np.save(tmp_path / "x.npy", X)
    code = "import sys, convert.inputs as i; i.prepare(*sys.argv[1:]); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, path, tmp_path / "x.npy"], check=True)


@pytest.mark.parametrize(
    "given",
    ["a=1,3 b:0=2x4", "a:1x3,b:0:2,4", "a = [1, 3]; b:0=(2, 4)", ["a=1X3", "b:0=2,4"], {"a": [1, 3], "b:0": "2x4"}],
)
def test_input_shapes_as_typed(given):
    assert [(entry.name, entry.shape) for entry in parse_input_shape(given)] == [("a", (1, 3)), ("b:0", (2, 4))]


@pytest.mark.parametrize("given", ["1,0", "1,-1,3", "big", "1,3,1.5", "99999,99999", "z=1,2,4,4", "1,2,4,5"])
def test_bad_input_shapes(tmp_path, given):
    with pytest.raises(InputError, match="--input-shape"):
        load_reference(write(tmp_path, "y = Relu(x)"), input_shape=given)
