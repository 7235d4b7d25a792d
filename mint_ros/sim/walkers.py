"""Firefighters who walk back and forth along a path, and reverse to avoid the drone."""

import math
from dataclasses import replace

import numpy as np

from mint_ros.core.geometry import Array, compute_arc_lengths
from mint_ros.sim.human_model import Capsule, build_person_capsules
from mint_ros.sim.planar_transform import PlanarTransform
from mint_ros.sim.scenario import Person, Walker

MIN_DRONE_DISTANCE_M = 1.5
WALKERS_FILE = "walkers.csv"


class WalkerState:
    """One walker's position and direction on their path."""

    def __init__(self, walker: Walker, rng: np.random.Generator) -> None:
        self._path = np.array(walker.path)
        self._arc_lengths = compute_arc_lengths(self._path)
        self._arc_length_m, self._speed = 0.0, walker.speed_mps  # the speed is negative in reverse
        self._body_capsules = build_person_capsules(Person(id="walker", at=(0, 0), pose="standing"), rng)
        self._yaw = 0.0
        self.position: Array = self._path[0]

    def advance_by(self, duration_s: float, drone_position: Array) -> None:
        arc_length_m = float(np.clip(self._arc_length_m + self._speed * duration_s, 0, self._arc_lengths[-1]))
        position = np.array([np.interp(arc_length_m, self._arc_lengths, axis) for axis in self._path.T])
        if arc_length_m == self._arc_length_m or math.dist(position, drone_position[:2]) < min(
            MIN_DRONE_DISTANCE_M, math.dist(self.position, drone_position[:2])
        ):
            self._speed = -self._speed
        else:
            self._yaw = math.atan2(*(position - self.position)[::-1])
            self._arc_length_m, self.position = arc_length_m, position

    def get_capsules(self) -> list[Capsule]:
        """Return the body's capsules at the current position. The legs are not animated."""
        transform_points = PlanarTransform(self._yaw, (self.position[0], self.position[1])).transform_points
        return [
            replace(capsule, start=transform_points(capsule.start), end=transform_points(capsule.end))
            for capsule in self._body_capsules
        ]
