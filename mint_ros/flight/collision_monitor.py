"""The collision monitor: limits the approach speed to each obstacle, so that the drone can always stop before it."""

import math
from typing import NamedTuple

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.capsules import get_nearest_on_segment
from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.messages import Surroundings, Voxel

BRAKING_MPS2 = 2.4
REACTION_S = 0.2  # from a setpoint to the airframe's response
DAMPING_S = 0.08  # each gap is reduced by this much of the present approach speed, which prevents overshoot
SMOKE_SPEED_MPS = 0.8
CREEP_SPEED_MPS = 0.4  # in dense smoke without a thermal camera
LOCAL_MAP_TIMEOUT_S = 1.0  # maximum age of the local map; the drone stops if it is older
# Beyond the drone's radius, at rest. They cover the error of the filtered pose and of a surface point.
SURFACE_MARGIN_M = 0.065
UNKNOWN_MARGIN_M = 0.06  # to the centre of a voxel
# A protruding corner can be several cm nearer than its voxel's point, so a surface within this margin also repels.
REPULSION_MARGIN_M, REPULSION_GAIN_PER_S = 0.16, 4.0
RETREAT_GAIN_PER_S, MAX_RETREAT_MPS = 4.0, 0.4  # away from whatever is inside its margin
GROUND_THICKNESS_M = 0.2  # while landing, obstacles this near the ground's height are the ground
TOUCHDOWN_MPS = 0.4
TOUCHDOWN_HEIGHT_M = 0.5
MAX_PROJECTIONS = 16
TOLERANCE_MPS = 0.02
BLOCKED_FRACTION = 0.3  # of the desired speed; with less progress than this, the obstacle is reported
_FREE, _UNKNOWN = int(Voxel.FREE), int(Voxel.UNKNOWN)


class SafeVelocity(NamedTuple):
    """The monitor's result, in the map frame."""

    velocity: Array  # (3,) m/s
    obstacle: Array | None  # (3,) m: the surface or unknown voxel that blocks the drone; observing it may clear it


@njit("float64(float64)", cache=True)
def compute_max_stoppable_speed(distance_m: float) -> float:
    """Return the highest speed (m/s) from which the drone stops within `distance_m`."""
    lag = BRAKING_MPS2 * REACTION_S
    return math.sqrt(lag * lag + 2 * BRAKING_MPS2 * max(distance_m, 0.0)) - lag


def compute_max_descent_speed(height_m: float) -> float:
    """Return the fastest descent (m/s) from this height above the ground that still touches down softly."""
    return TOUCHDOWN_MPS + compute_max_stoppable_speed(height_m - TOUCHDOWN_HEIGHT_M) / 2


class CollisionMonitor:
    """Limits the velocity component towards each surface point, unknown voxel and keep-out zone.

    The desired velocity is projected onto those limits. This one rule slows and centres the drone in a narrow
    opening, deflects it along a wall, and moves it out of a safety margin.
    """

    def __init__(self, local_map: Surroundings) -> None:
        self.local_map = local_map
        self._points, self._voxels = np.array(local_map.points, np.float32), np.array(local_map.voxels)
        self._unknown = _find_unknown_boundary(self._voxels, np.array(local_map.origin, float), local_map.resolution)
        self._keep_out = np.array(local_map.keep_out, float)
        self._bounds = np.array(
            [local_map.origin, local_map.origin + np.multiply(local_map.voxels.shape, local_map.resolution)]
        )

    def compute_safe_velocity(
        self,
        desired: Array,
        position: Array,
        velocity: Array,
        now: float,
        *,
        is_landing: bool = False,
        is_creeping: bool = False,
    ) -> SafeVelocity:
        """Return the safe velocity nearest to `desired`. All three vectors are (3,), in the map frame."""
        local_map, speed = self.local_map, math.hypot(*desired)
        if speed < 1e-6 or now - local_map.t > LOCAL_MAP_TIMEOUT_S:
            return SafeVelocity(np.zeros(3), None)
        max_speed, min_z = min(local_map.top_speed, SMOKE_SPEED_MPS if local_map.in_smoke else math.inf), -math.inf
        if is_creeping:
            max_speed = min(max_speed, CREEP_SPEED_MPS)
        if is_landing:
            # The limit holds sideways too, or a correction to the pose would make the drone skid.
            max_speed = min(max_speed, compute_max_descent_speed(position[2] - local_map.ground_z))
            min_z = local_map.ground_z + GROUND_THICKNESS_M
        obstacles = self._points, self._unknown, self._keep_out, self._bounds
        limits = _compute_limits(position, velocity, *obstacles, float(local_map.radius), min_z)
        safe_velocity, obstacle_index = _project_velocity(
            desired * min(1.0, max_speed / speed), velocity, limits, max_speed, local_map.radius + REPULSION_MARGIN_M
        )
        obstacle = None if obstacle_index < 0 else position + limits[obstacle_index, :3] * limits[obstacle_index, 4]
        return SafeVelocity(safe_velocity, obstacle)


def load_kernels() -> None:
    """Load the numba kernels. Call before take-off: their first use is slow enough to interrupt the setpoints."""
    voxels, points, keep_out = np.zeros((2, 2, 2), np.uint8), np.empty((0, 3)), np.empty((0, 7))
    monitor = CollisionMonitor(Surroundings(0.0, np.zeros(3), 0.1, voxels, points, keep_out, False))
    monitor.compute_safe_velocity(np.ones(3), np.ones(3), np.zeros(3), 0.0)


@njit(cache=True)
def _find_unknown_boundary(voxels: Array, origin: Array, resolution: float) -> Array:
    """Return the (n, 3) float32 centres of the unknown voxels that share a face with a free one."""
    y_count, z_count = voxels.shape[1:]
    flat, x_stride = voxels.ravel(), y_count * z_count
    is_boundary = np.zeros(len(flat), np.bool_)
    for stride in (1, z_count, x_stride):
        # A neighbour across the end of a row only adds voxels on the local map's faces, which are limits already.
        lower, upper, lower_result, upper_result = flat[:-stride], flat[stride:], is_boundary, is_boundary[stride:]
        for index in range(len(lower)):
            lower_result[index] |= (lower[index] == _UNKNOWN) & (upper[index] == _FREE)
        for index in range(len(lower)):
            upper_result[index] |= (upper[index] == _UNKNOWN) & (lower[index] == _FREE)
    indices = np.flatnonzero(is_boundary)
    centres = np.empty((len(indices), 3), np.float32)
    for row, voxel in enumerate(indices):
        for axis, coordinate in enumerate((voxel // x_stride, voxel // z_count % y_count, voxel % z_count)):
            centres[row, axis] = origin[axis] + (coordinate + 0.5) * resolution
    return centres


@njit(cache=True, inline="always")
def _set_limit(row: Array, x: float, y: float, z: float, margin_m: float, velocity: Array, max_retreat: float) -> bool:
    """Fill in a row of `_compute_limits` for the obstacle at offset x, y, z. Returns whether it limits any speed."""
    distance = max(math.sqrt(x * x + y * y + z * z), 1e-6)
    x, y, z = x / distance, y / distance, z / distance
    gap = distance - margin_m - DAMPING_S * max(x * velocity[0] + y * velocity[1] + z * velocity[2], 0.0)
    limit = compute_max_stoppable_speed(gap) if gap > 0 else max(RETREAT_GAIN_PER_S * gap, -max_retreat)
    row[0], row[1], row[2], row[3], row[4] = x, y, z, limit, distance
    return limit < airframe.MAX_SPEED_MPS


@njit(cache=True, fastmath=True)
def _compute_limits(
    position: Array,
    velocity: Array,
    surface_points: Array,
    unknown_points: Array,
    keep_out: Array,
    bounds: Array,
    radius_m: float,
    min_z: float,
) -> Array:
    """Return (n, 6) rows: the unit direction to an obstacle, the highest speed towards it, its distance, and the
    priority of looking at it (0 for a keep-out or the local map's edge, 1 for a surface, 2 for unknown space)."""
    limits, count = np.empty((len(surface_points) + len(unknown_points) + len(keep_out) + 6, 6)), 0
    top_speed = airframe.MAX_SPEED_MPS
    max_distance = radius_m + SURFACE_MARGIN_M + top_speed * (REACTION_S + DAMPING_S + top_speed / 2 / BRAKING_MPS2)
    for points, margin_m, max_retreat, priority in (
        (surface_points, radius_m + SURFACE_MARGIN_M, MAX_RETREAT_MPS, 1),
        (unknown_points, radius_m + UNKNOWN_MARGIN_M, 0.0, 2),
    ):
        for index in range(len(points)):
            x, y, z = points[index, 0] - position[0], points[index, 1] - position[1], points[index, 2] - position[2]
            if x * x + y * y + z * z < max_distance**2 and points[index, 2] > min_z:
                limits[count, 5] = priority
                count += _set_limit(limits[count], x, y, z, margin_m, velocity, max_retreat)
    for capsule in keep_out:
        x, y, z = get_nearest_on_segment(capsule, position[0], position[1], position[2])
        x, y, z, limits[count, 5] = x - position[0], y - position[1], z - position[2], 0
        count += _set_limit(limits[count], x, y, z, capsule[6], velocity, MAX_RETREAT_MPS)
    for side in range(2):
        for axis in range(3 if side or min_z == -np.inf else 2):
            gap, limits[count, 5] = (
                max((bounds[side, axis] - position[axis]) * (2 * side - 1), 1e-3) * (2 * side - 1),
                0,
            )
            x, y, z = gap * (axis == 0), gap * (axis == 1), gap * (axis == 2)
            count += _set_limit(limits[count], x, y, z, radius_m, velocity, 0.0)
    return limits[:count]


@njit(cache=True, inline="always")
def _get_approach_speed(limits: Array, index: int, velocity: Array) -> float:
    return limits[index, 0] * velocity[0] + limits[index, 1] * velocity[1] + limits[index, 2] * velocity[2]


@njit(cache=True, fastmath=True)
def _find_worst_violation(limits: Array, velocity: Array) -> tuple[int, float]:
    """Return the row of `limits` that `velocity` exceeds most, and by how many m/s; -1 and 0 if none."""
    worst_index, max_excess = -1, 0.0
    for index in range(len(limits)):
        excess = _get_approach_speed(limits, index, velocity) - limits[index, 3]
        if excess > max_excess:
            worst_index, max_excess = index, excess
    return worst_index, max_excess


@njit(cache=True, fastmath=True)
def _compute_repulsion(limits: Array, range_m: float) -> Array:
    """Return the (3,) velocity away from the nearest surface within `range_m`, and from the nearest one opposite it.

    In a door the two cancel on its centre line.
    """
    repulsion = np.zeros(3)
    for _ in range(2):
        nearest, min_distance = -1, range_m
        for index in range(len(limits)):
            is_opposite = _get_approach_speed(limits, index, repulsion) >= 0
            if limits[index, 5] == 1 and limits[index, 4] < min_distance and is_opposite:
                nearest, min_distance = index, limits[index, 4]
        if nearest >= 0:
            repulsion -= REPULSION_GAIN_PER_S * (range_m - min_distance) * limits[nearest, :3]
    return repulsion


@njit(cache=True, fastmath=True)
def _project_velocity(
    desired: Array, velocity: Array, limits: Array, max_speed: float, repulsion_range_m: float
) -> tuple[Array, int]:
    """Return a velocity near `desired` within the limits, and the row of the obstacle that blocks it, or -1."""
    # When momentum already exceeds a limit, all acceleration is needed for braking.
    safe_velocity = desired + _compute_repulsion(limits, repulsion_range_m)
    safe_velocity *= min(max(1.3 - 2 * _find_worst_violation(limits, velocity)[1], 0.0), 1.0)
    for _ in range(MAX_PROJECTIONS):
        worst_index, excess = _find_worst_violation(limits, safe_velocity)
        if excess < TOLERANCE_MPS / 2:
            break
        safe_velocity -= excess * limits[worst_index, :3]
    # The limits may conflict, or the projections may not have converged. Slowing down satisfies every one.
    scale = min(1.0, max_speed / max(math.sqrt((safe_velocity * safe_velocity).sum()), 1e-9))
    for index in range(len(limits)):
        limit = max(limits[index, 3], 0.0) + TOLERANCE_MPS
        scale = min(scale, limit / max(_get_approach_speed(limits, index, safe_velocity), limit))
    safe_velocity *= scale
    obstacle_index, max_score = -1, 0.0
    if (safe_velocity * desired).sum() < BLOCKED_FRACTION * (desired * desired).sum():
        for index in range(len(limits)):
            approach, limit = _get_approach_speed(limits, index, desired), max(limits[index, 3], 0.0)
            is_binding = limit < BLOCKED_FRACTION * approach and limits[index, 5] > 0
            score = approach - limit + limits[index, 5]
            if is_binding and score > max_score:
                obstacle_index, max_score = index, score
    return safe_velocity, obstacle_index
