"""Detector plugins: the check before take-off, and failures in flight."""

import numpy as np
import pytest
from lockstep_missions import SMALL_ROOM, run_mission

from mint_ros import graph
from mint_ros.core.geometry import Pinhole, compute_camera_pose
from mint_ros.errors import InputError
from mint_ros.messages import Floor, FloorMap, Frame, Picture, Status
from mint_ros.perception.detectors import DETECTOR_ROLE, Detector, check_detector
from mint_ros.perception.people import PeopleFinder
from mint_ros.perception.view import View
from mint_ros.settings import Settings

BOX = (0.2, 0.2, 0.8, 0.8)


class ScriptedDetector(Detector):
    """Overwrites its input, then returns or raises `result`."""

    camera, range_m = "thermal", 3.5
    result = RuntimeError("no device")

    def __init__(self, settings): ...

    def detect(self, image, width):
        image[:] = 99
        if isinstance(self.result, BaseException):
            raise self.result
        return self.result


class IncompleteDetector(Detector):
    def __init__(self, settings): ...


DETECTOR_NAME = f"{__name__}:ScriptedDetector"


def run_people_finder(monkeypatch, result):
    """Return the finder, and the views that it searched in 2 s in front of a wall at 15 degrees Celsius."""
    monkeypatch.setattr(ScriptedDetector, "result", result)
    finder, searched_views = PeopleFinder(Settings(detector=DETECTOR_NAME)), []
    for t in np.arange(0, 2, 0.2):
        depth, thermal = (Picture(np.full((48, 64), value, np.float32), Pinhole.from_fov(64, 48)) for value in (7, 15))
        view = View(Frame(t, depth, thermal=thermal), compute_camera_pose(np.array([1.0, 1.0, 1.4]), 0.0))
        searched_views += finder.update(view)
    finder.close()
    return finder, searched_views


@pytest.mark.parametrize("name", DETECTOR_ROLE.built_ins)
def test_built_in_detector_is_checked_without_loading_its_model(name):
    check_detector(Settings(detector=name, detector_model="/absent"))


@pytest.mark.parametrize(
    "attributes, expected_message",
    [
        ({"camera": "lidar"}, "camera = 'lidar'"),
        ({"camera": None}, "camera = None"),
        ({"range_m": 50}, "range_m = 50. Set it to a number from 3 to 6"),
        ({"range_m": 1.0}, "range_m = 1.0"),
        ({"range_m": float("nan")}, "range_m = nan"),
        ({"range_m": "4"}, "range_m = '4'"),
        ({"calibration": (1, 0)}, "calibration"),
    ],
)
def test_invalid_declaration_is_rejected_before_take_off(monkeypatch, attributes, expected_message):
    for name, value in attributes.items():
        monkeypatch.setattr(ScriptedDetector, name, value)
    with pytest.raises(InputError, match=f"^detector: .*{expected_message}"):
        graph.check_plugins(Settings(detector=DETECTOR_NAME))


def test_incomplete_detector_is_rejected_with_its_missing_members():
    with pytest.raises(
        InputError, match=r"attribute camera and no method detect\(image, width\) and no attribute range"
    ):
        check_detector(Settings(detector=f"{__name__}:IncompleteDetector"))


def test_thermal_plugin_is_rejected_without_thermal_camera():
    with pytest.raises(InputError, match="needs the thermal camera"):
        check_detector(Settings(detector=DETECTOR_NAME, thermal=False))


@pytest.mark.parametrize("result", [([], []), ([BOX], [0.1])])
def test_valid_result_marks_unmodified_view_searched_within_declared_range(monkeypatch, result):
    finder, searched_views = run_people_finder(monkeypatch, result)
    assert searched_views
    assert all((view.frame.thermal.pixels == 15).all() for view in searched_views)
    assert (finder.range_m, finder.requires_colour) == (3.5, False)


@pytest.mark.parametrize(
    "result",
    [
        None,
        RuntimeError("no device"),
        SystemExit(1),
        "ok",
        [],
        ([BOX], []),
        ([BOX], [float("nan")]),
        ([BOX], [95]),
        ([(10, 10, 50, 40)], [0.9]),
        ([(0.8, 0.2, 0.2, 0.8)], [0.9]),
        ([(0.2, 0.2, float("nan"), 0.8)], [0.9]),
        ([BOX] * 1000, [0.9] * 1000),
    ],
)
def test_failure_or_malformed_result_searches_nothing_and_is_logged_once(monkeypatch, caplog, result):
    finder, searched_views = run_people_finder(monkeypatch, result)
    assert not searched_views
    assert not finder.tracks
    assert len(caplog.records) == (result is not None)


@pytest.mark.slow
def test_mission_with_failing_detector_returns_home_with_floor_unsearched(tmp_path):
    result = run_mission(tmp_path, SMALL_ROOM, detector=DETECTOR_NAME, strategy="never")
    assert result.score.failures == ["missed worker"]
    assert not result.last_messages[Status].search_complete
    floor_map = result.last_messages[FloorMap]
    assert np.count_nonzero(floor_map.floor == Floor.SEEN) * floor_map.resolution**2 < 2  # the pad
