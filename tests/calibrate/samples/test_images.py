import shutil

import numpy as np
import pytest
from PIL import Image

from calibrate.samples import images
from calibrate.samples.images import PictureInput
from calibrate.samples.ports import Port
from calibrate.samples.preprocessing import Preprocessing, parse_preprocessing
from targets.base.errors import InputError
from tests.calibrate.samples.helpers import FLOAT, PICTURE, collect, save_picture


def values(picture, preprocess="raw", port=PICTURE):
    reader = PictureInput.of(port, parse_preprocessing(preprocess, None))
    return reader.normalize(reader.decode(picture))[0]


@pytest.mark.parametrize(
    ("name", "mode", "colour", "expected"),
    [
        ("a.png", "L", 90, (90, 90, 90)),
        ("a.png", "RGBA", (200, 10, 0, 255), (200, 10, 0)),
        ("a.png", "P", (200, 10, 0), (200, 10, 0)),
        ("a.png", "I;16", 32896, (128, 128, 128)),
        ("a.tif", "CMYK", (0, 255, 255, 0), (255, 0, 0)),
        ("a.bmp", "1", 1, (255, 255, 255)),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, name, mode, colour, expected):
    assert tuple(values(save_picture(tmp_path / name, colour, mode=mode))[:, 0, 0]) == expected


def test_a_large_sideways_jpeg_is_turned_upright(tmp_path):
    pixels = np.zeros((400, 800, 3), np.uint8)
    pixels[:, :400] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    upright = values(tmp_path / "a.jpg")
    assert upright[:, :3].min() > 250 and upright[:, 5:].max() < 5


@pytest.mark.parametrize("size", [(37, 61), (64, 33), (40, 40)])
def test_resize_and_crop_equal_torchvision(size):
    from torchvision import transforms

    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8))
    normalize = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    steps = transforms.Compose([transforms.Resize(32), transforms.CenterCrop(28), transforms.ToTensor(), normalize])
    ours = values(picture, "imagenet", Port("x", (1, 3, 28, 28), FLOAT))
    np.testing.assert_allclose(ours, steps(picture).numpy(), atol=1e-6)


def test_a_letterbox_keeps_the_whole_picture():
    assert values(Image.new("RGB", (32, 16), "white"), "yolo")[0, :, 0].tolist() == pytest.approx(
        [114 / 255] * 2 + [1] * 4 + [114 / 255] * 2
    )


@pytest.mark.parametrize(("order", "expected"), [("rgb", [1, 0, 0]), ("bgr", [0, 0, 1])])
def test_red_is_the_same_as_a_file_and_as_an_array(tmp_path, order, expected):
    np.save(tmp_path / "red.npy", np.asarray(Image.open(save_picture(tmp_path / "red.png", "red")))[None])
    for name in ("red.png", "red.npy"):
        feed = collect(tmp_path / name, ports=[PICTURE], preprocess=f"unit,order={order}").calibration()[0]
        assert feed["x"][0, :, 0, 0].tolist() == expected


def test_a_channels_last_input_gets_channels_last():
    assert values(Image.new("RGB", (8, 8), "red"), port=Port("x", (1, 8, 8, 3), FLOAT))[0, 0].tolist() == [255, 0, 0]


def test_what_the_chip_is_told_equals_what_calibration_does():
    reader = PictureInput.of(PICTURE, parse_preprocessing("imagenet", None))
    told = (np.array([10, 20, 30]) - reader.pixels.mean) * reader.pixels.scale
    np.testing.assert_allclose(values(Image.new("RGB", (8, 8), (10, 20, 30)), "imagenet")[:, 0, 0], told, rtol=1e-5)


def test_a_nested_folder_is_decoded_once_and_other_files_are_counted(tmp_path):
    files = [save_picture(tmp_path / name, (n, 0, 0)) for n, name in enumerate(["a.PNG", "b/c/d.Jpeg", "b/e.bmp"])]
    (tmp_path / "README.md").write_text("hello")
    (tmp_path / "._a.PNG").write_text("a resource fork")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    samples = collect(tmp_path, np.full((1, 3, 8, 8), 2.0), ports=[PICTURE], preprocess="raw")
    for file in files:
        file.unlink()
    assert len(list(samples.calibration())) == 3
    assert "Skipped 1 other file(s)" in samples.notes[0]


@pytest.mark.parametrize("preprocess", [None, "resize=8"])
def test_pixel_values_are_never_guessed(tmp_path, preprocess):
    with pytest.raises(InputError, match="--preprocess"):
        collect(save_picture(tmp_path / "a.png", "red"), ports=[PICTURE], preprocess=preprocess)


def test_a_broken_or_huge_picture_is_named(tmp_path, monkeypatch):
    path = save_picture(tmp_path / "a.jpg", "red", (64, 64))
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"a\.jpg.*limit"):
        patch.setattr(images, "MOST_PIXELS", 1000)
        collect(tmp_path, ports=[PICTURE], preprocess="raw")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"a\.jpg.*cannot be read"):
        collect(tmp_path, ports=[PICTURE], preprocess="raw")


def test_a_folder_without_samples_lists_the_formats(tmp_path):
    (tmp_path / "README.txt").write_text("hello")
    with pytest.raises(InputError, match=r"no samples.*JPEG"):
        collect(tmp_path)


@pytest.mark.parametrize(
    "text", ["resize=12x10,mean=0.1,0.2,0.3,order=BGR", "Resize = 12,10; mean=[.1, .2, .3] order=bgr"]
)
def test_settings_as_typed(text):
    steps = parse_preprocessing(text, None)
    assert steps == Preprocessing(resize=(12, 10), mean=(0.1, 0.2, 0.3), order="bgr")
    assert parse_preprocessing(steps.settings(), None) == steps


def test_settings_change_only_their_part_of_the_models_own():
    known = parse_preprocessing("imagenet,crop=224", None)
    assert parse_preprocessing("order=bgr", known) == known.model_copy(update={"order": "bgr"})
    assert parse_preprocessing("unit", known).std == (1,)


@pytest.mark.parametrize(
    ("text", "message"),
    [("imagnet", "'imagenet'"), ("maen=1", "'mean'"), ("std=0", "std"), ("mean=123,116,103", "divide=1")],
)
def test_bad_settings(text, message):
    with pytest.raises(InputError, match=message):
        parse_preprocessing(text, None)


def test_the_users_function_gets_each_file(tmp_path):
    for index in range(3):
        (tmp_path / f"{index}.sensor").write_text(str(index))
    code = tmp_path / ".steps.py"
    code.write_text("def read(path):\n    return [1 / (int(path.read_text()) + 1)] * 4\n")
    assert collect(tmp_path, [tmp_path / "2.sensor"], preprocess=f"{code}:read").ranges == {"x": (0.5, 1)}
    (tmp_path / "1.sensor").write_text("-1")
    with pytest.raises(InputError, match=r"1\.sensor.*ZeroDivisionError.*line 2"):
        collect(tmp_path, preprocess=f"{code}:read")


def test_a_torchvision_transform_gets_pictures(tmp_path):
    from torchvision import transforms

    save_picture(tmp_path / "grey.png", 51, size=(20, 30), mode="L")
    function = transforms.Compose([transforms.Resize((8, 8)), transforms.ToTensor()])
    (feed,) = collect(tmp_path, ports=[PICTURE], function=function).calibration()
    np.testing.assert_allclose(feed["x"], np.full((1, 3, 8, 8), 0.2), atol=1e-6)


def test_a_resize_that_would_leave_a_black_border_is_refused(tmp_path):
    save_picture(tmp_path / "a.png", "red")
    with pytest.raises(InputError, match="resize=4 is too small"):
        collect(tmp_path, ports=[PICTURE], preprocess="resize=4,mean=0.5")


def test_an_archive_has_to_be_unpacked(tmp_path):
    save_picture(tmp_path / "data/a.png", "red")
    with pytest.raises(InputError, match="Unpack it"):
        collect(shutil.make_archive(tmp_path / "data", "zip", tmp_path / "data"), ports=[PICTURE])
