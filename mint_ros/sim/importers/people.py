"""Places people on an imported building's floors and furniture, where the drone can see them."""

import math

import numpy as np
from numpy.random import Generator

from mint_ros.core.geometry import Array
from mint_ros.sim.buildings import object_placement
from mint_ros.sim.buildings.builder import round_to_cm
from mint_ros.sim.buildings.clearance import ClearanceGrid
from mint_ros.sim.buildings.reachability import MIN_VIEWPOINT_COUNT, ReachableSpace
from mint_ros.sim.buildings.supports import find_storey_indices
from mint_ros.sim.buildings.surfaces import UP, Surfaces
from mint_ros.sim.scenario import Person, Region, Scenario

MAX_FURNITURE_HEIGHT_M = 0.8
FLATNESS_TOLERANCE_M = 0.04
BODY_RADIUS_M = 0.35
# The limits of each pose along its yaw, and its height. A sitting person's legs are stretched forwards.
BODY_EXTENTS_M = {"lying": (-0.9, 0.9, 0.7), "sitting": (-0.35, 0.9, 1.1), "standing": (-0.35, 0.35, 1.9)}
MIN_SEPARATION_M = 2.5  # between people, and from the home position
MAX_SAMPLE_COUNT = 5000  # per person
SAMPLES_PER_POSE = 100  # a new pose for every sample would favour the poses that need least floor
MAX_REACHABILITY_CHECKS = 20
FLOOR_PER_EMPTY_WORK_AREA_M2 = 200.0


def place_people(
    rng: Generator, scenario: Scenario, grid: ClearanceGrid, points: Array, storey_heights: Array, count: int
) -> tuple[Person, ...]:
    """Return up to `count` people on the (n, 3) support `points`. The first is on an upper storey if one has room."""
    heights_above_floor = points[:, 2] - storey_heights[find_storey_indices(points, storey_heights)]
    points = points[abs(heights_above_floor) <= MAX_FURNITURE_HEIGHT_M]
    people: list[Person] = []
    for _ in range(MAX_REACHABILITY_CHECKS):
        while len(people) < count and (person := _sample_person(rng, scenario, grid, points, storey_heights, people)):
            people.append(person)
        # Checked together, because one person's personal space may close the only path to another.
        space = ReachableSpace(scenario.model_copy(update={"people": tuple(people)}), grid)
        visible = [person for person in people if len(space.find_viewpoints(person)) >= MIN_VIEWPOINT_COUNT]
        if visible == people:
            return tuple(person.model_copy(update={"id": f"person_{n + 1}"}) for n, person in enumerate(people))
        people = visible[:-1]  # the cause may be a visible person
    return ()


def place_work_areas(rng: Generator, people: tuple[Person, ...], points: Array, area_m2: float) -> tuple[Region, ...]:
    """Return work areas around most people, as the generator does, and empty ones on the (n, 3) support `points`."""
    centres = [(*person.at, person.base_z) for person in people if rng.random() < object_placement.AT_WORK_PROBABILITY]
    centres += rng.choice(points, math.ceil(area_m2 / FLOOR_PER_EMPTY_WORK_AREA_M2)).tolist()
    half_size = np.array([1, 1, 0]) * object_placement.WORK_AREA_HALF_SIZE_M
    return tuple(
        Region.model_validate({"min": round_to_cm(centre - half_size), "max": round_to_cm(centre + half_size + 2 * UP)})
        for centre in rng.permutation(centres)
    )


def _sample_person(
    rng: Generator, scenario: Scenario, grid: ClearanceGrid, points: Array, storey_heights: Array, people: list[Person]
) -> Person | None:
    home = np.array([*scenario.home.at, 0])
    for position in [home, *((*person.at, person.base_z) for person in people)]:
        points = points[np.linalg.norm(points - position, axis=1) >= MIN_SEPARATION_M]
    points = rng.permutation(points)
    is_upstairs = find_storey_indices(points, storey_heights) > 0
    needs_upstairs = all(person.base_z <= MAX_FURNITURE_HEIGHT_M for person in people)
    is_near_home = np.linalg.norm(points - home, axis=1) < object_placement.MIN_HOME_DISTANCE_M
    points = points[np.lexsort((is_near_home, needs_upstairs & ~is_upstairs))][:MAX_SAMPLE_COUNT]
    poses = rng.choice(
        list(object_placement.POSE_PROBABILITIES), len(points), p=list(object_placement.POSE_PROBABILITIES.values())
    )
    for index, point in enumerate(points):
        pose = poses[index // SAMPLES_PER_POSE]
        if pose == "standing" and abs(point[2] - storey_heights).min() > 3 * FLATNESS_TOLERANCE_M:
            continue
        x, y, base_z = round_to_cm(point)
        person = Person(id="candidate", at=(x, y), base_z=base_z, yaw_deg=float(rng.integers(360)), pose=pose)
        if _is_supported(grid.surfaces, np.array(scenario.size), person):
            return person
    return None


def _is_supported(surfaces: Surfaces, size: Array, person: Person) -> bool:
    """Return whether a flat surface supports the whole body, and nothing intersects it."""
    back, front, height = BODY_EXTENTS_M[person.pose]
    yaw, base = math.radians(person.yaw_deg), np.array([*person.at, person.base_z])
    forward, left = np.array([[math.cos(yaw), math.sin(yaw), 0], [-math.sin(yaw), math.cos(yaw), 0]])
    along, across = np.meshgrid(np.linspace(back, front, 10), (-0.25, 0, 0.25))
    origins = base + along.reshape(-1, 1) * forward + across.reshape(-1, 1) * left + UP * height
    if (origins < 0).any() or (origins > size).any():
        return False
    support_heights = np.maximum(origins[:, 2] - surfaces.cast_rays(origins, -UP), 0)
    if abs(support_heights - person.base_z).max() > FLATNESS_TOLERANCE_M:
        return False
    # Vertical rays miss a wall of zero thickness, which these spheres do not.
    along, up = np.meshgrid(
        np.linspace(back + BODY_RADIUS_M, front - BODY_RADIUS_M, 6),
        np.linspace(BODY_RADIUS_M + FLATNESS_TOLERANCE_M, height - BODY_RADIUS_M / 2, 4),
    )
    centres = base + along.reshape(-1, 1) * forward + up.reshape(-1, 1) * UP
    return bool(surfaces.compute_distances(centres).min() >= BODY_RADIUS_M)
