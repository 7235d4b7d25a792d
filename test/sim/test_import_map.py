"""`mint-ros import` of a map_server map."""

import json
import math

import numpy as np
import pytest
from PIL import Image

from mint_ros.cli import main
from mint_ros.sim.importers import occupancy_map
from mint_ros.sim.importers.occupancy_map import read_map
from mint_ros.sim.importers.options import ImportOptions
from mint_ros.sim.importers.rectangles import cover_with_rectangles
from mint_ros.sim.scenario import load_scenario

METADATA = {"resolution": 0.05, "origin": [-3.0, 4.0, 0.0], "negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.196}
FREE, OCCUPIED, UNKNOWN = 254, 0, 205


def make_pixels():
    """Return a 12 x 7 m image: two rooms with a 0.8 m door at the top, a closed room, and unknown cells around."""
    pixels = np.full((140, 240), UNKNOWN, np.uint8)
    pixels[18:122, 18:222] = OCCUPIED
    pixels[20:120, 20:100] = pixels[20:120, 102:180] = pixels[20:120, 182:220] = pixels[24:40, 100:102] = FREE
    return pixels


def write_map(directory, pixels=None, file_name="map.pgm", **changes):
    Image.fromarray(make_pixels() if pixels is None else pixels).save(directory / file_name)
    entries = {"image": file_name, **METADATA, **changes}
    path = directory / "map.yaml"
    path.write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in entries.items() if value is not None))
    return path


def is_solid(building, source_point):
    point = [*building.scenario_from_source.transform_points(source_point), 1]
    return ((building.boxes[:, 0] <= point) & (point <= building.boxes[:, 1])).all(axis=1).any()


@pytest.mark.slow
def test_defaults_give_a_flyable_scenario(tmp_path):
    assert main(["import", str(write_map(tmp_path)), "--out", str(tmp_path / "new" / "site 1.yaml")]) == 0
    scenario = load_scenario(tmp_path / "new" / "site 1.yaml")
    assert (scenario.format, scenario.size, scenario.battery_s) == (2, (10.4, 5.4, 2.8), 600)
    assert len(scenario.people) == scenario.briefing.missing == 2
    assert len(scenario.solids) < 10


@pytest.mark.slow
def test_people_are_seeded_and_never_in_the_closed_room(tmp_path):
    positions = []
    for index, seed in enumerate((0, 1, 2, 3, 0)):
        output_path = tmp_path / f"{index}.yaml"
        assert main(["import", str(write_map(tmp_path)), "--out", str(output_path), "--seed", str(seed)]) == 0
        positions.append(tuple(person.at for person in load_scenario(output_path).people))
    assert positions[0] == positions[-1] and len(set(positions)) == 4
    assert np.array(positions)[..., 0].max() < 8.2


@pytest.mark.parametrize("yaw", [0.0, math.pi / 2])
def test_first_row_is_north_and_the_origin_is_the_bottom_left_corner(tmp_path, yaw):
    building = read_map(write_map(tmp_path, origin=[-3, 4, yaw]), ImportOptions())
    rotation = np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])
    door, wall = (rotation @ point + (-3, 4) for point in ((5.05, 5.4), (5.05, 1.6)))
    assert not is_solid(building, door) and is_solid(building, wall)


def encode_alpha(pixels):
    return np.dstack([*[np.where(pixels == UNKNOWN, FREE, pixels)] * 3, 255 * (pixels != UNKNOWN)]).astype(np.uint8)


@pytest.mark.parametrize(
    "encode, changes",
    [
        (lambda pixels: 255 - pixels, {"negate": 1}),
        (lambda pixels: 255 - pixels, {"negate": True}),
        (lambda pixels: pixels, {"free_thresh": 0.25, "mode": "Trinary", "comment": "ignored"}),
        (lambda pixels: np.dstack([pixels] * 3), {}),
        (lambda pixels: pixels.astype(np.uint16) * 257, {}),
        (encode_alpha, {"mode": "scale"}),
        (encode_alpha, {}),
        (
            lambda pixels: np.select([pixels == FREE, pixels == OCCUPIED], [0, 100], 255).astype(np.uint8),
            {"mode": "raw"},
        ),
    ],
)
def test_every_encoding_gives_the_same_building(tmp_path, encode, changes):
    expected = read_map(write_map(tmp_path), ImportOptions())
    actual = read_map(write_map(tmp_path, encode(make_pixels()), "map.png", **changes), ImportOptions())
    assert actual.size == expected.size and np.array_equal(actual.boxes, expected.boxes)


def test_image_path_may_be_absolute(tmp_path):
    assert read_map(write_map(tmp_path, image=str(tmp_path / "map.pgm")), ImportOptions()).size == (10.4, 5.4, 2.8)


def test_unknown_cells_are_solid_unless_they_are_speckles(tmp_path):
    pixels = make_pixels()
    pixels[59:61, 39:41], pixels[50:70, 130:150], pixels[59:61, 69:71] = UNKNOWN, UNKNOWN, OCCUPIED
    speckle, region, post = (-1, 8), (4, 8), (0.5, 8)
    building = read_map(write_map(tmp_path, pixels), ImportOptions())
    assert [is_solid(building, point) for point in (speckle, region, post)] == [False, True, True]
    assert not is_solid(read_map(tmp_path / "map.yaml", ImportOptions(unknown="free")), region)


def test_too_many_boxes_enlarge_the_cells_and_lose_no_obstacle(tmp_path, monkeypatch):
    monkeypatch.setattr(occupancy_map, "MAX_BOX_COUNT", 30)
    pixels, steps = make_pixels(), np.arange(60)
    pixels[50 + steps, 110 + steps] = OCCUPIED
    building = read_map(write_map(tmp_path, pixels), ImportOptions())
    assert len(building.boxes) <= 30 and "enlarged" in building.notes[0]
    assert all(is_solid(building, (2.525 + 0.05 * step, 8.475 - 0.05 * step)) for step in steps)


@pytest.mark.parametrize("seed", range(10))
def test_rectangles_cover_exactly_the_mask(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 30, 2)) < seed / 9
    covered = np.zeros_like(mask)
    for (top, left), (bottom, right) in cover_with_rectangles(mask):
        covered[top:bottom, left:right] = True
    assert np.array_equal(covered, mask)


@pytest.mark.parametrize(
    "changes, expected",
    [
        ({"image": "/home/nobody/map.pgm"}, "image: cannot read /home/nobody/map.pgm (No such file"),
        ({"image": "map.yaml"}, "image: cannot read"),
        ({"negate": 1}, "set negate to 0"),
        ({"negate": None}, "negate: is missing"),
        ({"occupied_thresh": 65}, "occupied_thresh: is 65"),
        ({"occupied_thresh": 0.196, "free_thresh": 0.65}, "free_thresh: 0.65 is not below"),
        ({"free_thresh": 0}, "free_thresh: with 0"),
        ({"resolution": 0.005}, "resolution: at 0.005"),
        ({"resolution": 50}, "resolution: is 50"),
        ({"origin": [0, 0]}, "origin"),
        ({"mode": "binary"}, "mode: is 'binary'"),
        ({"mode": "raw"}, "mode"),
    ],
)
def test_invalid_map_gives_one_error_message(tmp_path, capsys, changes, expected):
    assert main(["import", str(write_map(tmp_path, **changes)), "--out", str(tmp_path / "out.yaml")]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert "map.yaml" in message and expected in message
    assert not (tmp_path / "out.yaml").exists()


def test_inverted_map_with_a_black_border_is_rejected(tmp_path, capsys):
    pixels = np.pad(np.where(make_pixels() == FREE, FREE, OCCUPIED).astype(np.uint8), 60)
    assert main(["import", str(write_map(tmp_path, pixels, negate=1)), "--out", str(tmp_path / "out.yaml")]) == 2
    assert "set negate to 0" in capsys.readouterr().err


def test_options_apply_and_home_is_in_the_map_frame(tmp_path):
    options = ["--home", "4", "7", "--people", "1", "--battery-s", "90", "--height-m", "4"]
    assert main(["import", str(write_map(tmp_path)), "--out", str(tmp_path / "out.yaml"), *options]) == 0
    scenario = load_scenario(tmp_path / "out.yaml")
    assert (scenario.home.at, len(scenario.people), scenario.battery_s, scenario.size[2]) == ((6.2, 2.2), 1, 90, 4)


@pytest.mark.parametrize(
    "options",
    [
        "--home 2 7",
        "--home 500 7",
        "--home nan 7",
        "--people 30",
        "--people -1",
        "--height-m nan",
        "--units mm",
        "--out out.txt",
    ],
)
def test_invalid_option_is_named_in_the_error(tmp_path, capsys, options):
    assert main(["import", str(write_map(tmp_path)), "--out", str(tmp_path / "out.yaml"), *options.split()]) == 2
    assert options.split()[0] in capsys.readouterr().err


def test_source_is_never_overwritten(tmp_path, capsys):
    path = write_map(tmp_path)
    content = path.read_bytes()
    assert main(["import", str(path), "--out", str(path)]) == 2
    assert "never overwritten" in capsys.readouterr().err and path.read_bytes() == content
