"""The ground-truth answer to each kind of question about a scenario."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from mint_ros.core.airframe import RADIUS_M
from mint_ros.core.geometry import Array, Box, Point, is_inside_boxes
from mint_ros.elicit.messages import Proposition
from mint_ros.sim.planar_transform import PlanarTransform, get_footprint_corners
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.solid_geometry import clear_near_triangles

REPORT_RADIUS_M = 1.5  # a report within this distance of a person matches that person
DRIFT_TOLERANCE_M = 0.6  # maximum distance between a track's box and the tracked object
TARGET_CELL_COUNT = 2_000_000
MIN_CELL_M = 0.05


def get_ground_truth_answer(
    proposition: Proposition,
    scenario: Scenario,
    reported_positions: Sequence[Point] = (),
    building_to_map: PlanarTransform | None = None,
    radius_m: float = RADIUS_M,
) -> bool | None:
    """Return whether `proposition` holds, or None if its kind is unsupported.

    `proposition` and `reported_positions`, the people reported so far, are in the map frame. `radius_m` is the drone's
    radius.
    """
    boxes, building_to_map = proposition.regions, building_to_map or scenario.get_map_transform()
    if not boxes:
        return None
    if proposition.kind == "person_in":
        centres = np.reshape([person.centre for person in scenario.people], (-1, 3))
        return bool(
            is_inside_boxes(
                boxes, _find_unreported_people(building_to_map.transform_points(centres), reported_positions)
            ).any()
        )
    if proposition.kind == "is_person":
        return any(_is_person(scenario, building_to_map, box) for box in boxes)
    if proposition.kind == "in_use":
        centres = np.reshape([area.centre for area in scenario.work_areas], (-1, 3))
        return bool(is_inside_boxes(boxes, building_to_map.transform_points(centres)).any())
    if proposition.kind == "blocked" and len(proposition.points) == 2:
        return _is_blocked(
            scenario, building_to_map, boxes, building_to_map.inverse.transform_points(proposition.points), radius_m
        )
    return None


def _find_unreported_people(centres: Array, reported_positions: Sequence[Point]) -> Array:
    """Return the (n, 3) `centres` (m, map frame) that match no report. Each report matches at most one person."""
    distances = np.linalg.norm(centres[:, None] - np.reshape(reported_positions, (1, -1, 3)), axis=2)
    is_near = distances <= REPORT_RADIUS_M
    person_indices, report_indices = linear_sum_assignment(np.where(is_near, distances, 1e6))
    return np.delete(centres, person_indices[is_near[person_indices, report_indices]], axis=0)


def _is_person(scenario: Scenario, building_to_map: PlanarTransform, box: Box) -> bool:
    """Return whether a person is within DRIFT_TOLERANCE_M of `box`, and nearer to its centre than any decoy."""
    box_centre = np.add(box.min, box.max) / 2
    decoys = (building_to_map.transform_points(np.add(decoy.box.min, decoy.box.max) / 2) for decoy in scenario.decoys)
    decoy_distance = min((math.dist(box_centre, decoy) for decoy in decoys), default=math.inf)
    return any(
        np.linalg.norm(axis - axis.clip(box.min, box.max), axis=1).min() <= DRIFT_TOLERANCE_M
        and np.linalg.norm(axis - box_centre, axis=1).min() < decoy_distance
        for axis in (building_to_map.transform_points(person.axis) for person in scenario.people)
    )


def _is_blocked(
    scenario: Scenario, building_to_map: PlanarTransform, boxes: tuple[Box, ...], endpoints: Array, radius_m: float
) -> bool:
    """Return whether no collision-free path within `boxes` joins the free cells nearest to the two endpoints.

    `boxes` are in the map frame; `endpoints` is (2, 3), in m, in the building frame.
    """
    footprints = building_to_map.inverse.transform_points(
        np.concatenate([get_footprint_corners(box.min, box.max) for box in boxes])
    )
    low = np.maximum([*footprints.min(axis=0), min(box.min[2] for box in boxes)], radius_m)
    high = np.minimum([*footprints.max(axis=0), max(box.max[2] for box in boxes)], np.subtract(scenario.size, radius_m))
    if (low > high).any():
        return True
    # With cells wider than the drone, a path could step through a thin wall.
    cell_size_m = np.clip((np.prod(high - low) / TARGET_CELL_COUNT) ** (1 / 3), MIN_CELL_M, 2 * radius_m)
    axes = [
        np.linspace(start, end, math.ceil((end - start) / cell_size_m) + 1)
        for start, end in zip(low, high, strict=True)
    ]

    is_free = np.zeros([len(axis) for axis in axes], dtype=bool)
    plan_points = building_to_map.transform_points(np.stack(np.meshgrid(*axes[:2], indexing="ij"), axis=-1))
    for box in boxes:
        is_free |= is_inside_boxes((box,), plan_points)[..., None] & (box.min[2] <= axes[2]) & (axes[2] <= box.max[2])
    obstacles = [(start, end, radius_m) for start, end in scenario.obstacles]
    for start, end, margin in obstacles + [(fire.at, fire.at, fire.radius) for fire in scenario.fires]:
        window = _get_grid_window(axes, start, end, margin)
        window_axes = [axis[axis_slice] for axis, axis_slice in zip(axes, window, strict=True)]
        is_free[window] &= _compute_squared_distances(window_axes, start, end) > margin**2
    if scenario.meshes:
        clear_near_triangles(is_free, tuple(axes), scenario.triangles, radius_m)
    if not is_free.any():
        return True
    component_labels = ndimage.label(is_free)[0].ravel()
    start_index, goal_index = (
        np.where(is_free, _compute_squared_distances(axes, end, end), np.inf).argmin() for end in endpoints
    )
    return bool(component_labels[start_index] != component_labels[goal_index])


def _get_grid_window(axes: list[Array], low: Array | Point, high: Array | Point, margin: float) -> tuple[slice, ...]:
    return tuple(
        slice(axis.searchsorted(start - margin), axis.searchsorted(end + margin, side="right"))
        for axis, start, end in zip(axes, low, high, strict=True)
    )


def _compute_squared_distances(axes: list[Array], low: Array | Point, high: Array | Point) -> Array:
    """Return the (x, y, z) squared distance (m²) from each grid point to the box from `low` to `high`."""
    x, y, z = ((axis - axis.clip(start, end)) ** 2 for axis, start, end in zip(axes, low, high, strict=True))
    return x[:, None, None] + y[:, None] + z
