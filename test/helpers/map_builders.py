"""Maps for the tests: measured with the simulated camera, or computed from the true geometry."""

from itertools import product

import numpy as np

from mint_ros.core.geometry import REST_PITCH_RAD, compute_camera_pose
from mint_ros.mapping import grid as cells
from mint_ros.mapping.grid import CellGrid
from mint_ros.mapping.mapper import FAR_PERIOD, Mapper
from mint_ros.mission.navigator import Navigator
from mint_ros.perception.capability import Capability, SearchedView
from mint_ros.perception.view import View
from mint_ros.planning.costmap import Costmap
from mint_ros.planning.graph_search import compute_cost_field
from mint_ros.planning.planner_state import PlannerState
from mint_ros.settings import Settings
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.sensors import Sensors

RADIUS_M = 0.25
NO_SHIFT = (0.0, 0.0, 0.0)
NO_FIRES, NO_CAPSULES = np.empty((0, 4), np.float32), np.empty((0, 7), np.float32)


def make_scenario(size, *boxes, **overrides):
    """Return an empty building of this size (m), with a solid for each (min, max) box."""
    solids = [{"kind": "wall", "min": low, "max": high} for low, high in np.array(boxes, float).tolist()]
    brief = {"format": 2, "name": "test", "size": size, "home": {"at": [1.5, 1.5]}, "battery_s": 200, "briefing": {}}
    return Scenario.model_validate(brief | {"solids": solids} | overrides)


def make_door_wall(size, x, door_y, width_m):
    """Return the boxes of a wall 0.15 m thick from `x`, with a door 2.05 m high centred on `door_y`."""
    south, north = door_y - width_m / 2, door_y + width_m / 2
    return (
        ((x, 0, 0), (x + 0.15, south, size[2])),
        ((x, north, 0), (x + 0.15, size[1], size[2])),
        ((x, south, 2.05), (x + 0.15, north, size[2])),
    )


def make_view(sensors, position, yaw, pitch=REST_PITCH_RAD, pose_error=NO_SHIFT):
    """Return the view from the true `position`, with `pose_error` (m) added to its pose."""
    position = np.array(position, float)
    return View(sensors.frame(position, yaw, pitch=pitch), compute_camera_pose(position + pose_error, yaw, pitch))


def make_searched_view(view, range_m):
    capability = np.full(view.frame.depth.pixels.shape, Capability.CONCLUSIVE, np.uint8)
    return SearchedView(view.frame, view.pose, capability=capability, range_m=range_m)


def flush_mapper(mapper, t=0.0):
    """Return the updates that bring the whole cell grid up to date, including its far parts."""
    return [mapper.make_update(t, NO_FIRES, NO_CAPSULES, NO_SHIFT) for _ in range(FAR_PERIOD)]


def scan_scenario(scenario, positions, yaws=None, pitches=(-0.7, 0.3), range_m=7.0, mapper=None):
    """Return a Mapper that has mapped and searched in each direction (rad) from each position."""
    sensors, mapper = Sensors(scenario), mapper or Mapper(scenario.brief, RADIUS_M)
    for position, yaw, pitch in product(positions, np.arange(6) * np.pi / 3 if yaws is None else yaws, pitches):
        view = make_view(sensors, position, yaw, pitch)
        mapper.integrate_view(view, NO_SHIFT)
        flush_mapper(mapper)
        mapper.mark_searched(make_searched_view(view, range_m))
    flush_mapper(mapper)
    return mapper


def measure_door_width(width_m, offset_m, transform_grid=lambda scenario, grid: grid):
    """Return twice the clearance (m) at the narrowest point of a door, and whether the costmap has a passage."""
    size, x, y = (8, 6, 3), 4.0 + 0.7 * offset_m, 3.0 + offset_m
    scenario = make_scenario(size, *make_door_wall(size, x, y, width_m))
    positions = [(x - distance_m, y, 1.35) for distance_m in (2.5, 2.0, 1.5, 1.0, 0.6)]
    grid = transform_grid(scenario, scan_scenario(scenario, positions, yaws=(-0.3, 0.3), pitches=(-0.17,)).grid)
    costmap = Costmap(scenario.brief, RADIUS_M)
    costmap.apply_update(grid.make_update(0.0))
    costmap.refresh_costs(np.array(positions[-1]))
    (x0, y0, z), (x1, y1, _) = grid.get_indices([(x - 0.2, y - 0.4, 1.35), (x + 0.35, y + 0.4, 1.35)])
    window = np.s_[x0 : x1 + 1, y0 : y1 + 1, z]
    return 2 * costmap.clearances_m[grid.proximity[window]].max(axis=1).min(), costmap.costs[window].any(axis=1).all()


def compute_surface_distances(scenario, points):
    """Return the signed distance (m) from (..., 3) points to the nearest solid or outer surface; negative inside."""
    distances = np.minimum(points, np.subtract(scenario.size, points)).min(axis=-1)
    for low, high in scenario.obstacles:
        distances = np.minimum(distances, compute_box_distances(low, high, points))
    return distances


def compute_box_distances(low, high, points):
    gaps = np.maximum(low - points, points - high)
    return np.linalg.norm(gaps.clip(0), axis=-1) + gaps.max(axis=-1).clip(max=0)


def get_cell_centres(grid):
    """Return the (x, y, z, 3) centre (m) of every cell."""
    return grid.get_centres(np.moveaxis(np.indices(grid.shape), 0, -1))


def build_true_grid(scenario):
    """Return the cell grid of a fully mapped and unsearched building. Clearance is measured from each cell's centre."""
    grid = CellGrid(scenario.size)
    centres, reach_m = get_cell_centres(grid), (cells.MAX_CLEARANCE_UNITS / cells.UNITS_PER_CELL + 1) * grid.resolution
    distances = np.minimum(centres, np.subtract(scenario.size, centres)).min(axis=-1)
    for low, high in scenario.obstacles:
        first, last = grid.get_indices([low - reach_m, high + reach_m])
        window = tuple(map(slice, first, last + 1))
        distances[window] = np.minimum(distances[window], compute_box_distances(low, high, centres[window]))
    grid.flags[:] = np.where(distances < grid.resolution / 2 + 1e-6, cells.OCCUPIED, cells.FREE)
    units = np.rint(distances / grid.resolution * cells.UNITS_PER_CELL).clip(0, cells.MAX_CLEARANCE_UNITS)
    grid.proximity[:] = cells.MAX_CLEARANCE_UNITS - units
    return grid


def make_sphere_capsules(spheres):
    """Return the (n, 7) capsules of (n, 4) spheres: x, y, z and radius, in m."""
    return np.float32(spheres).reshape(-1, 4)[:, [0, 1, 2, 0, 1, 2, 3]]


def make_navigator(scenario, grid, position, fires=NO_FIRES, **settings):
    """Return a Navigator whose roadmap is that of `grid`, for a drone at `position`."""
    navigator = Navigator(scenario.brief, Settings(**settings))
    navigator.apply_map_update(grid.make_update(0.0, fires=np.float32(fires), keep_out=make_sphere_capsules(fires)))
    navigator.refresh_roadmap(np.array(position, float), ())
    assert navigator.costmap.is_current
    return navigator


def make_planner_state(navigator, position, deadline_s=100.0):
    """Return the PlannerState of a drone at `position` (m) that must leave every node by `deadline_s`."""
    position, roadmap, update = np.array(position, float), navigator.roadmap, navigator.map_update
    node = navigator.refresh_roadmap(position, ())
    field, deadlines = compute_cost_field(roadmap, [node]), np.full(len(roadmap), deadline_s)
    return PlannerState(0.0, roadmap, position, node, roadmap.costs, field, deadlines, update.fires, update.keep_out)
