"""Walking routes from the entrance, over floor and stairs that the drone observed to be clear."""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import binary_opening
from scipy.sparse.csgraph import dijkstra

from mint_ros.core.geometry import Array, Point, compute_arc_lengths, compute_cell_centres
from mint_ros.messages import Floor, FloorMap
from mint_ros.reporting.storeys import get_cell_indices, get_point_storey
from mint_ros.reporting.walk_graph import MAX_STEP_M, build_walk_graph, compute_surface_heights, mask_standing_surfaces

MIN_PASSAGE_CELLS = 2  # a cell that touches a wall is solid, so a 0.70 m door may be only this wide
PREFERRED_CLEARANCE_M = 0.6  # from obstacles, where there is room
FIRE_MARGIN_M = 0.5  # added to the drone's keep-out radius
PREFERRED_HAZARD_DISTANCE_M = 1.5  # from fire and smoke, where there is room
ENTRANCE_RADIUS_M = 2.0  # the camera may not have seen the floor this near the entrance, and a route may cross it
UNSEEN_COST = 3.0  # per metre; open floor costs 1
ARRIVAL_RADIUS_M = 1.5
SHORTCUT_COST_TOLERANCE = 0.3  # how much more the floor under a shortcut may cost


@dataclass(frozen=True)
class AccessRoute:
    """A walking route from the entrance to a person."""

    waypoints: Array  # (n, 3) m, on the surface
    storey_indices: Array  # (n,) of the waypoints
    cells: tuple[Array, ...]  # the storey, x and y indices of the floor that it crosses
    unseen_m: float  # length over unobserved floor at the entrance

    @property
    def length_m(self) -> float:
        """The length of the polyline through the waypoints."""
        return float(compute_arc_lengths(self.waypoints)[-1])


class AccessRoutePlanner:
    """Plans walking routes from one entrance on the ground storey."""

    def __init__(self, floor_map: FloorMap, entrance: tuple[float, float]) -> None:
        self._map, self._entrance = floor_map, entrance
        self._centres = compute_cell_centres(floor_map.floor.shape[1:], floor_map.resolution)
        self._heights = compute_surface_heights(floor_map)
        self._is_observed = mask_standing_surfaces(floor_map)
        self._walls = (floor_map.floor == Floor.SOLID) & ~self._is_observed
        blocked = ~self._is_observed & ((floor_map.floor != Floor.UNSEEN) | (floor_map.elevation > 0))
        self._is_wide_enough = binary_opening(~blocked, np.ones((1, MIN_PASSAGE_CELLS, MIN_PASSAGE_CELLS)))
        entrance_distances = self._compute_distances(entrance)
        near_entrance = entrance_distances <= ENTRANCE_RADIUS_M
        walkable = self._is_observed & self._is_wide_enough
        walkable[0] |= near_entrance & self._is_wide_enough[0]
        walkable[:, [0, -1]] = walkable[:, :, [0, -1]] = False
        clearance_cost = 2.5 * (PREFERRED_CLEARANCE_M - self._compute_clearance(blocked)).clip(0)
        self._costs_ignoring_hazards = np.where(
            walkable, np.where(self._is_observed, 1, UNSEEN_COST) + clearance_cost, np.inf
        )
        hazards = self._mask_hazards()
        hazard_cost = (PREFERRED_HAZARD_DISTANCE_M - self._compute_clearance(hazards)).clip(0)
        self._costs = np.where(hazards, np.inf, self._costs_ignoring_hazards + hazard_cost)
        # An entrance is often in a wall, or on the outline.
        candidates = walkable[0] & near_entrance & (self._heights[0] <= MAX_STEP_M)
        self._start = int(np.where(candidates, entrance_distances, np.inf).argmin()) if candidates.any() else None
        self._total_costs, self._predecessors = self._run_dijkstra(self._costs)

    def plan_route(self, position: Point) -> AccessRoute | None:
        """Return the minimum-cost route to `position` (m) that avoids fire and smoke, or None if there is none."""
        if (end := self._find_end_cell(position, self._total_costs)) is None:
            return None
        path = [end]
        while path[-1] != self._start:
            path.append(self._predecessors[path[-1]])
        cells = np.column_stack(np.unravel_index(path[::-1], self._costs.shape))
        segments = [
            self._simplify_path(segment) for segment in np.split(cells, np.flatnonzero(np.diff(cells[:, 0])) + 1)
        ]
        crossed_cells = tuple(np.unique(np.concatenate([self._trace_cells(segment) for segment in segments]), axis=0).T)
        storeys, x, y = np.concatenate(segments).T
        waypoints = np.column_stack([self._centres[x, y], self._heights[storeys, x, y]])
        unseen_m = (~self._is_observed[crossed_cells]).sum() * self._map.resolution + math.dist(
            self._entrance, waypoints[0, :2]
        )
        return AccessRoute(waypoints, storeys, crossed_cells, float(unseen_m))

    def is_reachable_ignoring_hazards(self, position: Point) -> bool:
        """Return whether a route to `position` (m) exists if fire and smoke are ignored."""
        return self._find_end_cell(position, self._total_costs_ignoring_hazards) is not None

    @functools.cached_property
    def _total_costs_ignoring_hazards(self) -> Array:
        return self._run_dijkstra(self._costs_ignoring_hazards)[0]

    def _run_dijkstra(self, costs: Array) -> tuple[Array, Array]:
        """Return the (storeys, x, y) cost from the entrance, and each flat cell index's predecessor."""
        if self._start is None or np.isinf(costs.flat[self._start]):
            return np.full(costs.shape, np.inf), np.empty(0, int)
        graph = build_walk_graph(self._map, costs)
        total_costs, predecessors = dijkstra(graph, directed=False, indices=self._start, return_predecessors=True)
        return total_costs.reshape(costs.shape), predecessors

    def _compute_distances(self, point: tuple[float, ...]) -> Array:
        """Return the (x, y) horizontal distance in m from each cell to `point`."""
        return np.hypot(self._centres[..., 0] - point[0], self._centres[..., 1] - point[1])

    def _compute_clearance(self, mask: Array) -> Array:
        """Return the (storeys, x, y) distance in m to the edge of the nearest cell of `mask` on the same storey."""
        distances = [cv2.distanceTransform((~storey).view(np.uint8), cv2.DIST_L2, 5) for storey in mask]
        return (np.stack(distances) - 0.5) * self._map.resolution

    def _mask_hazards(self) -> Array:
        hazards = self._map.smoke.copy()
        for x, y, z, radius in self._map.fires.tolist():
            distances = self._compute_distances((x, y))
            hazards[get_point_storey(self._map, (x, y, z))] |= distances <= radius + FIRE_MARGIN_M
            hazards |= np.hypot(distances, self._heights - z) <= radius + FIRE_MARGIN_M
        return hazards

    def _find_end_cell(self, position: Point, total_costs: Array) -> int | None:
        """Return the flat index of the cheapest cell near a person with no wall between; None if there is none."""
        storey, distances = get_point_storey(self._map, position), self._compute_distances(position)
        candidates = np.argwhere((distances <= ARRIVAL_RADIUS_M) & np.isfinite(total_costs[storey]))
        # A body may be solid on the plan, so the line ends at the nearest cell that is not.
        nearest = np.unravel_index(np.where(self._is_wide_enough[storey], distances, np.inf).argmin(), distances.shape)
        for x, y in candidates[np.argsort((total_costs[storey] + 2 * distances)[tuple(candidates.T)])]:
            line = self._trace_cells(np.array([(storey, x, y), (storey, *nearest)]))
            if not self._walls[tuple(line.T)].any():
                return int(np.ravel_multi_index((storey, x, y), total_costs.shape))
        return None

    def _trace_cells(self, waypoints: Array) -> Array:
        """Return the (m, 3) indices of the cells under a line through the (n, 3) cells `waypoints` of one storey."""
        points = self._centres[waypoints[:, 1], waypoints[:, 2]]
        arc_lengths = compute_arc_lengths(points)
        steps = np.linspace(0, arc_lengths[-1], 2 + int(8 * arc_lengths[-1] / self._map.resolution))
        x, y = get_cell_indices(self._map, np.column_stack([np.interp(steps, arc_lengths, axis) for axis in points.T]))
        return np.column_stack([np.full(len(x), waypoints[0, 0]), x, y])

    def _simplify_path(self, path: Array) -> Array:
        """Return a subset of one storey's (n, 3) cell indices `path`, such that each segment is a valid shortcut."""
        retained_indices = [0]
        while (first := retained_indices[-1]) < len(path) - 1:
            last, stride = first + 1, 1
            while stride:  # doubles while the shortcut is valid, and halves when it is not
                end = last + stride
                is_valid = end < len(path) and self._is_valid_shortcut(path[first : end + 1])
                last, stride = (end, 2 * stride) if is_valid else (last, stride // 2)
            retained_indices.append(last)
        return path[retained_indices]

    def _is_valid_shortcut(self, path: Array) -> bool:
        """Return whether the line between the ends of `path` has one slope, and crosses no costlier floor."""
        line = tuple(self._trace_cells(path[[0, -1]]).T)
        heights = self._heights[line]
        return bool(
            self._costs[line].max() <= self._costs[tuple(path.T)].max() + SHORTCUT_COST_TOLERANCE
            and np.abs(np.diff(heights)).max() <= MAX_STEP_M
            and np.abs(heights - np.linspace(heights[0], heights[-1], len(heights))).max() <= MAX_STEP_M
        )
