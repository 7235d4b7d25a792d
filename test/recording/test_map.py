"""`mint-ros map`, on real bag files."""

import contextlib
import json
import shutil
import sqlite3
from dataclasses import replace
from pathlib import Path

import mcap.reader
import mcap.writer
import numpy as np
import pytest
import yaml
from bag_writer import COLOUR_TOPIC, DEPTH_TOPIC, write_bag
from PIL import Image
from plyfile import PlyData
from textured_room import (
    COLOUR_CAMERA,
    CRATE,
    DEPTH_CAMERA,
    ROOM,
    compute_psnr,
    render_rgbd,
    render_room_view,
    render_trajectory,
)

from mint_ros.cli import main
from mint_ros.core.geometry import compute_camera_pose
from mint_ros.messages import Frame, Picture
from mint_ros.perception.view import View
from mint_ros.recording import validation
from mint_ros.recording.colour_calibration import calibrate_colour_camera
from mint_ros.recording.depth_registration import register_depth
from mint_ros.recording.options import MapOptions
from mint_ros.recording.reader import Recording
from mint_ros.recording.truncated_bag import read_complete_messages
from mint_ros.sim.scenario import load_scenario
from mint_ros.sim.sensors import Sensors

VIEWS = render_trajectory()


def read_recording(bag, **options):
    recording = Recording(bag, MapOptions(**options))
    return recording, [view for _, view in recording.read_views(recording.frame_indices)]


def run_map(bag, output_directory, *options):
    return main(
        [
            "map",
            str(bag),
            "--out",
            str(output_directory),
            "--detector",
            "none",
            "--width",
            "96",
            "--rounds",
            "0",
            *options,
        ]
    )


def read_summary(output_directory):
    return json.loads((output_directory / "map.json").read_text())


def translate_views(views, translation):
    pose_offset = np.zeros((4, 4))
    pose_offset[:3, 3] = translation
    return [View(view.frame, view.pose + pose_offset) for view in views]


def assert_views_equal(views, expected_views):
    assert len(views) == len(expected_views)
    for view, expected in zip(views, expected_views, strict=True):
        np.testing.assert_allclose(view.pose, expected.pose, atol=1e-5)
        np.testing.assert_allclose(view.frame.depth.pixels, expected.frame.depth.pixels, atol=0.003)
        assert np.abs(view.frame.colour.pixels - expected.frame.colour.pixels.astype(int)).mean() < 5  # JPEG
        assert (view.frame.depth.camera, view.frame.colour.camera) == (DEPTH_CAMERA, COLOUR_CAMERA)


def find_storage_file(bag):
    return bag if bag.is_file() else next(file for file in bag.iterdir() if file.suffix != ".yaml")


@pytest.mark.slow
@pytest.mark.parametrize(
    "bag_format",
    [
        {},
        {"storage": "sqlite3", "colour": "bgr8", "depth": "16UC1", "poses": "odom"},
        {"storage": "ros1", "colour": "jpeg", "depth": "compressedDepth 16UC1"},
        {"storage": "ros1", "colour": "png", "depth": "compressedDepth 32FC1", "poses": "odom"},
    ],
    ids=str,
)
def test_every_bag_format_gives_the_same_views(tmp_path, bag_format):
    bag = write_bag(tmp_path / "a bag", VIEWS, **bag_format)
    for path in {bag, find_storage_file(bag)}:
        recording, views = read_recording(path)
        assert_views_equal(views, VIEWS)
        assert recording.list_warnings() == []


def test_poses_are_interpolated_and_not_extrapolated(tmp_path):
    views = [
        render_room_view(compute_camera_pose(np.array([1 + 0.1 * i, 1, 1.3]), 3.0 + 0.05 * i), 0.2 * i)
        for i in range(6)
    ]
    recording, actual_views = read_recording(write_bag(tmp_path / "bag", views, pose_delay_s=0.1))
    np.testing.assert_allclose(actual_views[2].pose, compute_camera_pose(np.array([1.25, 1, 1.3]), 3.125), atol=1e-3)
    assert "1 of 6 colour images have no pose" in recording.list_warnings()[0]


def test_odometry_without_tf_needs_only_the_camera_pitch(tmp_path):
    bag = write_bag(tmp_path / "bag", VIEWS, poses="odom", without=("/tf_static",))
    np.testing.assert_allclose(
        read_recording(bag, camera_pitch=10)[1][5].pose[:3, :3], VIEWS[5].pose[:3, :3], atol=1e-6
    )


@pytest.mark.slow
def test_depth_is_registered_to_the_colour_camera():
    pose, other = VIEWS[-1].pose, compute_camera_pose(VIEWS[-1].pose[:3, 3] + [0.05, 0.1, 0], -0.15)
    registered, _ = register_depth(VIEWS[-1].frame.depth, None, np.linalg.inv(other) @ pose)
    assert (np.abs(registered.pixels - render_rgbd(DEPTH_CAMERA, other)[0]) < 0.1).mean() > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("focal_scale", [1.0, 0.88])
def test_colour_calibration_is_corrected_only_if_wrong(tmp_path, focal_scale):
    true_camera = replace(COLOUR_CAMERA, fx=COLOUR_CAMERA.fx * focal_scale, fy=COLOUR_CAMERA.fy * focal_scale)
    views = [
        View(replace(view.frame, colour=Picture(render_rgbd(true_camera, view.pose)[1], COLOUR_CAMERA)), view.pose)
        for view in VIEWS
    ]
    recording, _ = read_recording(write_bag(tmp_path / "bag", views))
    assert (calibrate_colour_camera(recording, validation.sample_views(recording)[1]) is None) == (focal_scale == 1)
    assert recording.calibrations["colour"].camera.fx == pytest.approx(true_camera.fx, rel=0.01)


@pytest.mark.slow
def test_outputs_match_the_room_with_an_offset_floor(tmp_path):
    output_directory, translation = tmp_path / "out", np.array([-3.0, 10.0, -1.3])
    assert (
        run_map(
            write_bag(tmp_path / "bag", translate_views(VIEWS, translation)),
            output_directory,
            "--hold-out",
            "6",
            "--rounds",
            "15",
        )
        == 0
    )
    assert sorted(file.name for file in (output_directory / "views").iterdir()) == ["0.png", "12.png", "6.png"]
    assert compute_psnr(Image.open(output_directory / "views" / "6.png"), VIEWS[6].frame.colour.pixels) > 28
    assert read_summary(output_directory)["floor_z"] == pytest.approx(-1.3, abs=0.03)
    assert read_summary(output_directory)["warnings"] == []

    vertices = PlyData.read(output_directory / "mesh.ply")["vertex"]
    points = np.column_stack([vertices[axis] for axis in "xyz"]) - translation
    face_distances = np.abs(points[:, None] - [ROOM.min, ROOM.max, CRATE.min, CRATE.max]).min(axis=(1, 2))
    assert np.quantile(face_distances, 0.9) < 0.05
    assert (vertices["red"][np.abs(points - [4.0, 2.9, 0.45]).max(axis=1) < 0.2] > 200).mean() > 0.9

    plan = yaml.safe_load((output_directory / "floor_plan.yaml").read_text())
    occupancy = 1 - np.asarray(Image.open(output_directory / plan["image"]))[::-1].T / 255

    def get_occupancy(x, y):
        return occupancy[
            tuple(((translation[:2] + np.array([x, y]) - plan["origin"][:2]) // plan["resolution"]).astype(int))
        ]

    assert (
        min(
            get_occupancy(6.05, 1.55),
            get_occupancy(2.55, 4.05),
            max(get_occupancy(3.95, 2.85), get_occupancy(4.05, 2.85)),
        )
        > plan["occupied_thresh"]
    )
    assert get_occupancy(3.55, 1.85) < plan["free_thresh"] < get_occupancy(1.35, 0.55) < plan["occupied_thresh"]


@pytest.mark.slow
def test_held_out_frames_do_not_affect_the_outputs(tmp_path):
    rng, corrupted_views = np.random.default_rng(0), list(VIEWS)
    for index in range(0, len(VIEWS), 4):
        frame = VIEWS[index].frame
        depth, colour = (replace(image, pixels=rng.permuted(image.pixels)) for image in (frame.depth, frame.colour))
        corrupted_views[index] = View(replace(frame, depth=depth, colour=colour), VIEWS[index].pose)
    for name, views in (("clean", VIEWS), ("spoiled", corrupted_views)):
        bag = write_bag(tmp_path / f"{name}_bag", views)
        assert run_map(bag, tmp_path / name, "--hold-out", "4", "--rounds", "2", "--width", "48") == 0
    for file in ("splats.ply", "floor_plan.pgm", "views/4.png", "map.json"):
        assert (tmp_path / "clean" / file).read_bytes() == (tmp_path / "spoiled" / file).read_bytes()
    assert Image.open(tmp_path / "clean" / "views" / "4.png").size == (48, 36)


@pytest.mark.slow
def test_person_is_found_in_a_recording_whose_floor_is_not_at_zero(tmp_path):
    sensors, views = Sensors(load_scenario(Path(__file__).parents[2] / "config" / "small_room.yaml")), []
    for step in range(10):
        position = np.array([6.0 + 0.04 * step, 3.6 - 0.1 * step, 1.4])
        yaw = np.arctan2(2 - position[1], 8 - position[0])
        frame = replace(sensors.frame(position, yaw, t=0.2 * step), colour=VIEWS[0].frame.colour)
        views.append(View(frame, compute_camera_pose(position, yaw)))
    bag = write_bag(tmp_path / "bag", translate_views(views, [0, 0, -1.4]), thermal=True)
    assert run_map(bag, tmp_path / "out", "--detector", "thermal") == 0
    (person,) = read_summary(tmp_path / "out")["people"]
    assert person["position"] == pytest.approx([8, 2, -1.25], abs=0.4)
    assert Image.open(tmp_path / "out" / person["picture"]).format == "JPEG"


def test_map_coordinates_keep_their_precision(tmp_path):
    recording, views = read_recording(write_bag(tmp_path / "bag", translate_views(VIEWS, [500_000, 5_000_000, 0])))
    assert np.abs(views[3].pose).max() < 10
    assert_views_equal(translate_views(views, recording.origin - [500_000, 5_000_000, 0]), VIEWS)


def recompress_mcap(path, compression):
    """Rewrite an MCAP file in compressed chunks, with the format's reference library."""
    with path.open("rb") as file:
        records = list(mcap.reader.make_reader(file).iter_messages())
    with path.open("wb") as file:
        writer = mcap.writer.Writer(file, chunk_size=100_000, compression=mcap.writer.CompressionType[compression])
        writer.start("ros2")
        channels = {}
        for schema, channel, message in records:
            if channel.topic not in channels:
                schema_id = writer.register_schema(schema.name, schema.encoding, schema.data)
                channels[channel.topic] = writer.register_channel(channel.topic, "cdr", schema_id)
            writer.add_message(channels[channel.topic], message.log_time, message.data, message.publish_time)
        writer.finish()


@pytest.mark.slow
@pytest.mark.parametrize("storage", ["mcap", "mcap ZSTD", "mcap LZ4", "sqlite3", "ros1"])
def test_truncated_bag_yields_its_complete_views(tmp_path, storage):
    storage, *compression = storage.split()
    bag = write_bag(tmp_path / "bag", VIEWS, storage=storage)
    file = find_storage_file(bag)
    if compression:
        recompress_mcap(file, *compression)
    content = file.read_bytes()
    for fraction in (0.97, *np.random.default_rng(0).uniform(0.4, 0.9, 3)):
        file.write_bytes(content[: int(fraction * len(content))])
        recording, views = read_recording(bag)
        assert len(views) >= fraction * len(VIEWS) - 4
        views = views if views[-1].frame.colour else views[:-1]
        assert_views_equal(views, VIEWS[: len(views)])
        assert "truncated" in recording.list_warnings()[0]
        if bag.is_dir():  # as a recorder that was killed leaves it
            (bag / "metadata.yaml").unlink(missing_ok=True)


@pytest.mark.slow
def test_command_warns_about_a_truncated_bag(tmp_path, capsys):
    file = find_storage_file(write_bag(tmp_path / "bag", VIEWS))
    file.write_bytes(file.read_bytes()[:300_000])
    assert run_map(file.parent, tmp_path / "out") == 0
    assert "truncated" in capsys.readouterr().err
    assert read_summary(tmp_path / "out")["truncated"]
    assert 6 < read_summary(tmp_path / "out")["keyframes"] < 10


def make_poses_constant(views):
    return [View(view.frame, views[0].pose) for view in views]


def reverse_poses(views):
    return [View(view.frame, other.pose) for view, other in zip(views, views[::-1], strict=True)]


def use_body_axes(views):
    return [View(view.frame, view.pose[:, [2, 0, 1, 3]] * [1, -1, -1, 1]) for view in views]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("views", "bag_format", "options", "cause"),
    [
        (VIEWS, {"without": ("/tf",)}, [], "no poses"),
        (VIEWS, {"without": ("/tf", "/tf_static")}, [], "no poses"),
        (VIEWS, {"without": ("/tf_static",)}, [], "no poses"),
        (VIEWS, {"without": ("/tf_static",), "poses": "odom"}, [], "no transform joins its frame 'optical'"),
        (VIEWS, {"pose_delay_s": 1000}, [], "same clock"),
        ([View(replace(view.frame, t=0), view.pose) for view in VIEWS], {}, [], "same stamp"),
        (make_poses_constant(VIEWS), {}, [], "never change"),
        (reverse_poses(VIEWS), {}, [], "do not fit the depth"),
        (use_body_axes(VIEWS), {}, [], "optical"),
        (VIEWS, {"without": ("/cam/color/camera_info", "/cam/depth/camera_info")}, [], "no calibration"),
        (VIEWS, {"without": (DEPTH_TOPIC,)}, [], "no depth images"),
        (VIEWS, {"without": (COLOUR_TOPIC,)}, [], "no colour images"),
        (VIEWS, {"depth_gain": 0}, [], "no valid reading"),
        (VIEWS, {"depth_gain": 1000}, [], "--depth-scale (perhaps 0.001)"),
        (VIEWS, {"depth_gain": 0.001, "depth": "16UC1"}, [], "--depth-scale (perhaps 1000)"),
        (VIEWS, {"depth_gain": 5, "depth": "16UC1"}, [], "--depth-scale 0.2."),
        (VIEWS, {"depth_gain": 0.1, "depth": "16UC1"}, [], "--depth-scale 10."),
        (
            VIEWS,
            {"second_camera": True},
            [],
            f"{COLOUR_TOPIC} (rgb8), /rear/image_raw (rgb8). Choose one with --colour-topic",
        ),
        (VIEWS, {}, ["--depth-topic", "/nowhere"], DEPTH_TOPIC),
        (VIEWS, {}, ["--odom-topic", "/nowhere"], "--odom-topic"),
        (VIEWS, {}, ["--detector", "thermal"], "no thermal images"),
        (VIEWS, {}, ["--hold-out", "1"], "--hold-out"),
        (VIEWS, {}, ["--memory-mb", "10"], "--memory-mb"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_bag_is_rejected_with_the_cause(tmp_path, capsys, views, bag_format, options, cause):
    assert run_map(write_bag(tmp_path / "bag", views, **bag_format), tmp_path / "out", *options) == 2
    (message,) = capsys.readouterr().err.strip().splitlines()
    assert cause in message
    assert not (tmp_path / "out").exists()


def test_options_suggested_by_errors_make_the_bag_readable(tmp_path):
    bag = write_bag(tmp_path / "bag", VIEWS, second_camera=True, depth_gain=1000)
    assert_views_equal(read_recording(bag, colour_topic=COLOUR_TOPIC.lstrip("/"), depth_scale=0.001)[1], VIEWS)


@pytest.mark.parametrize("name", ["missing", "empty.mcap", "text.bag", "text.db3", "notes.txt", "."])
def test_non_bag_path_is_rejected(tmp_path, capsys, name):
    if name not in ("missing", "."):
        (tmp_path / name).write_text("" if name == "empty.mcap" else "Not a bag.\n" * 20)
    assert run_map(tmp_path / name, tmp_path / "out") == 2
    assert "Give a bag directory" in capsys.readouterr().err


def test_results_are_never_overwritten(tmp_path):
    (tmp_path / "splats.ply").write_text("mine")
    assert run_map(write_bag(tmp_path / "bag", VIEWS), tmp_path) == 2
    assert (tmp_path / "splats.ply").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_truncation_at_any_offset_yields_a_prefix_of_the_messages(tmp_path, storage):
    file = find_storage_file(write_bag(tmp_path / "bag", VIEWS[:4], storage=storage))
    content, messages, counts = file.read_bytes(), list(read_complete_messages(file)), []
    for size in np.sort(np.random.default_rng(0).integers(len(content), size=150)):
        file.write_bytes(content[:size])
        recovered = list(read_complete_messages(file))
        assert recovered == messages[: len(recovered)]
        counts.append(len(recovered))
    assert counts[-1] >= len(messages) - 3 > 15


@pytest.mark.slow
def test_unmerged_write_ahead_log_gives_a_warning_and_is_not_modified(tmp_path):
    file = find_storage_file(write_bag(tmp_path / "bag", VIEWS, storage="sqlite3"))
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(
            "INSERT INTO messages (topic_id, timestamp, data) SELECT topic_id, timestamp, data FROM messages LIMIT 1"
        )
        killed_bag = shutil.copytree(file.parent, tmp_path / "killed")
    contents = {path: path.read_bytes() for path in killed_bag.iterdir()}
    recording, views = read_recording(killed_bag)
    assert len(views) == len(VIEWS)
    assert f"{file.name}-wal are not read" in recording.list_warnings()[0]
    assert {path: path.read_bytes() for path in killed_bag.iterdir()} == contents


@pytest.mark.slow
def test_truncated_sqlite_bag_yields_its_first_third(tmp_path):
    small_image = Picture(np.ones((30, 30), np.float32), DEPTH_CAMERA)
    views = [View(Frame(0.1 * step, small_image), np.eye(4)) for step in range(1000)]
    file = find_storage_file(write_bag(tmp_path / "bag", views, storage="sqlite3"))
    with contextlib.closing(sqlite3.connect(file)) as database:
        query = "SELECT name, type, data FROM messages JOIN topics ON topics.id = topic_id ORDER BY messages.id"
        messages = database.execute(query).fetchall()
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 3])
    recovered = list(read_complete_messages(file))
    assert len(recovered) > 0.3 * len(messages)
    assert recovered == messages[: len(recovered)]
