"""Assigns the camera's yaw and pitch along a path."""

import math

import numpy as np

from mint_ros.core.geometry import REST_PITCH_RAD, Array
from mint_ros.core.jit import njit
from mint_ros.messages import Route

LOOKAHEAD_M = 1.8  # the camera turns before the drone reaches a corner
SPACING_M = 0.3
MIN_OFFSET_M = 0.3  # a nearer point gives no reliable direction, so the previous angle is retained
MAX_OFF_AXIS_RAD = math.radians(20)  # the camera stays at rest while a target is this near its axis


def make_route(now: float, waypoints: Array, yaw: float, target: Array | None = None) -> Route:
    """Return the route through (n, 3) waypoints (m), with the camera facing along it and finally at the
    (3,) `target`.
    """
    target = np.full(3, np.nan) if target is None else np.array(target, float)
    return Route(now, *_assign_camera_angles(np.array(waypoints, float), float(yaw), target))


@njit("float64(float64[::1])", cache=True)
def compute_pitch(offset: Array) -> float:
    """Return the camera pitch (rad) nearest to rest that has the point at this (3,) offset well in view."""
    elevation = math.atan2(offset[2], math.hypot(offset[0], offset[1]))
    return min(max(REST_PITCH_RAD, elevation - MAX_OFF_AXIS_RAD), elevation + MAX_OFF_AXIS_RAD)


@njit(cache=True)
def _assign_camera_angles(waypoints: Array, yaw: float, target: Array) -> tuple[Array, Array, Array]:
    arc_lengths = np.zeros(len(waypoints))
    arc_lengths[1:] = np.sqrt(((waypoints[1:] - waypoints[:-1]) ** 2).sum(axis=1)).cumsum()
    sample_lengths = np.unique(np.concatenate((arc_lengths, np.arange(0.0, arc_lengths[-1], SPACING_M))))
    points, offsets = np.empty((len(sample_lengths), 3)), np.empty((len(sample_lengths), 3))
    for axis in range(3):
        points[:, axis] = np.interp(sample_lengths, arc_lengths, waypoints[:, axis])
        offsets[:, axis] = np.interp(sample_lengths + LOOKAHEAD_M, arc_lengths, waypoints[:, axis]) - points[:, axis]
    yaws, pitches, pitch = np.empty(len(sample_lengths)), np.empty(len(sample_lengths)), REST_PITCH_RAD
    for index, offset in enumerate(offsets):
        if not np.isnan(target[0]) and sample_lengths[index] > arc_lengths[-1] - LOOKAHEAD_M / 2:
            offset = target - points[index]
            pitch = compute_pitch(offset)
        elif np.abs(offset).max() >= MIN_OFFSET_M:
            # The volume that the drone sweeps must be in view, so the pitch follows the slope.
            pitch = REST_PITCH_RAD + math.atan2(offset[2], math.hypot(offset[0], offset[1]))
        if math.hypot(offset[0], offset[1]) >= MIN_OFFSET_M:
            yaw = math.atan2(offset[1], offset[0])
        yaws[index], pitches[index] = yaw, pitch
    return points, yaws, pitches
