"""Viewpoint selection for a target cell."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import BLOCK_CELLS
from mint_ros.planning.costmap import COST_UNIT, ESCAPE_COST
from mint_ros.planning.line_of_sight import trace_line
from mint_ros.planning.roadmap import MAX_NODES_PER_BLOCK, NO_NODE, Graph

IN_VIEW_RAD = math.radians(airframe.CAMERA_FOV_DEG[1] / 2 - 7)  # from the camera's axis, vertically
ESCAPE_COST_THRESHOLD = (ESCAPE_COST - 0.5) * COST_UNIT  # such a node is only for escape, and is not a viewpoint
COST_WEIGHT_M = 2.0  # on a viewpoint's own cost, which keeps it out of tight spaces
SMOKE_PENALTY_S_PER_M = 6.0  # of the line of sight


@dataclass(frozen=True)
class ViewGoal:
    """A view target, and the roadmap node of its viewpoint."""

    target: Array  # (3,) m
    node: int
    track: int | None = None  # the id, when the target is a track


class ViewLimits(NamedTuple):
    """Where a viewpoint may be, relative to its target. Lengths are m, and angles rad."""

    min_range: float
    max_range: float
    max_height: float  # above the target
    min_elevation: float  # of the target, from the viewpoint
    max_elevation: float
    max_smoke_depth: float = math.inf  # how far the target may lie beyond the start of unmeasured smoke
    ignored_range: float = 0.0  # the line of sight stops this far short of the target, which may hide its own centre


def make_view_limits(
    pitch_range_rad: tuple[float, float],
    range_m: tuple[float, float],
    max_height_m: float,
    max_smoke_depth_m: float = math.inf,
) -> ViewLimits:
    """Return the limits for a camera that tilts over `pitch_range_rad`. Steep views give the drone no heading."""
    max_elevation_rad = math.radians(60)
    low, high = (
        max(pitch_range_rad[0] - IN_VIEW_RAD, -max_elevation_rad),
        min(pitch_range_rad[1] + IN_VIEW_RAD, max_elevation_rad),
    )
    return ViewLimits(*range_m, max_height_m, low, high, max_smoke_depth_m)


@njit(cache=True)
def find_viewpoint(
    graph: Graph,
    flags: Array,
    resolution: float,
    times: Array,
    target_cell: Array,
    limits: ViewLimits,
    time_weight: float,
    range_weight: float,
) -> int:
    """Return the best reachable node with a line of sight to the (3,) `target_cell`, or NO_NODE.

    The best has the lowest sum of its time from `times` ((nodes,) s) times `time_weight`, its range times
    `range_weight` (s/m), its own cost, and a penalty for smoke on the line of sight.
    """
    block_nodes, radius = graph.block_nodes, int(limits.max_range / resolution) + 1
    low = np.maximum(target_cell - radius, 0) // BLOCK_CELLS
    high = np.minimum((target_cell + radius) // BLOCK_CELLS + 1, np.array(block_nodes.shape[:3]))
    high[2] = min(high[2], (target_cell[2] + int(limits.max_height / resolution)) // BLOCK_CELLS + 1)
    min_sine, max_sine = math.sin(limits.min_elevation), math.sin(limits.max_elevation)
    capacity = MAX_NODES_PER_BLOCK * max((high - low).prod(), 0)
    nodes, scores, ranges, count = np.empty(capacity, np.int32), np.empty(capacity), np.empty(capacity), 0
    for i in range(low[0], high[0]):
        for j in range(low[1], high[1]):
            for k in range(low[2], high[2]):
                for component in range(MAX_NODES_PER_BLOCK):
                    node = block_nodes[i, j, k, component]
                    if node == NO_NODE:
                        break
                    x, y = target_cell[0] - graph.cells[node, 0], target_cell[1] - graph.cells[node, 1]
                    z = target_cell[2] - graph.cells[node, 2]
                    distance, height_difference = math.sqrt(x * x + y * y + z * z) * resolution, z * resolution
                    is_usable = times[node] < np.inf and graph.costs[node] < ESCAPE_COST_THRESHOLD
                    is_in_range = (
                        limits.min_range <= distance <= limits.max_range and -height_difference <= limits.max_height
                    )
                    if is_in_range and min_sine * distance <= height_difference <= max_sine * distance and is_usable:
                        nodes[count], ranges[count] = node, distance
                        scores[count] = (
                            time_weight * times[node] + range_weight * distance + COST_WEIGHT_M * graph.costs[node]
                        )
                        count += 1
    best_node, min_score, end = NO_NODE, np.inf, target_cell.copy()
    for _ in range(count):
        index = scores[:count].argmin()
        if scores[index] >= min_score:
            break
        cell = graph.cells[nodes[index]]
        for axis in range(3):
            end[axis] = round(
                target_cell[axis] + (cell[axis] - target_cell[axis]) * limits.ignored_range / ranges[index]
            )
        is_clear, smoke_fraction, unmeasured_fraction = trace_line(flags, end, cell)
        score, scores[index] = scores[index] + SMOKE_PENALTY_S_PER_M * ranges[index] * smoke_fraction, np.inf
        if is_clear and unmeasured_fraction * ranges[index] <= limits.max_smoke_depth and score < min_score:
            best_node, min_score = nodes[index], score
    return best_node
