"""The vision-language model detector, against a mock server on loopback."""

import json
from dataclasses import replace

import numpy as np
import pytest
from detection_scenes import ViewGenerator, make_approach_poses, make_hall, make_person
from llm_servers import ScriptedServer, make_error_handler, make_reply_handler

from mint_ros.errors import InputError
from mint_ros.perception.detectors import DETECTOR_ROLE, load_detector_class
from mint_ros.perception.people import PeopleFinder
from mint_ros.settings import Settings

CENTRE_BOX = {"left": 370, "top": 130, "right": 630, "bottom": 870, "chance": 1.0}


def run_vlm_detection(handler, smoke=(), **frame_overrides):
    """Approach a person. Return the tracks that are not rejected, the number of searched views, and the requests."""
    with ScriptedServer(handler) as server:
        finder = PeopleFinder(Settings(detector="vlm", llm_model="eyes", llm_url=server.url))
        generator, searched_count = (
            ViewGenerator(make_hall(people=[make_person("standing")], smoke=smoke), colour=True),
            0,
        )
        for pose in make_approach_poses(2.0, start=3.0, hover_s=3.0):
            view = generator.render_view(*pose)
            searched_count += len(finder.update(replace(view, frame=replace(view.frame, **frame_overrides))))
        finder.close()
        generator.sensors.close()
    return [track for track in finder.tracks if track.confidence >= 0.15], searched_count, server.requests


@pytest.mark.slow
def test_vlm_boxes_become_tracks():
    (track,), searched_count, requests = run_vlm_detection(
        make_reply_handler(json.dumps({"people": [CENTRE_BOX]})), thermal=None
    )
    assert track.inspected and track.confidence >= 0.8
    np.testing.assert_allclose(track.position, (12, 12, 0.9), atol=0.4)
    assert searched_count
    assert "data:image/" in str(vars(requests[0]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "handler",
    [
        make_error_handler(400),
        make_reply_handler("no idea"),
        make_reply_handler(json.dumps({"people": [CENTRE_BOX | {"left": 900}]})),
    ],
)
def test_failed_request_marks_no_view_searched(handler):
    tracks, searched_count, requests = run_vlm_detection(handler, thermal=None)
    assert requests
    assert (tracks, searched_count) == ([], 0)


@pytest.mark.slow
def test_thermal_detection_continues_when_vlm_fails():
    (track,), _, _ = run_vlm_detection(make_error_handler(400))
    assert track.inspected and track.confidence >= 0.8


@pytest.mark.slow
def test_vlm_miss_in_smoke_does_not_lower_thermal_confidence():
    smoke = [{"min": [0, 0, 0], "max": [24, 24, 3], "density": 1.8}]
    (track_after_error,), _, _ = run_vlm_detection(make_error_handler(400), smoke)
    (track_after_miss,), _, requests = run_vlm_detection(make_reply_handler(json.dumps({"people": []})), smoke)
    assert len(requests) > 2
    assert track_after_miss.confidence == track_after_error.confidence >= 0.5


def test_vlm_detector_requires_llm_model():
    with pytest.raises(InputError, match="llm_model"):
        PeopleFinder(Settings(detector="vlm"))


@pytest.mark.parametrize("detector", DETECTOR_ROLE.built_ins)
@pytest.mark.parametrize("has_thermal", [False, True])
def test_confidence_calibration_is_monotonic(detector, has_thermal):
    calibration = load_detector_class(detector).calibration
    probabilities = [calibration.calibrate_confidence(raw, has_thermal=has_thermal) for raw in np.linspace(0, 1, 50)]
    assert probabilities == sorted(probabilities)
    assert 0 <= probabilities[0] < 0.15 < 0.8 < probabilities[-1] < 1
