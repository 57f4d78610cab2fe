import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from calibrate.samples.labels import Classes
from targets.base.errors import InputError
from tests.calibrate.samples.helpers import collect, numbers, rows

X, Y = torch.from_numpy(rows(12)), torch.arange(12)


def reusing_one_buffer():
    buffer = np.empty((1, 4), np.float32)
    for index in range(12):
        buffer[:] = index
        yield buffer, index


LABELLED = {
    "dataset": lambda: TensorDataset(X, Y),
    "shuffling loader": lambda: DataLoader(TensorDataset(X, Y), batch_size=5, shuffle=True),
    "batches": lambda: iter(DataLoader(TensorDataset(X, Y), batch_size=5)),
    "columns": lambda: (X, Y),
    "named columns": lambda: {"x": X.bfloat16(), "labels": Y},
    "dicts": lambda: [{"x": x, "label": y} for x, y in zip(X, Y)],
    "generator": reusing_one_buffer,
}


@pytest.mark.parametrize("form", LABELLED)
def test_python_objects_give_their_samples_and_labels(form):
    data, state = LABELLED[form](), torch.get_rng_state()
    validation = collect(rows(2) + 0.5, data).validation(Classes(12))
    assert numbers(validation) == [validation.label(index) for index in range(12)] == list(range(12))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("content", [X, list(X), {"x": X}, list(X.split(4))])
def test_a_file_of_tensors(tmp_path, content):
    torch.save(content, tmp_path / "a.pt")
    assert numbers(collect(tmp_path / "a.pt", rows(1) + 0.5).calibration()) == list(range(12))


def test_a_file_of_other_objects_is_not_unpickled(tmp_path):
    torch.save(torch.nn.ReLU(), tmp_path / "a.pt")
    with pytest.raises(InputError, match="plain tensors"):
        collect(tmp_path / "a.pt")


def test_an_endless_generator_is_cut_off():
    endless = (np.full(4, float(index)) for index in range(10**12))
    assert len(collect(endless, max_samples=10).calibration()) == 8


@pytest.mark.parametrize(("data", "message"), [([], "no samples"), (3, "not a path"), ([None], "not an array")])
def test_what_is_no_samples(data, message):
    with pytest.raises(InputError, match=message):
        collect(data)
