import dataclasses
import math

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import Quaternion, Vector3
from mint_msgs import msg as mint_msgs
from nav_msgs import msg as nav_msgs
from rclpy.serialization import deserialize_message, serialize_message
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import BatteryState, CompressedImage
from visualization_msgs.msg import Marker

from mint_ros.core.geometry import Box, Pinhole
from mint_ros.elicit.messages import Answer, Decision, Proposition, Query, QueryState, Reply
from mint_ros.messages import (
    ArmOrder,
    Battery,
    CameraState,
    ColourVideo,
    Command,
    CommandType,
    Finding,
    FlightState,
    Floor,
    FloorMap,
    Frame,
    GimbalCommand,
    GimbalState,
    Heartbeat,
    Instruction,
    MapUpdate,
    Odometry,
    Opening,
    Phase,
    Picture,
    Proposals,
    Route,
    Setpoint,
    Stage,
    Status,
    Surroundings,
    ThermalVideo,
    Track,
    Tracks,
    VehicleState,
    VisualOdometry,
)
from mint_ros.nodes import cameras, interfaces, markers, message_conversion, standard_conversions
from mint_ros.nodes.topics import TOPICS
from mint_ros.perception.splats.messages import PlaceRequest, PoseRequest, SplatView

RANDOM = np.random.default_rng(0)
CAPSULES, FIRES = np.float32([[1, 2, 0, 1, 2, 2, 3]]), np.float32([[1, 2, 1, 3]])
PROPOSITION = Proposition(
    "k", "blocked", "Is it shut?", "gap", (Box((0, 1, 2), (4, 5, 6)),), ((1, 2, 3), (4, 5, 6)), b"jpg"
)
QUERY = Query(1, 2, QueryState.OPEN, PROPOSITION, "go round", "go through", 1.5, 21.5, "why")
FINDING = Finding(np.int64(3), (1.0, np.float32(2), 0.25), np.float32(0.5), 12.35, b"jpg")
STATUS = Status(2.0, Phase.RETURNING, "found all", 12, (FINDING,), ())
FLOOR = np.uint8([[Floor.UNSEEN, Floor.SEEN], [Floor.SOLID, Floor.SOLID], [Floor.SEEN, Floor.UNSEEN]])
STOREYS = np.stack([FLOOR, np.full_like(FLOOR, Floor.VOID)])
FLOOR_MAP = FloorMap(1.0, 0.25, np.float32([0, 3]), STOREYS, 10 * STOREYS, STOREYS == 2, FIRES)
CELLS = RANDOM.integers(0, 255, (2, 3, 4, 4, 4), np.uint8)
DECISION = Decision(
    np.float32([[1, 2], [3, 4]]).T, np.float32([0.5, 0.5]), np.array([[True, False]]), (PROPOSITION,), ("a", "b")
)
EXAMPLES = [
    Odometry(0.05, np.array([1.0, 2, 3]), np.array([0.5, -1, 0.2]), 2.5),
    VisualOdometry(0.05, np.array([1.0, 2, 3]), np.array([0.5, -1, 0.2]), 2.5, 0.2, -0.3),
    ArmOrder(1.5),
    CameraState("no usable image"),
    GimbalCommand(1.5, -0.5),
    GimbalState(1.5, 0.25),
    PoseRequest("console", (1, 2, 3), 0.5, -0.25),
    PlaceRequest("query 1", Box((0, 1, 2), (4, 5, 6))),
    SplatView("console", (1, 2, 3), 0.5, -0.25, b"jpg"),
    FlightState(1.5, ("pose_jump",), True),
    Instruction("try the café"),
    Heartbeat(),
    Command(CommandType.HOLD),
    dataclasses.replace(STATUS, alarms=("no_route",), proposals=Proposals("the office is unseen", 1, 2, 3, 4)),
    VehicleState(1.5, Stage.NOT_READY, "no heartbeat"),
    ColourVideo(0.4, b"jpg"),
    ThermalVideo(0.4, b"png"),
    Battery(1.0, 0.5),
    Setpoint(0.1, np.array([1.0, 0, -0.5]), 0.3),
    Route(1.0, np.array([[1.0, 2, 3], [4, 5, 0]]), np.array([-3.0, 1])),
    Route(1.0, np.zeros((0, 3)), np.zeros(0)),
    Route(1.0, np.ones((3, 3)), np.array([-3.0, 1, 2]), np.array([-1.39, 0, 1.04])),
    Surroundings(0.2, np.array([1.0, 2, 0]), 0.1, CELLS[0, 0] % 3, np.float32([[1, 2, 3]]), CAPSULES, np.True_),
    MapUpdate(0.4, 0.2, np.int32([[0, 1, 2], [3, 4, 5]]), CELLS, np.float32([0, 3]), FIRES, CAPSULES, (0.5, 0.25, 0)),
    MapUpdate(0.4, 0.2, np.empty((0, 3), np.int32), CELLS[:0], np.float32([0]), FIRES[:0], CAPSULES[:0]),
    dataclasses.replace(STATUS, openings=(Opening((1, 2, 3), "width", 0.5, True),), search_complete=True),
    FLOOR_MAP,
    Tracks(1.0, (Track(1, (1, 2, 3), (0.5, 1.5, 0.25), 0.75, True, b""),)),
    STATUS,
    DECISION,
    dataclasses.replace(DECISION, t=3.0, replies_heard=2, map=np.ones((2, 3, 3), np.uint8), map_extent=(3, 2.5)),
    QUERY,
    dataclasses.replace(QUERY, state=QueryState.ANSWERED, reply=Reply.UNSURE, closed_s=4.0),
    *(Answer(7, reply) for reply in Reply),
]


def round_trip_message(message):
    return deserialize_message(serialize_message(message), type(message))


def assert_deep_equal(actual, expected):
    if dataclasses.is_dataclass(expected):
        assert type(actual) is type(expected)
        for field in dataclasses.fields(expected):
            assert_deep_equal(getattr(actual, field.name), getattr(expected, field.name))
    elif isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            assert_deep_equal(*pair)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_allclose(actual, expected, atol=1e-12, strict=True)
    else:
        assert actual == (pytest.approx(expected) if isinstance(expected, float) else expected)


@pytest.mark.parametrize("value", EXAMPLES, ids=lambda value: type(value).__name__)
def test_message_round_trips_through_serialization(value):
    topic, *other_topics = TOPICS[type(value)]
    assert_deep_equal(topic.decode(round_trip_message(topic.encode(value))), value)
    assert all(
        isinstance(round_trip_message(other_topic.encode(value)), other_topic.type)
        for other_topic in other_topics
        if not other_topic.decode
    )


def test_every_topic_type_has_an_example():
    assert {type(value) for value in EXAMPLES} | {Frame} == set(TOPICS)


@pytest.mark.parametrize("has_all_streams", [True, False])
def test_frame_round_trips_in_any_topic_order(has_all_streams):
    frame = Frame(0.2, Picture(np.float32([[1, np.inf, -np.inf], [np.nan, 2, 3]]), Pinhole.from_fov(3, 2)))
    if has_all_streams:
        frame = dataclasses.replace(
            frame,
            confidence=np.uint8([[0, 1, 2], [3, 4, 255]]),
            thermal=Picture(np.float32([[20, 36.5]]), Pinhole.from_fov(2, 1)),
            colour=Picture(RANDOM.integers(0, 255, (4, 6, 3), np.uint8), Pinhole.from_fov(6, 4)),
        )
    assembler = cameras.FrameAssembler()
    for topic in reversed(TOPICS[Frame]):
        if (message := topic.encode(frame)) is not None:
            assembler.add_message(topic.name, round_trip_message(message))
    assert_deep_equal(tuple(assembler.pop_frames()), (frame,))


def test_image_without_camera_info_is_logged_and_dropped(caplog):
    assembler = cameras.FrameAssembler()
    assembler.add_message(
        cameras.DEPTH.topic, cameras.DEPTH.encode_image(Frame(0, Picture(np.ones((2, 3)), Pinhole.from_fov(3, 2))))
    )
    assert assembler.pop_frames() == []
    assert "camera/depth/camera_info" in caplog.text


def test_odometry_twist_is_in_child_frame():
    flying_north_facing_north = Odometry(0, np.zeros(3), np.array([0.0, 2, 0]), math.pi / 2)
    linear = standard_conversions.encode_odometry(flying_north_facing_north).twist.twist.linear
    assert (linear.x, linear.y) == pytest.approx((2, 0))


def test_tilted_twist_is_rotated_to_world_frame():
    message = nav_msgs.Odometry()
    nose_down = math.radians(30)
    message.pose.pose.orientation = Quaternion(y=math.sin(nose_down / 2), w=math.cos(nose_down / 2))
    message.twist.twist.linear = Vector3(x=1.0)
    assert standard_conversions.decode_odometry(message).velocity == pytest.approx([math.cos(nose_down), 0, -0.5])


def test_invalid_measurements_raise_value_error():
    odometry = nav_msgs.Odometry()
    odometry.pose.pose.position.x = math.nan
    with pytest.raises(ValueError, match="not finite"):
        standard_conversions.decode_odometry(odometry)
    with pytest.raises(ValueError, match="from 0 to 1"):
        standard_conversions.decode_battery(BatteryState(percentage=87.0))


def test_occupancy_grid_has_rows_along_x():
    grid = standard_conversions.encode_occupancy_grid(FLOOR_MAP)
    assert (grid.info.width, grid.info.height) == (3, 2)
    assert list(grid.data) == [-1, 100, 0, 0, 100, -1]


def test_plan_pose_x_axis_is_viewing_direction():
    (stamped,) = standard_conversions.encode_route(
        Route(0.0, np.ones((1, 3)), np.array([math.pi / 2]), np.array([0.5]))
    ).poses
    q = stamped.pose.orientation
    assert Rotation.from_quat([q.x, q.y, q.z, q.w]).apply([1, 0, 0]) == pytest.approx([0, math.cos(0.5), math.sin(0.5)])


def test_query_region_markers_exist_only_while_open():
    (box,) = markers.make_query_markers(QUERY).markers
    assert (box.action, box.pose.position.x, box.scale.x) == (Marker.ADD, 2, 4)
    (box,) = markers.make_query_markers(dataclasses.replace(QUERY, state=QueryState.EXPIRED)).markers
    assert box.action == Marker.DELETE


@pytest.mark.parametrize(("code", "reply"), [(1, Reply.YES), (2, Reply.NO), (3, Reply.UNSURE)])
def test_numeric_reply_codes_decode_to_replies(code, reply):
    assert TOPICS[Answer][0].decode(mint_msgs.Answer(id=4, reply=code)) == Answer(4, reply)


def test_source_digest_changes_with_message_sources(tmp_path):
    source = tmp_path / "Answer.msg"
    source.write_text("uint32 id")
    original_digest = interfaces.compute_source_digest(tmp_path)
    assert interfaces.compute_source_digest(tmp_path) == original_digest
    source.write_text("uint64 id")
    assert interfaces.compute_source_digest(tmp_path) != original_digest


def test_compressed_colour_is_assembled_into_frame():
    camera = Pinhole.from_fov(4, 2)
    frame = Frame(1.0, Picture(np.ones((2, 4), np.float32), camera), colour=Picture(np.zeros((2, 4, 3)), camera))
    assembler = cameras.FrameAssembler()
    png = cv2.imencode(".png", np.full((2, 4, 3), (3, 2, 1), np.uint8))[1].tobytes()
    assembler.add_message(
        "camera/color/compressed", CompressedImage(header=message_conversion.make_header(1.0), format="png", data=png)
    )
    assembler.add_message(cameras.DEPTH.topic, cameras.DEPTH.encode_image(frame))
    for stream in (cameras.COLOUR, cameras.DEPTH):
        assembler.add_message(stream.info_topic, stream.encode_camera_info(frame))
    assert assembler.pop_frames()[0].colour.pixels[0, 0].tolist() == [1, 2, 3]
