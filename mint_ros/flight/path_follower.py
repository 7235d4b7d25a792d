"""Follows a route by steering to a lookahead point, and decelerates before turns and the goal."""

import math

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import REST_PITCH_RAD, Array, compute_arc_lengths, wrap_angle
from mint_ros.messages import Odometry, Route

CRUISE_MPS = 0.97 * airframe.MAX_SPEED_MPS
CLIMB_MPS = 1.2
OUT_OF_VIEW_SPEED_MPS = 0.9  # when the direction of travel is outside the camera's field of view
MAX_LATERAL_ACCELERATION_MPS2 = 2.2
DECELERATION_MPS2 = 1.8
SPACING_M = 0.1
TURN_WINDOW_POINTS = 6  # a turn angle is measured over this many points on each side
GOAL_TOLERANCE_M = 0.08
MIN_LOOKAHEAD_M = 0.2


class PathFollower:
    """Tracks the progress along one route, and computes the velocity that follows it."""

    def __init__(self, route: Route) -> None:
        arc_lengths = compute_arc_lengths(route.points)
        sample_arc_lengths = np.linspace(0.0, arc_lengths[-1], math.ceil(arc_lengths[-1] / SPACING_M) + 1)
        self._points = np.stack([np.interp(sample_arc_lengths, arc_lengths, axis) for axis in route.points.T], axis=1)
        self._yaws = np.interp(sample_arc_lengths, arc_lengths, np.unwrap(route.yaws))
        pitches = np.full(len(arc_lengths), REST_PITCH_RAD) if route.pitches is None else route.pitches
        self._pitches = np.interp(sample_arc_lengths, arc_lengths, pitches)
        self._speeds = _compute_speed_profile(self._points, sample_arc_lengths)
        self._index = 0

    @property
    def gaze(self) -> tuple[float, float]:
        """The yaw and camera pitch (rad) at the route point nearest to the drone."""
        return self._yaws[self._index], self._pitches[self._index]

    def compute_velocity(self, odometry: Odometry, *, is_landing: bool) -> Array:
        """Return the (3,) velocity (m/s, map frame) towards the lookahead point."""
        offsets = self._points[self._index : self._index + 30] - odometry.position
        self._index += int(np.einsum("ij,ij->i", offsets, offsets).argmin())
        lookahead_steps = round((0.35 + 0.25 * math.hypot(*odometry.velocity)) / SPACING_M)
        lookahead_index = min(self._index + lookahead_steps, len(self._points) - 1)
        # Where the route doubles back, a point far along it can be at the drone's own position.
        while (
            lookahead_index < len(self._points) - 1
            and math.dist(self._points[lookahead_index], odometry.position) < MIN_LOOKAHEAD_M
        ):
            lookahead_index += 1
        offset = self._points[lookahead_index] - odometry.position
        distance = math.hypot(*offset)
        if distance < GOAL_TOLERANCE_M and not is_landing:
            return np.zeros(3)
        direction = offset / max(distance, 1e-6)
        speed = max(self._speeds[self._index], min(2 * distance, 0.6))
        speed = min(speed, CLIMB_MPS / max(abs(direction[2]), 1e-6))
        heading_error = abs(wrap_angle(math.atan2(direction[1], direction[0]) - odometry.yaw))
        if abs(direction[2]) < 0.9:
            out_of_view_weight = min(max((math.degrees(heading_error) - 45) / 35, 0.0), 1.0)
            speed = min(speed, CRUISE_MPS + out_of_view_weight * (OUT_OF_VIEW_SPEED_MPS - CRUISE_MPS))
        return direction * speed


def _compute_speed_profile(points: Array, arc_lengths: Array) -> Array:
    """Return the (n,) maximum speeds (m/s) that allow braking for every later turn and for the goal.

    Args:
        points: (n, 3) evenly spaced positions in m, map frame.
        arc_lengths: (n,) distance in m from the first point.
    """
    indices = np.arange(len(points))
    incoming = points - points[np.maximum(indices - TURN_WINDOW_POINTS, 0)]
    outgoing = points[np.minimum(indices + TURN_WINDOW_POINTS, len(points) - 1)] - points
    turn_angles = np.arctan2(
        np.linalg.norm(np.cross(incoming, outgoing), axis=1), np.einsum("ij,ij->i", incoming, outgoing)
    )
    squared_speeds = np.minimum(
        CRUISE_MPS**2,
        MAX_LATERAL_ACCELERATION_MPS2 * 2 * TURN_WINDOW_POINTS * SPACING_M / np.maximum(turn_angles, 1e-6),
    )
    squared_speeds[-1] = 0.0
    braking_terms = 2 * DECELERATION_MPS2 * arc_lengths
    return np.sqrt(np.maximum(np.minimum.accumulate((squared_speeds + braking_terms)[::-1])[::-1] - braking_terms, 0.0))
