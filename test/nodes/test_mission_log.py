"""mission.mcap is a standard bag, readable at all times and by later versions."""

import json
import os
import resource
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock
from mcap.writer import Writer
from message_builders import BRIEF, make_finding, make_floor_map, make_query, make_searched_update, make_status
from mission_process import SMALL_ROOM, read_report
from plyfile import PlyData
from ros_graph import wait_until
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from mint_ros.bringup import preflight
from mint_ros.cli import main
from mint_ros.elicit.messages import Answer, Reply
from mint_ros.errors import InputError
from mint_ros.mapping.grid import SMOKE_CORE, VISITED, CellGrid
from mint_ros.messages import Battery, Command, CommandType, MapUpdate, Odometry, Route, Status
from mint_ros.nodes.mission_log.log_recorder import MissionLogRecorder
from mint_ros.nodes.mission_log.reader import read_messages
from mint_ros.nodes.mission_log.replay import ResumedLog, rebuild_record
from mint_ros.nodes.mission_log.schema import METADATA_NAME, LogMetadata
from mint_ros.perception.splats import files
from mint_ros.perception.splats.component import LOCK_FILE
from mint_ros.perception.splats.model import make_isotropic_gaussians
from mint_ros.settings import Settings

MISSION_MESSAGES = [
    Odometry(0.0, np.array([1.5, 1.5, 0.1]), np.zeros(3), 0.0),
    Battery(0.0, 1.0),
    make_searched_update(1.0, (0.0, 0.0), (4.0, 4.0)),
    make_floor_map(),
    make_status(1.0),
    Route(1.0, np.ones((2, 3)), np.zeros(2)),
    make_query(),
    Answer(1, Reply.NO),
    make_query(revision=2, reply=Reply.NO),
    make_status(2.0, make_finding()),
    Command(CommandType.HOLD),
    make_status(5.0, make_finding()),
    make_status(5.1, make_finding(), make_finding(2, (3.0, 6.0))),
    make_query(2, 3, text="Is anyone in the café?", t=6.0),
]


def record_messages(output_directory, messages=MISSION_MESSAGES):
    recorder = MissionLogRecorder(BRIEF, Settings(out=output_directory))
    for message in messages:
        recorder.receive(message)
    return recorder


def test_log_is_readable_by_rosbags(tmp_path):
    record_messages(tmp_path).close()
    with AnyReader([tmp_path / "mission.mcap"]) as bag:
        logged_messages = [
            (connection.topic, bag.deserialize(data, connection.msgtype)) for connection, _, data in bag.messages()
        ]
    topics = {"/odom", "/battery", "/plan", "/map", "/floor_map", "/markers", "/status", "/commands", "/mint/answers"}
    assert dict(logged_messages).keys() == topics | {"/mint/queries", "/map_updates"}
    assert dict(logged_messages)["/mint/queries"].text == "Is anyone in the café?"
    assert dict(logged_messages)["/odom"].pose.pose.position.x == 1.5
    image_sizes = [
        len(finding.picture.data)
        for topic, message in logged_messages
        if topic == "/status"
        for finding in message.people
    ]
    assert np.count_nonzero(image_sizes) == 2 < len(image_sizes)


def test_queries_answers_and_findings_are_saved_immediately(tmp_path):
    recorder = record_messages(tmp_path, [])
    for message in MISSION_MESSAGES:
        recorder.receive(message)
        saved_record = rebuild_record(tmp_path)
        assert saved_record.queries == recorder.record.queries
        assert saved_record.status.people == recorder.record.status.people
    assert main(["report", str(tmp_path)]) == 0
    assert read_report(tmp_path) == recorder.record.build_report()
    assert "2 people found" in (tmp_path / "report.html").read_text()


def test_final_page_is_written_immediately_and_updated_after_splats_save(tmp_path, monkeypatch):
    monkeypatch.setattr("mint_ros.nodes.mission_log.log_recorder.SPLATS_WAIT_S", 600)
    recorder, page = record_messages(tmp_path, MISSION_MESSAGES[:10]), tmp_path / "report.html"
    floor = np.mgrid[0:12:0.1, -2:8:0.1, 0:1].reshape(3, -1).T
    with ThreadPoolExecutor() as pool, FileLock(tmp_path / LOCK_FILE):
        close_future = pool.submit(recorder.close)
        wait_until(page.exists)
        assert "1 person found" in page.read_text() and not close_future.done()
        splats = make_isotropic_gaussians(floor, np.full(len(floor), 0.08), np.ones_like(floor), 0.95)
        files.save_splats(tmp_path, splats, np.array([[7.0, 1.6, 2.0]]))
    assert "Rendered from the 3D map" in page.read_text()


@pytest.mark.slow
def test_truncated_log_yields_all_preceding_messages(tmp_path, caplog):
    record_messages(tmp_path, [])
    path = tmp_path / "mission.mcap"
    header_size = path.stat().st_size
    record_messages(tmp_path).close()
    log_bytes, message_types, counts = path.read_bytes(), [type(message) for _, message in read_messages(path)], []
    for size in sorted([*np.random.default_rng(0).integers(header_size, len(log_bytes), 60), len(log_bytes) - 3]):
        path.write_bytes(log_bytes[:size])
        counts.append(len(read_types := [type(message) for _, message in read_messages(path)]))
        assert read_types == message_types[: len(read_types)]
    assert counts == sorted(counts)
    assert counts[-1] == len(message_types)
    assert not caplog.text


def test_corrupt_log_warns_and_preserves_more_complete_report(tmp_path, caplog):
    record_messages(tmp_path).close()
    path, original_report = tmp_path / "mission.mcap", (tmp_path / "report.html").read_bytes()
    corrupted = bytearray(path.read_bytes())
    corrupted[len(corrupted) // 4 : len(corrupted) // 2] = b"x" * (len(corrupted) // 2 - len(corrupted) // 4)
    path.write_bytes(corrupted)
    for _ in range(2):
        assert main(["report", str(tmp_path)]) == 0
    assert "is damaged" in caplog.text
    assert len(read_report(tmp_path)["people"]) < 2
    assert (tmp_path / "fuller.report.html").read_bytes() == original_report


def test_restarted_recorder_continues_log_without_duplicate_output(tmp_path, capsys):
    first_recorder = record_messages(tmp_path)
    with (tmp_path / "mission.mcap").open("ab") as file:
        file.write(b"\x06\xff\x01")
    capsys.readouterr()
    second_recorder = record_messages(tmp_path, [])
    assert read_report(tmp_path) == first_recorder.record.build_report()
    for message in (make_query(), make_query(revision=2, reply=Reply.NO), MISSION_MESSAGES[-2]):
        second_recorder.receive(message)
    assert not capsys.readouterr().out
    second_recorder.receive(make_query(2, 4, Reply.YES))
    second_recorder.close()
    assert [logged_query.reply for logged_query in rebuild_record(tmp_path).queries.values()] == [Reply.NO, Reply.YES]
    assert rebuild_record(tmp_path).status.people == (make_finding(), make_finding(2, (3.0, 6.0)))


def write_status_log(path, finding_field="float64 confidence", topic="/status"):
    """Write a log with one Status that has few fields, as another version might have defined it."""
    definition = f"string phase\nFinding[] people\n{'=' * 80}\nMSG: mint_msgs/Finding\n{finding_field}\nint32 id\n"
    store, name = get_typestore(Stores.EMPTY), "mint_msgs/msg/Status"
    store.register(get_types_from_msg(definition, name))
    stored = store.types[name]("searching", [store.types["mint_msgs/msg/Finding"](0.9, 7)])
    writer = Writer(str(path))
    writer.start("ros2")
    writer.add_metadata(METADATA_NAME, LogMetadata(BRIEF, 0.0).to_dict())
    channel = writer.register_channel(topic, "cdr", writer.register_schema(name, "ros2msg", definition.encode()))
    writer.add_message(channel, 0, bytes(store.serialize_cdr(stored, name)), 0)
    writer.finish()


def test_log_with_missing_fields_loads_with_defaults(tmp_path):
    write_status_log(tmp_path / "mission.mcap")
    loaded_status = rebuild_record(tmp_path).status
    assert [(finding.id, finding.confidence) for finding in loaded_status.people] == [(7, 0.9)]
    assert (loaded_status.keep_out, loaded_status.search_complete) == ((), False)


@pytest.mark.parametrize(
    ("renamed", "expected"),
    [({"finding_field": "float64 score"}, "field mint_msgs/msg/Finding.score"), ({"topic": "/state"}, "topic /state")],
)
def test_renamed_field_or_topic_is_rejected(tmp_path, capsys, renamed, expected):
    write_status_log(tmp_path / "mission.mcap", **renamed)
    assert main(["report", str(tmp_path)]) == 2
    assert f"mission.mcap: stored {expected} is unknown" in capsys.readouterr().err
    assert not (tmp_path / "report.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_map_increment_is_lost_by_merging_restarting_or_resuming(tmp_path, seed):
    rng, expected, updates = np.random.default_rng(seed), CellGrid(BRIEF.size), []
    for t in np.arange(50) * 0.4:
        blocks = np.unique(rng.integers(0, 3, (4, 3)), axis=0)
        cells = rng.integers(0, 200, (len(blocks), 3, 4, 4, 4), np.uint8)
        updates.append(replace(expected.make_update(t, blocks, shift=(0.1, 0.2, 0.0)), cells=cells))
        expected.apply_update(updates[-1])

    def record_updates(update_batch):
        return record_messages(
            tmp_path / "first", [message for update in update_batch for message in (make_status(update.t), update)]
        )

    record_updates(updates[:20]).step(8.0)  # killed with increments that it has not stored
    record_updates(updates[10:]).close()  # the topic's history overlaps the log
    assert 4 <= len(list(read_messages(tmp_path / "first" / "mission.mcap", [MapUpdate]))) <= 7
    ResumedLog(tmp_path / "first", BRIEF, 0.25).write_log(tmp_path / "second")
    np.testing.assert_array_equal(rebuild_record(tmp_path / "first").grid.channels, expected.channels)
    expected.flags[expected.flags & SMOKE_CORE > 0] &= ~np.uint8(VISITED)  # an order to enter smoke does not carry over
    np.testing.assert_array_equal(rebuild_record(tmp_path / "second").grid.channels, expected.channels)
    ((_, resumed_update),) = read_messages(tmp_path / "second" / "mission.mcap", [MapUpdate])
    assert resumed_update.shift == (0, 0, 0) and resumed_update.t < 0
    with pytest.raises(InputError, match=r"resolution of 0\.2 m, but radius_m 0\.1 needs 0\.1 m"):
        ResumedLog(tmp_path / "first", BRIEF, 0.1)


def test_searched_points_exclude_unconfirmed_detection_on_same_storey(tmp_path):
    detections = make_finding(1, (2.0, 2.0)), make_finding(2, (5.0, 5.0), base_z=3.0)
    record_messages(
        tmp_path, [make_searched_update(1.0, (0, 0), (8, 8)), make_status(2.0, possible_people=detections)]
    ).close()
    original_bytes = (tmp_path / "searched.ply").read_bytes()
    vertices = PlyData.read(tmp_path / "searched.ply")["vertex"]
    points = np.column_stack([vertices[axis] for axis in "xyz"])
    distances = [np.linalg.norm(points - (*detection.position[:2], 0), axis=1).min() for detection in detections]
    assert distances[0] > 1.0 and distances[1] < 0.2
    (tmp_path / "searched.ply").unlink()
    assert main(["report", str(tmp_path)]) == 0
    assert (tmp_path / "searched.ply").read_bytes() == original_bytes


def test_repeated_answers_and_statuses_are_rate_limited(tmp_path):
    recorder = record_messages(tmp_path)
    for index in range(3000):
        recorder.receive(Answer(index % 50, (Reply.YES, Reply.NO)[index % 3 == 0]))
        recorder.receive(replace(MISSION_MESSAGES[-2], t=6 + index / 1000))
        recorder.step(6 + index / 1000)
    recorder.close()
    counts = Counter(type(message) for _, message in read_messages(tmp_path / "mission.mcap"))
    assert 3 <= counts[Answer] < 70
    assert counts[Status] < 40


def test_full_disk_raises_alarm_and_recovers_without_data_loss(tmp_path, capsys):
    recorder = record_messages(tmp_path, MISSION_MESSAGES[:5])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # The kernel now fails writes partway through, as it does on a full disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(tmp_path / "mission.mcap") + 100, limits[1]))
    try:
        for message in MISSION_MESSAGES[5:]:
            recorder.receive(message)
        recorder.step(6.0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Cannot write mission.mcap (File too large)" in recorder.alarms
    assert not rebuild_record(tmp_path).queries
    recorder.step(12.0)
    assert not recorder.alarms
    assert rebuild_record(tmp_path).build_report() == read_report(tmp_path) == recorder.record.build_report()


def test_prepare_launch_rejects_full_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(preflight, "MIN_FREE_BYTES", 2 * shutil.disk_usage(tmp_path).total)
    with pytest.raises(InputError, match="MB free"):
        preflight.prepare_launch(SMALL_ROOM, Settings(out=tmp_path / "new" / "run"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("content", [None, b"", b"some other file", "newer"])
def test_report_rejects_invalid_log_and_preserves_existing_report(tmp_path, capsys, content):
    (tmp_path / "report.json").write_text(json.dumps({"kept": True}))
    if content == "newer":
        writer = Writer(str(tmp_path / "mission.mcap"))
        writer.start("ros2")
        writer.add_metadata(METADATA_NAME, {"format": "3"})
        writer.finish()
    elif content is not None:
        (tmp_path / "mission.mcap").write_bytes(content)
    assert main(["report", str(tmp_path)]) == 2
    assert "mission.mcap: " in capsys.readouterr().err
    assert read_report(tmp_path) == {"kept": True}
