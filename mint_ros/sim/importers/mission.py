"""Makes a flyable scenario of a building: a home position, people and a battery."""

import math
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from mint_ros.core import airframe
from mint_ros.core.brief import FORMAT, MAX_AREA_M2, MAX_SIDE_M, Briefing
from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.sim.buildings import tours
from mint_ros.sim.buildings.clearance import ClearanceGrid
from mint_ros.sim.buildings.reachability import TAKEOFF_HEIGHT_M, ReachableSpace
from mint_ros.sim.buildings.supports import Supports, find_storey_indices, find_supports
from mint_ros.sim.buildings.surfaces import UP
from mint_ros.sim.importers import home, people
from mint_ros.sim.importers.building import Building
from mint_ros.sim.importers.options import ImportOptions
from mint_ros.sim.scenario import Scenario

MAX_BATTERY_S = 7200.0
STOP_SPACING_M = 3.0  # of the tour that sets the battery: the range from which a person must be seen
MAX_STOP_COUNT = 150
EXPLORATION_FACTOR = 1.5  # allows for the detours of a drone that does not know the building


def build_mission(path: Path, name: str, building: Building, options: ImportOptions) -> tuple[Scenario, list[str]]:
    """Return the scenario, without its `meshes`, and notes for the user. Raises InputError that names `path`."""
    width, depth, _ = building.size
    if max(width, depth) > MAX_SIDE_M or width * depth > MAX_AREA_M2 or min(width, depth) < 2:
        raise InputError(
            f"{path}: size: the floor is {width:g} x {depth:g} m, but must have sides of 2 to {MAX_SIDE_M:g} m and at "
            f"most {MAX_AREA_M2:.0f} m²; check the resolution or the units, or crop it"
        )
    grid = ClearanceGrid(building.size, building.boxes, building.triangles)
    supports = find_supports(grid.surfaces, np.array([width, depth]))
    home_position = _resolve_home_position(path, building, grid, supports, options)
    entries = {"format": FORMAT, "name": name, "size": building.size, "battery_s": MAX_BATTERY_S, "briefing": {}}
    entries["home"] = {"at": home_position.tolist(), "yaw_deg": home.select_home_yaw_deg(grid.surfaces, home_position)}
    entries["solids"] = [{"kind": "wall", "min": low, "max": high} for low, high in building.boxes.tolist()]
    try:
        scenario = Scenario.model_validate(entries)
    except ValidationError as error:  # a home position deep inside a box is far from every surface
        raise InputError(f"{path}: --home: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None

    space, storey_heights = ReachableSpace(scenario, grid), np.array(building.storey_heights)
    is_inside = supports.points[:, 2] + TAKEOFF_HEIGHT_M < building.size[2]
    cells = grid.find_cells(supports.points + UP * TAKEOFF_HEIGHT_M)
    is_reachable = is_inside & space.is_reachable[cells]
    indoor_points = supports.points[is_reachable & supports.is_indoors]
    indoor_area_m2 = len(indoor_points) * supports.sample_area_m2
    if not len(indoor_points):
        raise InputError(f"{path}: --home: no opening of 0.7 m leads indoors from there; give a position indoors")
    rng = np.random.default_rng(options.seed)
    placed_people = people.place_people(rng, scenario, grid, indoor_points, storey_heights, options.people)
    if len(placed_people) < options.people:
        raise InputError(
            f"{path}: --people: {options.people} do not fit on the {indoor_area_m2:.0f} m² that the drone reaches, "
            f"{people.MIN_SEPARATION_M:g} m apart and from the home position; give fewer, or another --home"
        )
    text = "One person is missing." if len(placed_people) == 1 else f"{len(placed_people)} people are missing."
    is_flyable = is_inside & supports.is_indoors & grid.is_free[cells]
    # The drone may pass an opening that has no margin on the grid, so the floor behind those counts too.
    area_factor = np.count_nonzero(is_flyable | is_reachable) / np.count_nonzero(is_reachable)
    battery_s = options.battery_s or _compute_battery_s(space, supports, is_reachable, area_factor)
    update = {
        "people": placed_people,
        "briefing": Briefing(text=text, missing=len(placed_people))
        if placed_people
        else Briefing(text="Anyone may be inside."),
        "work_areas": people.place_work_areas(rng, placed_people, indoor_points, indoor_area_m2),
        "battery_s": battery_s,
    }
    return scenario.model_copy(update=update), _describe_storeys(supports, is_flyable, is_reachable, storey_heights)


def _resolve_home_position(
    path: Path, building: Building, grid: ClearanceGrid, supports: Supports, options: ImportOptions
) -> Array:
    size = np.array(building.size)
    cylinder = f"a free cylinder {2 * airframe.PAD_RADIUS_M:g} m wide and {airframe.PAD_HEIGHT_M:g} m high"
    if options.home is not None:
        home_position = building.scenario_from_source.transform_points(options.home).round(2)
        if home.is_takeoff_clear(grid.surfaces, size, home_position):
            return home_position
    selected = home.select_home_position(grid, size, supports)
    if selected is None:
        raise InputError(
            f"{path}: home: no position on the ground floor has {cylinder} and a path to floor with walls around it; "
            "check the scale, the up axis and --ground-z, or remove closed doors from the model"
        )
    if options.home is not None:
        x, y = building.scenario_from_source.inverse.transform_points(selected)
        raise InputError(
            f"{path}: --home: {list(options.home)} in the file's frame lacks {cylinder}; "
            f"give another position, such as --home {x:.2f} {y:.2f}"
        )
    return selected


def _compute_battery_s(space: ReachableSpace, supports: Supports, is_reachable: Array, area_factor: float) -> float:
    """Return the battery for a tour over `area_factor` times the reachable supports, and at least a full one."""
    points = supports.points[is_reachable]
    spacing_m = max(STOP_SPACING_M, math.sqrt(len(points) * supports.sample_area_m2 / MAX_STOP_COUNT))
    tile_size = np.array([spacing_m, spacing_m, 2.5])
    points = points[np.linalg.norm((points / tile_size % 1 - 0.5)[:, :2], axis=1).argsort(kind="stable")]
    stops = points[np.unique(points // tile_size, axis=0, return_index=True)[1]]
    tour_m = tours.compute_coverage_tour_cost(space, space.find_nodes(stops + UP * TAKEOFF_HEIGHT_M).tolist())
    # The length of a tour that covers an area is inversely proportional to the spacing of its stops.
    battery_s = tours.compute_battery_s(
        EXPLORATION_FACTOR * area_factor * tour_m * spacing_m / STOP_SPACING_M, stops[:, 2].max()
    )
    return min(max(battery_s, tours.FULL_BATTERY_S), MAX_BATTERY_S)


def _describe_storeys(supports: Supports, is_flyable: Array, is_reachable: Array, storey_heights: Array) -> list[str]:
    storey_indices, notes = find_storey_indices(supports.points, storey_heights), []
    for index, z in enumerate(storey_heights):
        is_on_storey = is_flyable & (storey_indices == index)
        reachable_m2, total_m2 = supports.sample_area_m2 * np.sum([is_on_storey & is_reachable, is_on_storey], axis=1)
        notes.append(f"Storey at z = {z:g} m: the drone reaches {reachable_m2:.0f} of {total_m2:.0f} m² of open floor.")
    return notes
