import random
from collections import namedtuple

import numpy as np
import onnx_ir as ir
import pytest
import torch
from torch import nn
from torch.jit._script import script

from convert.inputs import load_reference, prepare
from convert.loading.pytorch import exporters
from convert.loading.pytorch.model import TorchModel
from targets.base.errors import InputError
from targets.base.graph import modules
from targets.base.runtime import Session

X = np.random.default_rng(0).standard_normal((6, 3, 8, 8)).astype(np.float32)


def small():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Sequential(nn.ReLU(), nn.Dropout()))


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.fixture(params=[exporters.trace, exporters.capture])
def either_exporter(request, monkeypatch):
    monkeypatch.setattr(TorchModel, "_exporters", lambda self: [request.param])


def test_the_callers_module_and_process_are_left_alone(capfd):
    net = small().half()
    before = {key: value.clone() for key, value in net.state_dict().items()}
    states = torch.get_rng_state(), random.getstate(), torch.get_num_threads()
    inputs = prepare(net, X)
    assert net.training and all(parameter.requires_grad for parameter in net.parameters())
    assert all(
        torch.equal(value, before[key]) and value.dtype == before[key].dtype for key, value in net.state_dict().items()
    )
    assert torch.equal(states[0], torch.get_rng_state()) and states[1:] == (random.getstate(), torch.get_num_threads())
    assert capfd.readouterr() == ("", "")
    expected = net.float().eval()(torch.from_numpy(X[5:])).detach()
    np.testing.assert_allclose(Session(inputs.reference).run({"input": X[5:]})["output"], expected, atol=1e-5)
    assert inputs.export_sqnr_db > 100 and "training mode" in inputs.notes[0]


def test_the_graph_is_repeatable_and_keeps_module_paths_only(either_exporter):
    first, second = (prepare(small(), X).reference for _ in range(2))
    data = ir.to_proto(first).SerializeToString()
    assert data == ir.to_proto(second).SerializeToString() and b".py" not in data
    assert [modules(node) for node in first.graph if node.op_type == "Relu"] == [["2.0"]]


def test_several_inputs_and_named_outputs(either_exporter):
    class Net(nn.Module):
        def forward(self, x, unused=None, *, ids, keep, scale=2):
            pair = namedtuple("Pair", "low high")(x - 1, x + 1)
            return {"seg": x * scale, "aux": torch.where(keep, ids, 0), "nothing": None, "pair": pair, "x": x}

    data = {"keep": X[:, 0, 0] > 0, "ids": np.arange(48).reshape(6, 8), "x": X}
    inputs = prepare(Net(), data)
    feed = inputs.validation[0]
    results = Session(inputs.reference).run(feed)
    assert list(results) == ["seg", "aux", "pair_low", "pair_high", "x_out"]
    np.testing.assert_array_equal(results["seg"], 2 * feed["x"])
    np.testing.assert_array_equal(results["aux"], feed["ids"] * feed["keep"])
    assert [value.name for value in prepare(Net(), data, outputs=["aux"]).reference.graph.outputs] == ["aux"]


class Fuses(nn.Module):
    def forward(self, batch: dict[str, torch.Tensor], maps: list[torch.Tensor]):
        near, far = maps
        return batch["image"] - 2 * batch["depth"] + 3 * near - far


PARTS = {"batch.image": X, "batch.depth": X[:, :1] ** 2, "maps.1": X[::-1], "maps.0": abs(X)}
PART_SHAPES = {name: (1, *part.shape[1:]) for name, part in PARTS.items()}


def assert_fuses(model, data):
    inputs = prepare(model, data, input_shape=PART_SHAPES)
    feed = inputs.validation[0]
    index = next(index for index, image in enumerate(X) if np.array_equal(image, feed["batch.image"][0]))
    expected = X - 2 * X[:, :1] ** 2 + 3 * abs(X) - X[::-1]
    np.testing.assert_allclose(Session(inputs.reference).run(feed)["output"][0], expected[index], atol=1e-5)


def test_arguments_that_are_dicts_and_lists(either_exporter):
    assert_fuses(Fuses(), PARTS)


def test_a_scripted_module_takes_dicts_and_lists():
    assert_fuses(script(Fuses()), PARTS)


def test_parts_may_come_by_key_nested_or_in_order():
    rows = list(zip(*PARTS.values()))
    assert_fuses(Fuses(), {name.partition(".")[2]: part for name, part in PARTS.items()})
    assert_fuses(Fuses(), [{"batch": {"depth": b, "image": a}, "maps": [d, c], "label": 0} for a, b, c, d in rows])
    assert_fuses(Fuses(), rows)


def test_a_key_that_two_dicts_share_fills_neither():
    class Stereo(nn.Module):
        def forward(self, left, right):
            return left["image"] - right["image"]

    with pytest.raises(InputError, match=r"takes 'left\.image', 'right\.image'"):
        prepare(Stereo(), {"image": X}, input_shape="left.image=1,3,8,8 right.image=1,3,8,8")


@pytest.mark.parametrize(
    ("function", "data", "shapes"),
    [
        (lambda x: x["image"] + x["depth"], {"image": X, "depth": X}, "x.image=SHAPE x.depth=SHAPE"),
        (lambda x: x["image"], X, "x.image=SHAPE"),
        (lambda x: x[0] + x[1], [(image, image, image) for image in X], "x.0=SHAPE x.1=SHAPE x.2=SHAPE"),
    ],
)
def test_a_dict_or_list_that_is_not_spelt_out_names_the_argument_and_the_fix(function, data, shapes):
    with pytest.raises(InputError, match=f"If 'x' is a dict or a list.*--input-shape '{shapes}'"):
        prepare(Calls(function), data)


@pytest.mark.parametrize(
    "data", [X[:, :1], X[:, None, :1], list(X[:, None, :1]), list(X[:, :1].reshape(2, 3, 1, 8, 8))]
)
def test_the_batch_axis_is_found_by_running_the_model(data):
    assert prepare(nn.Conv2d(1, 2, 3), data).input_shape == {"input": [1, 1, 8, 8]}


def test_layers_that_also_run_without_a_batch_axis_get_exactly_one():
    assert prepare(nn.Conv1d(1, 2, 3), X[:, :1, 0]).input_shape == {"input": [1, 1, 8]}
    loader = torch.utils.data.DataLoader(X[:, 0], batch_size=2)
    assert prepare(nn.Linear(8, 2), loader).input_shape == {"input": [1, 8, 8]}


def test_a_recurrent_state_has_no_batch_axis_in_front():
    data = {"input": X[:, :, :1], "hx": np.zeros((6, 2, 1, 4))}
    assert prepare(nn.GRU(8, 4, 2), data).input_shape == {"input": [3, 1, 8], "hx": [2, 1, 4]}


def branch(x):
    if x.sum() > 0:
        return x
    return -x


def test_a_branch_on_the_data_names_the_module_and_the_line():
    with pytest.raises(InputError, match=r"module '1' \(Calls\), .*test_export\.py, line \d+: `if x.sum\(\) > 0:`"):
        prepare(nn.Sequential(nn.ReLU(), Calls(branch)), X)


def test_branches_on_shapes_and_assertions_are_no_obstacle(monkeypatch):
    def checked(x):
        assert torch.isfinite(x).all()
        return x + 1 if x.shape[-1] > 4 and torch.ones_like(x).sum() > 0 else x

    monkeypatch.setattr(TorchModel, "_exporters", lambda self: [exporters.trace])
    assert prepare(Calls(checked), X).export_sqnr_db > 100


def test_a_scripted_branch_becomes_an_if():
    class Net(nn.Module):
        def forward(self, x):
            return branch(x)

    session = Session(prepare(script(Net()), X).reference)
    assert all(session.run({"x": sign * abs(X[:1])})["output"].min() >= 0 for sign in (1, -1))


def test_an_operation_that_onnx_lacks_names_the_module_and_the_line(capfd):
    class Spectrum(nn.Module):
        def forward(self, x):
            return torch.linalg.eigvalsh(x)

    with pytest.raises(InputError, match=r"module '0' \(Spectrum\).*line \d+.*eigvalsh"):
        prepare(nn.Sequential(Spectrum()), X)
    assert capfd.readouterr() == ("", "")


def test_an_export_that_differs_from_pytorch_is_refused():
    with pytest.raises(InputError, match="differs from PyTorch"):
        prepare(Calls(lambda x: x + torch.randn_like(x)), X)


def test_a_complex_output_is_named():
    with pytest.raises(InputError, match="'output' of Calls is complex"):
        prepare(Calls(torch.fft.rfft), X)


def test_an_argument_that_the_samples_lack_is_named():
    with pytest.raises(InputError, match=r"takes 2: input1, input2.*needs a default value"):
        prepare(nn.Bilinear(8, 8, 2), X)


def test_a_wrong_shape_names_the_module():
    with pytest.raises(InputError, match=r"1x2x8x8.*module '0' \(Conv2d\)"):
        prepare(small(), X[:, :2])
    with pytest.raises(InputError, match="--input-shape"):
        load_reference(small())


def test_fused_attention_and_weight_normalization_export():
    net = nn.Sequential(nn.utils.weight_norm(nn.Linear(8, 8)), nn.TransformerEncoderLayer(8, 2, 16, batch_first=True))
    assert prepare(net, X[:, 0]).export_sqnr_db > 100


@pytest.mark.parametrize("backend", ["x86", "qnnpack"])
def test_quantization_aware_training_keeps_its_scales(backend):
    from torch.ao import quantization

    net = quantization.QuantWrapper(nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU()))
    net.qconfig = quantization.get_default_qat_qconfig(backend)
    net = quantization.prepare_qat(net)
    net(torch.from_numpy(X))
    scale = net.quant.activation_post_process.scale.item()
    graph = prepare(net, 2 * X).reference.graph
    scales = [node.inputs[1].const_value.numpy() for node in graph if node.op_type == "QuantizeLinear"]
    assert len(scales) == 3 and scales[0] == scale == net.quant.activation_post_process.scale.item()


def test_a_model_that_pytorch_made_integer_asks_for_the_float_one():
    from torch.ao.quantization import quantize_dynamic

    with pytest.raises(InputError, match="Give the float model"):
        prepare(quantize_dynamic(nn.Sequential(nn.Linear(8, 2))), X[:, 0, 0])
