"""The planner's inputs at one planning step."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.planning.graph_search import CostField
from mint_ros.planning.roadmap import NO_NODE, Roadmap
from mint_ros.planning.viewpoints import ViewLimits, find_viewpoint


@dataclass(frozen=True)
class PlannerState:
    """The roadmap, with the flight times from the drone and the return deadlines."""

    now: float
    roadmap: Roadmap
    position: Array  # (3,) m
    start_node: int
    costs: Array  # (nodes,) float32 s/m, raised in the passages that the search avoids
    cost_field: CostField  # from the drone, by `costs`
    deadlines: Array  # (nodes,) s from now, by which each node must be left for home
    fires: Array  # (n, 4), as in MapUpdate
    keep_out: Array  # (n, 7), likewise

    def find_viewpoint(
        self,
        target_cell: Array,
        limits: ViewLimits,
        *,
        time_weight: float = 1.0,
        range_weight: float = 0.1,
        times: Array | None = None,
    ) -> int:
        """Call `viewpoints.find_viewpoint`. The default weights select the viewpoint with the shortest flight time."""
        grid, times = self.roadmap.grid, self.cost_field.times if times is None else times
        weights = time_weight, range_weight
        return find_viewpoint(self.roadmap.graph, grid.flags, grid.resolution, times, target_cell, limits, *weights)

    def get_times_excluding(self, positions: Iterable[Array], radius_m: float) -> Array:
        """Return the (nodes,) flight times from the drone, with inf within `radius_m` of any of the (3,) positions."""
        times = self.cost_field.times
        for position in positions:
            times = np.where(np.linalg.norm(self.roadmap.positions - position, axis=1) < radius_m, np.inf, times)
        return times

    def is_within_battery_budget(self, node: int) -> bool:
        """Return whether the drone can fly to `node` and still return home."""
        return node != NO_NODE and bool(self.cost_field.times[node] <= self.deadlines[node])
