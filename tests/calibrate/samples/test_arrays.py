import tracemalloc

import numpy as np
import pytest

from calibrate.samples.labels import Classes
from calibrate.samples.ports import Port
from targets.base.errors import InputError
from tests.calibrate.samples.helpers import FLOAT, PICTURE, collect, numbers, rows

ANY = Classes()
SAVERS = {
    "plain.npy": np.save,
    "fortran.npy": lambda path, data: np.save(path, np.asfortranarray(data)),
    "big-endian.npy": lambda path, data: np.save(path, data.astype(">f8")),
    "half.npy": lambda path, data: np.save(path, data.astype(np.float16)),
    "with-batch-axis.npy": lambda path, data: np.save(path, data[:, None]),
    "unnamed.npz": np.savez,
    "compressed.npz": lambda path, data: np.savez_compressed(path, x=data),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_way_to_save_arrays_gives_the_same_feeds(tmp_path, name):
    data = np.arange(40, dtype=np.float32).reshape(10, 4)
    SAVERS[name](tmp_path / name, data)
    feeds = list(collect(tmp_path / name, rows(2) - 9).calibration())
    assert all(feed["x"].dtype == np.float32 and feed["x"].flags.c_contiguous for feed in feeds)
    np.testing.assert_array_equal(np.concatenate([feed["x"] for feed in feeds]), data)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_memory_stays_far_below_the_size_of_the_file(tmp_path, save):
    save(tmp_path / "a.npz", x=rows(1000, 10_000))
    tracemalloc.start()
    samples = collect(tmp_path / "a.npz", ports=[Port("x", (1, 10_000), FLOAT)], max_samples=1000)
    assert sum(1 for _ in samples.calibration()) == 936
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # of 40 MB


@pytest.mark.parametrize(("count", "held"), [(2, 1), (4, 1), (10, 2), (125, 25), (500, 64)])
def test_a_fifth_is_held_out(count, held):
    samples = collect(rows(count))
    calibration, validation = numbers(samples.calibration()), numbers(samples.validation(ANY))
    assert len(validation) == held
    assert sorted(calibration + validation) == list(range(count))
    assert bool(samples.warnings) == (held < 10)


def test_the_seed_decides_the_draw():
    draws = [numbers(collect(rows(50), seed=seed).validation(ANY)) for seed in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2]


def test_one_sample_serves_twice_and_says_so():
    samples = collect(rows(1))
    assert len(samples.calibration()) == len(samples.validation(ANY)) == 1
    assert not samples.held_out and "best case" in samples.warnings[0]


@pytest.mark.parametrize("eval", [None, rows(20), rows(20)[5:8]])
def test_no_copy_of_a_validation_sample_is_calibrated_on(eval):
    samples = collect(np.concatenate([rows(20), rows(20)]), eval)
    calibration, validation = set(numbers(samples.calibration())), set(numbers(samples.validation(ANY)))
    assert calibration and validation and not calibration & validation


def test_many_samples_are_thinned_evenly(tmp_path):
    np.save(tmp_path / "a.npy", rows(100))
    samples = collect(tmp_path / "a.npy", rows(2) - 9, max_samples=5)
    assert numbers(samples.calibration()) == [10, 30, 50, 70, 90]
    assert "5 of the 100" in samples.notes[0]


def test_rows_fill_a_fixed_batch_and_keep_their_labels(tmp_path):
    np.savez(tmp_path / "a.npz", x=rows(42), labels=np.arange(42))
    samples = collect(tmp_path / "a.npz", ports=[Port("x", (4, 4), FLOAT)])
    validation = samples.validation(ANY)
    assert (len(samples.calibration()), len(validation)) == (8, 2)
    assert validation.label(1) == tuple(validation[1]["x"][:, 0])


def test_inputs_without_a_common_batch_axis_come_whole():
    ports = [Port("x", (5, 2, 4), FLOAT), Port("state", (1, 2, 3), FLOAT), Port("flag", (), np.dtype(bool))]
    data = {"x": np.random.rand(6, 5, 2, 4), "state": np.zeros((6, 1, 2, 3)), "flag": np.ones(6, bool)}
    feed = collect(data, ports=ports).calibration()[0]
    assert {name: array.shape for name, array in feed.items()} == {port.name: port.shape for port in ports}


def save_lengths(folder, lengths):
    for index, length in enumerate(lengths):
        np.save(folder / f"{index}.npy", np.full((length, 8), index + 1, np.float32))


def test_variable_lengths_ask_for_one_shape(tmp_path):
    save_lengths(tmp_path, (5, 9, 17))
    with pytest.raises(InputError, match="--input-shape x=1,17,8"):
        collect(tmp_path, ports=[Port("x", (1, None, 8), FLOAT)])


def test_variable_lengths_are_padded_and_cut_to_a_pinned_shape(tmp_path):
    save_lengths(tmp_path, (5, 0, 17))
    samples = collect(tmp_path, np.full((1, 9, 8), 2.0), ports=[Port("x", (1, 9, 8), FLOAT, pinned_by_user=True)])
    assert [feed["x"][0, :, 0].tolist() for feed in samples.calibration()] == [[1] * 5 + [0] * 4, [3] * 9]
    assert any("1.npy, which is empty" in note for note in samples.notes)


def test_another_length_is_a_mistake_for_a_fixed_model(tmp_path):
    save_lengths(tmp_path, (9, 5))
    with pytest.raises(InputError, match=r"1\.npy is 5x8, but input 'x' is 1x9x8"):
        collect(tmp_path, ports=[Port("x", (1, 9, 8), FLOAT)])


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinite"), (1e300, "infinite")])
def test_a_value_that_is_not_finite_names_its_sample(tmp_path, value, word):
    data = rows(9).astype(np.float64)
    data[7, 2] = value
    np.save(tmp_path / "a.npy", data)
    with pytest.raises(InputError, match=rf"a\.npy\[7\].*{word}"):
        collect(tmp_path / "a.npy")


def test_channels_last_floats_are_not_reshaped_into_channels_first():
    with pytest.raises(InputError, match="Transpose"):
        collect(np.random.rand(4, 8, 8, 3), ports=[PICTURE])


@pytest.mark.parametrize("values", [0.5, 2**40])
def test_an_integer_input_refuses_what_it_cannot_hold(values):
    with pytest.raises(InputError, match="int32"):
        collect(np.full((3, 4), values), ports=[Port("x", (1, 4), np.dtype(np.int32))])


@pytest.mark.parametrize("name", ["plain.npy", "unnamed.npz", "compressed.npz"])
def test_a_truncated_file_is_named(tmp_path, name):
    SAVERS[name](tmp_path / name, rows(50))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-60])
    with pytest.raises(InputError, match=name):
        collect(tmp_path / name)


def test_pickled_arrays_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="not plain numbers"):
        collect(tmp_path / "a.npy")


def test_arrays_must_be_named_after_the_inputs(tmp_path):
    np.savez(tmp_path / "a.npz", a=rows(3), b=rows(3))
    with pytest.raises(InputError, match="holds 'a', 'b', but the model takes 'x', 'y'"):
        collect(tmp_path / "a.npz", ports=[Port("x", (1, 4)), Port("y", (1, 4))])


def test_validation_in_other_units_is_pointed_out():
    samples = collect(rows(20) / 19, rows(20) * 255 / 19 + 0.5)
    assert samples.ranges == {"x": (0, 1)}
    assert "clipped" in samples.warnings[0]


def test_raw_files_in_a_folder_per_input(tmp_path):
    for name, offset in (("x", 0), ("y", 10)):
        (tmp_path / name).mkdir()
        for index, row in enumerate(rows(3) + offset):
            row.tofile(tmp_path / name / f"{index}.bin")
    ports = [Port("x", (1, 4), FLOAT), Port("y", (1, 4), FLOAT)]
    assert [(feed["y"] - feed["x"]).max() for feed in collect(tmp_path, ports=ports).calibration()] == [10, 10]
    (tmp_path / "y" / "1.bin").write_bytes(b"short")
    with pytest.raises(InputError, match=r"5 bytes.*takes 16"):
        collect(tmp_path, ports=ports)
