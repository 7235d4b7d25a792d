"""Small scenes and camera trajectories, without vehicle dynamics, for testing and measuring detection."""

import math

import numpy as np

from mint_ros.core.capsules import compute_min_gaps
from mint_ros.core.geometry import compute_camera_pose
from mint_ros.perception.view import View
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.sensors import Sensors

SCENE_CENTRE = (12.0, 12.0)
HEIGHT_M = 1.4


def make_hall(**overrides):
    return Scenario.model_validate(
        {
            "format": 1,
            "name": "test",
            "size": [24.0, 24.0, 4.0],
            "home": {"at": [1.0, 1.0], "yaw_deg": 0},
            "battery_s": 100,
            "briefing": {"text": "Search."},
            **overrides,
        }
    )


def make_person(pose="lying", yaw_deg=30.0, at=SCENE_CENTRE):
    return {"id": f"at {at}", "at": at, "yaw_deg": yaw_deg, "pose": pose}


def make_decoy(kind, size, at=SCENE_CENTRE):
    return {"kind": kind, "at": at, "size": size}


def make_solid(low, high, kind="crate"):
    return {"kind": kind, "min": low, "max": high}


def make_facing_pose(bearing, distance, target=SCENE_CENTRE, yaw_offset=0.0):
    """Return the (3,) position (m) and yaw that face `target` from `bearing` and horizontal `distance`."""
    x, y = target[0] + distance * math.cos(bearing), target[1] + distance * math.sin(bearing)
    return np.array([x, y, HEIGHT_M]), bearing + math.pi + yaw_offset


def make_approach_poses(bearing, start=8.0, end=2.2, hover_s=3.0, target=SCENE_CENTRE):
    """Return poses at 5 Hz that fly towards `target` at 2 m/s, then hover facing it for `hover_s`."""
    distances = [*np.arange(start, end, -0.4), *[end] * round(hover_s * 5)]
    return [make_facing_pose(bearing, distance, target) for distance in distances]


class ViewGenerator:
    """Renders views from poses, with odometry noise and an adjustable drift."""

    def __init__(self, scenario, seed=0, colour=False):
        self.sensors, self.colour = Sensors(scenario, seed), colour
        self.rng = np.random.default_rng(seed)
        self.drift = np.zeros(3)
        self.frame_count = 0

    def render_view(self, position, yaw):
        frame = self.sensors.frame(
            position, yaw, t=0.2 * self.frame_count, colour=self.colour and self.frame_count % 2 == 0
        )
        self.frame_count += 1
        return View(frame, compute_camera_pose(position + self.drift + self.rng.normal(0, 0.02, 3), yaw))

    def feed_views(self, detector, poses):
        for pose in poses:
            detector.update(self.render_view(*pose))
        return detector


def sample_object(kind, rng):
    """Return scenario keys for a person in the pose `kind`, or for a heater or coveralls, at SCENE_CENTRE."""
    if kind == "heater":
        size = [rng.uniform(0.3, 1.8), rng.uniform(0.25, 0.7), rng.uniform(0.25, rng.choice([0.8, 1.8]))]
        return {"decoys": [make_decoy(kind, [*rng.permutation(size[:2]).tolist(), size[2]])]}
    if kind == "coveralls":
        return {"decoys": [make_decoy(kind, [*rng.permutation([1.5, 0.5]).tolist(), rng.uniform(0.1, 0.17)])]}
    return {"people": [make_person(kind, rng.uniform(0, 360))]}


def sample_clutter(rng, count):
    """Return `count` random posts and crates, from 1.2 to 4 m from SCENE_CENTRE."""
    boxes = []
    while len(boxes) < count:
        at, half_size = SCENE_CENTRE + rng.uniform(-4, 4, 2), rng.uniform(0.08, 0.7, 2)
        if np.linalg.norm(np.maximum(np.abs(at - SCENE_CENTRE) - half_size, 0)) > 1.0:
            height = float(rng.choice([0.4, 0.9, 3.0]))
            boxes.append(make_solid([*(at - half_size).tolist(), 0.0], [*(at + half_size).tolist(), height]))
    return boxes


def is_collision_free(scenario, position):
    low, high = scenario.obstacles.transpose(1, 0, 2)
    return not (np.linalg.norm(np.clip(position, low, high) - position, axis=1) < 0.35).any()


def compute_standoff(capsules, subject):
    """Return the minimum distance (m) from the person's axis that the (n, 7) keep-out `capsules` allow, to 4 cm."""
    offsets = np.stack(np.meshgrid(*[np.arange(-2.0, 2.0, 0.04)] * 2, np.arange(-0.8, 2.0, 0.04)), axis=-1)
    points = (subject.centre + offsets).reshape(-1, 3)
    points = points[points[:, 2] > subject.base_z + 0.3]
    allowed = points[compute_min_gaps(capsules, points) > 0]
    return min(np.linalg.norm(allowed - point, axis=1).min() for point in subject.axis)
