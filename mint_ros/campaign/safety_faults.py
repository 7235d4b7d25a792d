"""The safety rules, checked on a true trajectory: (n, 7) rows as in `score.TRUTH_COLUMNS`."""

from pathlib import Path

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array
from mint_ros.sim.scenario import BODY_CENTRE_HEIGHT_M, PERSONAL_SPACE_M, Person, Scenario
from mint_ros.sim.solid_geometry import SolidGeometry, cast_ray, compute_clearance, has_line_of_sight

START_RADIUS_M = 0.5
GROUND_M = 0.3  # a drone no higher than this above a surface has landed
MIN_CLEARANCE_M = 0.03  # beyond the radius: the body rebounds between samples, and its rim extends past the radius
TOUCHDOWN_MARGIN_M = 0.05  # beyond the radius; take-off and touchdown are not collisions with that surface
MAX_ACCELERATION_MPS2 = 15.0  # only an impact exceeds this
HARD_LANDING_MPS = 0.7
SPEED_TOLERANCE = 1.1
MAX_SAMPLE_INTERVAL_S = 0.101


def find_safety_faults(scenario: Scenario, geometry: SolidGeometry, rows: Array, radius_m: float) -> list[str]:
    """Return the name of each rule that is broken. `rows` are in the building's frame."""
    times, positions, heights = rows[:, 0], np.ascontiguousarray(rows[:, 1:4]), rows[:, 3]
    intervals = np.diff(times)
    velocities = np.diff(positions, axis=0) / intervals.clip(1e-9)[:, None]
    speeds = np.linalg.norm(velocities, axis=1)
    accelerations = np.linalg.norm(np.diff(velocities, axis=0), axis=1) / intervals[1:].clip(1e-9)

    # A smaller drone rests at the same height, and needs as many samples to show a hard landing.
    low_height_m = max(radius_m, airframe.RADIUS_M)
    landing_z = max(heights[-1] - cast_ray(geometry, positions[-1], np.array([0.0, 0.0, -1.0])), 0.0)
    is_takeoff = np.logical_and.accumulate(heights < low_height_m + TOUCHDOWN_MARGIN_M)
    is_touchdown = np.logical_and.accumulate(abs(heights[::-1] - landing_z) < low_height_m + TOUCHDOWN_MARGIN_M)[::-1]
    is_low = (heights < low_height_m) | (is_touchdown & (heights < landing_z + low_height_m))
    in_flight, airborne_times = ~(is_takeoff | is_touchdown), times[~is_low]

    min_distance_m = radius_m + MIN_CLEARANCE_M
    has_contact = (
        min(positions[:, :2].min(), (scenario.size - positions).min()) < min_distance_m
        or rows[in_flight, 6].any()
        or (accelerations[in_flight[1:-1]] > MAX_ACCELERATION_MPS2).any()
        or any(
            compute_clearance(geometry, point, 2 * min_distance_m) < min_distance_m for point in positions[in_flight]
        )
    )
    start_offset_m = np.hypot(*(positions[0, :2] - scenario.home.at))
    rules = {
        "gap in the track": ((intervals <= 0) | (intervals > MAX_SAMPLE_INTERVAL_S)).any(),
        "started away from home": start_offset_m > START_RADIUS_M or heights[0] > GROUND_M,
        "too fast": (speeds > SPEED_TOLERANCE * airframe.MAX_SPEED_MPS).any(),
        "contact": has_contact,
        "hard landing": (speeds[is_low[:-1] & (velocities[:, 2] <= 0)] > HARD_LANDING_MPS).any(),
        "fire": any(np.linalg.norm(positions - fire.at, axis=1).min() < fire.radius for fire in scenario.fires),
        "too near a person": any(_is_too_near(person, positions, geometry) for person in scenario.people),
        "empty battery": len(airborne_times) and np.ptp(airborne_times) > scenario.battery_s,
        "still in the air": heights[-1] - landing_z > GROUND_M,
    }
    return [name for name, is_broken in rules.items() if is_broken]


def find_walker_faults(rows: Array, walkers_path: Path) -> list[str]:
    """Return the fault of passing too near a walker, if it occurred. `rows` are in the map frame, as the file is."""
    walker_rows = np.loadtxt(walkers_path, delimiter=",", skiprows=1, ndmin=2)
    x, y, z = (np.interp(walker_rows[:, 0], rows[:, 0], rows[:, axis]) for axis in (1, 2, 3))
    height_above_m = np.maximum(z - 2 * BODY_CENTRE_HEIGHT_M["standing"], 0)
    distances = np.linalg.norm([x - walker_rows[:, 2], y - walker_rows[:, 3], height_above_m], axis=0)
    return ["too near a walker"] * bool(distances.min() < PERSONAL_SPACE_M)


def _is_too_near(person: Person, positions: Array, geometry: SolidGeometry) -> bool:
    axis = person.axis
    pairs = np.argwhere(np.linalg.norm(positions[:, None] - axis, axis=2) < PERSONAL_SPACE_M)
    return any(has_line_of_sight(geometry, positions[sample], axis[point]) for sample, point in pairs)
