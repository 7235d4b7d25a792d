"""The neural and fused detectors, with the real model and with mocks."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from detection_scenes import ViewGenerator, make_approach_poses, make_decoy, make_facing_pose, make_hall, make_person

from mint_ros.errors import InputError
from mint_ros.perception import owl
from mint_ros.perception.people import PeopleFinder
from mint_ros.settings import Settings

load_cached_detector = cache(owl.OwlDetector)


class EmptyDetector:
    def __init__(self, *_):
        pass

    def detect(self, image, width):
        return np.empty((0, 4)), np.empty(0)

    def close(self):
        pass


class AlwaysPositiveDetector(EmptyDetector):
    """Reports a person at the centre of every image, with high probability."""

    def detect(self, image, width):
        return np.array([[0.2, 0.4, 0.8, 0.95]]), np.array([0.97])


def run_detection(monkeypatch, model, detector, scenario, poses, **frame_overrides):
    """Run `detector` over `poses`. Return the tracks that are not rejected, and the number of searched views."""
    monkeypatch.setattr(owl, "OwlDetector", model)
    generator, finder, searched_count = (
        ViewGenerator(scenario, colour=True),
        PeopleFinder(Settings(detector=detector)),
        0,
    )
    for pose in poses:
        view = generator.render_view(*pose)
        searched_count += len(finder.update(replace(view, frame=replace(view.frame, **frame_overrides))))
    finder.close()
    generator.sensors.close()
    return [track for track in finder.tracks if track.confidence >= 0.15], searched_count


@pytest.mark.slow
@pytest.mark.parametrize("detector", ["neural", "fused"])
def test_real_model_confirms_person_without_thermal_camera(monkeypatch, detector):
    poses = make_approach_poses(2.0, start=3.5)
    (track,), searched_count = run_detection(
        monkeypatch, load_cached_detector, detector, make_hall(people=[make_person()]), poses, thermal=None
    )
    assert track.inspected and track.confidence >= 0.8
    np.testing.assert_allclose(track.position, (12, 12, 0.15), atol=0.3)
    assert 0 < searched_count < len(poses) / 2


@pytest.mark.slow
def test_thermal_detection_is_confirmed_despite_neural_miss(monkeypatch):
    poses = make_approach_poses(2.0, start=4)
    (track,), searched_count = run_detection(
        monkeypatch, EmptyDetector, "fused", make_hall(people=[make_person()]), poses
    )
    assert track.inspected and track.confidence >= 0.8
    assert searched_count == len(poses)


@pytest.mark.slow
def test_fused_falls_back_to_thermal_without_colour(monkeypatch):
    (track,), _ = run_detection(
        monkeypatch,
        EmptyDetector,
        "fused",
        make_hall(people=[make_person()]),
        make_approach_poses(2.0, start=3),
        colour=None,
    )
    assert track.inspected and track.confidence >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("detector", "decoy_spec"),
    [
        ("fused", make_decoy("coveralls", (1.5, 0.5, 0.15))),
        ("fused", make_decoy("heater", (1.5, 0.5, 0.3))),
        ("neural", make_decoy("coveralls", (1.5, 0.5, 0.15))),
    ],
)
def test_neural_false_positive_does_not_confirm_decoy(monkeypatch, detector, decoy_spec):
    tracks, _ = run_detection(
        monkeypatch, AlwaysPositiveDetector, detector, make_hall(decoys=[decoy_spec]), [make_facing_pose(1.6, 2.2)] * 15
    )
    assert [track.confidence < 0.8 for track in tracks] == [True] * (detector == "neural")


@pytest.mark.slow
@pytest.mark.parametrize("ambient_c", [18, 33])
def test_fused_detector_confirms_a_person_at_room_temperature(monkeypatch, ambient_c):
    scenario = make_hall(ambient_c=ambient_c, people=[make_person() | {"surface_c": (ambient_c, ambient_c)}])
    (track,), _ = run_detection(
        monkeypatch, AlwaysPositiveDetector, "fused", scenario, [make_facing_pose(1.6, 2.2)] * 15
    )
    assert track.inspected and track.confidence >= 0.9


def test_model_load_error_names_remedy(tmp_path):
    with pytest.raises(InputError, match=r"detector_model: .*--detector thermal"):
        PeopleFinder(Settings(detector_model=str(tmp_path)))


def test_unsupported_torch_version_is_named_in_error(monkeypatch):
    monkeypatch.setattr(owl, "is_torch_available", lambda: False)
    with pytest.raises(InputError, match=r"newer torch than \d.*--detector thermal"):
        PeopleFinder(Settings())
