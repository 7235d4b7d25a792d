"""`mint-ros detect`, on image files as users save them."""

import json

import numpy as np
import pytest
from detection_scenes import ViewGenerator, make_facing_pose, make_hall, make_person
from PIL import ExifTags, Image

from mint_ros.cli import main
from mint_ros.perception.detectors import Detector

BOX = [40.0, 10.0, 60.0, 50.0]
DETECTOR = ["--detector", f"{__name__}:ContrastRegionDetector"]


class ContrastRegionDetector(Detector):
    """Reports the pixels that contrast with the corner, and a box that is too improbable to start a track."""

    camera = "colour"
    range_m = 4.0

    def __init__(self, *_):
        print("loading")

    def detect(self, image, width):
        rows, columns = np.nonzero(abs(image[..., 0] - image[0, 0, 0].astype(int)) > 80)
        box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / np.tile(image.shape[1::-1], 2)
        return [(0, 0, 1, 1), box], [0.29, 0.8]


def make_pixels(background=40, foreground=200, dtype=np.uint8):
    pixels = np.full((60, 80), background, dtype)
    pixels[10:50, 40:60] = foreground
    return pixels


def run_detect(capsys, *arguments):
    assert main(["detect", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)["images"]


def get_error_message(capsys, *arguments):
    assert main(["detect", *map(str, arguments), "--json"]) == 2
    stdout, stderr = capsys.readouterr()
    assert stdout == "" and stderr.count("\n") == 1
    return stderr


def test_every_encoding_gives_same_box_in_argument_order(tmp_path, capsys):
    grey, exif = Image.fromarray(make_pixels()), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    grey.rotate(90, expand=True).convert("RGB").save(tmp_path / "rotated.jpg", exif=exif, quality=95)
    grey.save(tmp_path / "größe 火.png")
    grey.convert("P").save(tmp_path / "palette.gif")
    grey.convert("CMYK").save(tmp_path / "cmyk.tiff")
    Image.merge("LA", [Image.new("L", grey.size, 255), grey]).save(tmp_path / "alpha.png")
    Image.fromarray(make_pixels(10_000, 50_000, np.uint16)).save(tmp_path / "16-bit.png")
    Image.fromarray(make_pixels(600, 3200, np.uint16)).save(tmp_path / "12-bit.png")
    Image.fromarray(make_pixels(0.1, 0.8, np.float32)).save(tmp_path / "float.tiff")
    paths = sorted(tmp_path.iterdir(), reverse=True)
    assert run_detect(capsys, *paths, *DETECTOR) == [
        {"file": str(path), "people": [{"box": BOX, "confidence": 0.8}], "fires": []} for path in paths
    ]


def test_thermal_files_give_same_person_and_only_temperatures_give_fires(tmp_path, capsys):
    celsius = make_pixels(20, 33, np.float32)
    celsius[20:24, 44:50] = 182  # clipped
    np.save(tmp_path / "celsius.npy", celsius)
    Image.fromarray(((celsius + 273.15) * 100).astype(np.uint16)).save(tmp_path / "centikelvin.png")
    Image.fromarray(make_pixels(7000, 7400, np.uint16)).save(tmp_path / "counts.png")
    Image.fromarray(make_pixels()).save(tmp_path / "gain.png")
    images = run_detect(capsys, *sorted(tmp_path.iterdir()), "--thermal", *DETECTOR)
    assert [image["people"][0]["box"] for image in images] == [BOX] * 4
    assert [[fire["box"] for fire in image["fires"]] for image in images] == [[[44, 20, 50, 24]]] * 2 + [[]] * 2


def test_annotated_images_with_same_name_are_both_saved(tmp_path, capsys):
    paths = [tmp_path / "a.png", tmp_path / "a.bmp"]
    for path in paths:
        Image.fromarray(make_pixels()).save(path)
    assert main(["detect", *map(str, paths), *DETECTOR, "--out", str(tmp_path / "out")]) == 0
    assert capsys.readouterr().out.count("people 1, fires 0") == 2
    for name in ("a.png", "a-2.png"):
        with Image.open(tmp_path / "out" / name) as image:
            assert image.getpixel((image.width // 2, image.height // 2)) == (0, 255, 0)  # on the box's left edge
    assert "not empty" in get_error_message(capsys, *paths, *DETECTOR, "--out", tmp_path / "out")


@pytest.mark.parametrize("options", [[], ["--thermal"]])
@pytest.mark.parametrize(
    "name", ["absent.png", "text.jpg", "truncated.png", "empty.npy", "vector.npy", "tall.png", "."]
)
def test_invalid_file_is_named_before_model_loads(tmp_path, capsys, name, options):
    Image.fromarray(make_pixels()).save(tmp_path / "valid.png")
    (tmp_path / "text.jpg").write_text("not an image")
    (tmp_path / "truncated.png").write_bytes((tmp_path / "valid.png").read_bytes()[:70])
    (tmp_path / "empty.npy").touch()
    np.save(tmp_path / "vector.npy", np.zeros(5))
    Image.new("L", (2, 900)).save(tmp_path / "tall.png")
    message = get_error_message(capsys, tmp_path / "valid.png", tmp_path / name, *DETECTOR, *options)
    assert str(tmp_path / name) in message


@pytest.mark.parametrize("options", [[], ["--thermal"]])
def test_detector_without_image_model_is_rejected(tmp_path, capsys, options):
    Image.fromarray(make_pixels()).save(tmp_path / "a.png")
    assert "--detector" in get_error_message(capsys, tmp_path / "a.png", "--detector", "thermal", *options)


@pytest.mark.slow
def test_real_model_finds_person_and_fire(tmp_path, capsys):
    scenarios = {
        "person.png": make_hall(people=[make_person()]),
        "fire.png": make_hall(fires=[{"at": [12, 12, 0.7], "radius": 1.4}]),
    }
    for name, scenario in scenarios.items():
        generator = ViewGenerator(scenario, colour=True)
        Image.fromarray(generator.render_view(*make_facing_pose(2.0, 2.8)).frame.colour.pixels).save(tmp_path / name)
        generator.sensors.close()
    person_image, fire_image = run_detect(capsys, *(tmp_path / name for name in scenarios))
    assert (len(person_image["people"]), len(person_image["fires"])) == (1, 0)
    assert len(fire_image["fires"]) == 1 and fire_image["fires"][0]["confidence"] > 0.5
