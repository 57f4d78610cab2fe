import numpy as np
import pytest
import timm
from torch import nn

from convert.inputs import prepare
from targets.base.errors import InputError
from tests.support import graph

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 40, 50, 3), np.uint8)
SMALL = PIXELS[:, :32, :32].transpose(0, 3, 1, 2)


@pytest.fixture(scope="module")
def net():
    return timm.create_model("test_resnet")


@pytest.mark.parametrize("preprocess", [None, "unit", "resize=48x40"])
def test_the_reported_settings_repeat_the_run(net, preprocess):
    first = prepare(net, PIXELS, preprocess=preprocess)
    again = prepare(net, PIXELS, preprocess=first.preprocessing, input_shape=first.input_shape)
    np.testing.assert_array_equal(again.validation[0]["x"], first.validation[0]["x"])
    assert again.pixels == first.pixels


def test_float_arrays_are_described_only_by_steps_that_could_have_made_them(net):
    assert prepare(net, SMALL / 127.5 - 1).pixels
    unscaled = prepare(net, SMALL.astype(np.float32))
    assert not unscaled.pixels and "span 0 to 255" in unscaled.warnings[-1]
    with pytest.raises(InputError, match="save the pixels as uint8"):
        prepare(net, SMALL.astype(np.float32), preprocess="imagenet")


@pytest.mark.parametrize("exported", [False, True])
def test_a_token_outside_the_vocabulary_names_its_sample(exported):
    lookup = graph("(int64[1,3] x) => (float[1,3,2] y) { y = Gather(table, x) }", table=np.ones((50, 2)))
    tokens = np.arange(45).reshape(15, 3)
    tokens[13, 1] = 50
    with pytest.raises(InputError, match=r"calib\[13\]"):
        prepare(lookup if exported else nn.Embedding(50, 2), tokens)


@pytest.mark.parametrize("calib", [None, "absent", "."])
def test_missing_samples_are_noticed_before_the_model_is_opened(tmp_path, monkeypatch, calib):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="samples"):
        prepare("absent.onnx", calib)
