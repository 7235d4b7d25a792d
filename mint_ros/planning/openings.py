"""Finds why unsearched space is unreachable: impassable openings, and sealed space."""

import heapq
import math
from collections.abc import Sequence

import numpy as np

from mint_ros.core.capsules import compute_min_gaps
from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import BLOCK_CELLS, FREE, KNOWN, OCCUPIED, SEARCHED, SMOKE, CellGrid
from mint_ros.mapping.storeys import get_storey_index
from mint_ros.messages import Obstruction, Opening
from mint_ros.planning.costmap import KEEP_OUT_MARGIN_M, MIN_GAP_M, Costmap
from mint_ros.planning.planner_state import PlannerState
from mint_ros.planning.roadmap import MAX_NODES_PER_BLOCK, Graph
from mint_ros.planning.stairs import find_cells_near_stairs
from mint_ros.planning.targets import Patches

MIN_WIDTH_M = 0.3  # a narrower gap is impassable for a person, and is not listed
MAX_UNKNOWN_STEPS = 3  # from a patch, off cruise height
MAX_EXPANSIONS = 60_000
DOOR_MERGE_RADIUS_M, HAZARD_MERGE_RADIUS_M = 1.2, 5.0  # openings this near each other are one
# Unknown space of this size could be a room; smaller space is treated as the inside of furniture
MIN_ROOM_M = (1.4, 1.4, 1.6)


def find_openings(
    planner_state: PlannerState, hidden_patches: Patches, hazards: Sequence[tuple[str, Array]]
) -> tuple[Opening, ...]:
    """Search the widest paths from `hidden_patches` to reachable space, and return the obstruction on each.

    Args:
        hazards: Pairs of an Obstruction and the (n, 7) capsules that represent it.
    """
    roadmap, costmap, grid = planner_state.roadmap, planner_state.roadmap.costmap, planner_state.roadmap.grid
    if not len(hidden_patches):
        return ()
    widths_m, min_width_m = 2 * costmap.clearances_m, 2 * (costmap.radius_m + MIN_GAP_M)
    # A path starts in passable, disconnected space: at cruise height over hidden floor, or at the top of a stair.
    starts = hidden_patches.cells.copy()
    starts[:, 2] = costmap.cruise_layers[get_storey_index(grid.storey_heights, hidden_patches.points[:, 2])]
    is_above_cruise = hidden_patches.cells[:, 2] >= starts[:, 2]
    starts = starts[
        _has_open_column(grid.flags, hidden_patches.cells, starts[:, 2]) & (costmap.costs[tuple(starts.T)] > 0)
    ]
    cell_data = grid.flags, grid.proximity, costmap.costs, costmap.layers.is_cruise, costmap.geofence_m
    sizes = widths_m, min_width_m, DOOR_MERGE_RADIUS_M / grid.resolution
    openings: list[Opening] = []
    for cells, is_stair_required in ((starts, False), (hidden_patches.cells[is_above_cruise], True)):
        if not len(cells):
            continue
        for cell in _find_bottlenecks(
            roadmap.graph, planner_state.cost_field.times, *cell_data, cells, *sizes, not is_stair_required
        ):
            position, width_m = grid.get_centres(cell), float(widths_m[grid.proximity[tuple(cell)]])
            is_narrow = width_m < min_width_m and _is_between_surfaces(grid, cell, width_m)
            hazard = _identify_hazard(costmap, cell, hazards) if width_m >= min_width_m else ""
            reason = Obstruction.WIDTH if is_narrow else hazard
            is_stair = bool(reason) and bool(find_cells_near_stairs(grid, cell[None], 0.0)[0])
            spacing_m = DOOR_MERGE_RADIUS_M if is_narrow and not is_stair else HAZARD_MERGE_RADIUS_M
            is_listed = any(
                math.dist(position, opening.position) < spacing_m
                for opening in openings
                if opening.is_stair == is_stair
            )
            if reason and not is_listed and (is_stair or not is_stair_required):
                x, y, z = position.round(2).tolist()
                openings.append(Opening((x, y, z), reason, round(width_m, 2), is_stair))
    return tuple(openings)


def has_unknown_room(grid: CellGrid, geofence_m: Array) -> bool:
    """Return whether the search area holds unknown space as large as a room, such as a sealed room or storey."""
    width, _, height = (round(side / grid.resolution) for side in MIN_ROOM_M)
    return _has_unknown_box(
        grid.flags, geofence_m, grid.get_floor_layers()[0], grid.get_layer(grid.size[2]), width, height
    )


def _identify_hazard(costmap: Costmap, cell: Array, hazards: Sequence[tuple[str, Array]]) -> str:
    """Return why a cell that the drone would fit in is impassable; empty if only because it is unknown."""
    flags, position = costmap.grid.flags[tuple(cell)], costmap.grid.get_centres(cell)
    for reason, capsules in hazards:
        if compute_min_gaps(capsules, position)[0] < KEEP_OUT_MARGIN_M + costmap.grid.resolution:
            return Obstruction.SMOKE if reason == Obstruction.BLOCKED and flags & SMOKE else reason
    if ((costmap.boxes[:, :3] <= position) & (position <= costmap.boxes[:, 3:6])).all(axis=1).any():
        return Obstruction.KEEP_OUT
    return Obstruction.SMOKE if flags & SMOKE else ""


def _is_between_surfaces(grid: CellGrid, cell: Array, width_m: float) -> bool:
    """Return whether a cell has a surface on two opposite sides, as opposed to lying along one."""
    steps = np.arange(1, math.ceil(width_m / 2 / grid.resolution) + 2)[:, None, None]
    axes = np.array([(1, 0, 0), (0, 1, 0), (1, 1, 0), (1, -1, 0), (0, 0, 1)])
    rays = [np.clip(cell + side * steps * axes, 0, np.subtract(grid.shape, 1)) for side in (-1, 1)]
    first, second = ((grid.flags[tuple(ray.T)] & OCCUPIED).any(axis=1) for ray in rays)
    return bool((first & second).any())


@njit(cache=True)
def _has_open_column(flags: Array, cells: Array, top_layers: Array) -> Array:
    """Return which of the (n, 3) cells are under their layer in `top_layers`, with nothing solid between."""
    is_open = np.empty(len(cells), np.bool_)
    for index, (i, j, k) in enumerate(cells):
        is_open[index] = k < top_layers[index] and not (flags[i, j, k : top_layers[index]] & OCCUPIED).any()
    return is_open


@njit(cache=True)
def _is_reachable(graph: Graph, times: Array, x: int, y: int, z: int) -> bool:
    bit = np.uint64(16 * (x % BLOCK_CELLS) + 4 * (y % BLOCK_CELLS) + z % BLOCK_CELLS)
    for component in range(MAX_NODES_PER_BLOCK):
        node = graph.block_nodes[x // BLOCK_CELLS, y // BLOCK_CELLS, z // BLOCK_CELLS, component]
        if graph.masks[node] >> bit & np.uint64(1):
            return times[node] < np.inf
    return False


@njit(cache=True)
def _find_bottlenecks(
    graph: Graph,
    times: Array,
    flags: Array,
    proximity: Array,
    costs: Array,
    is_cruise: Array,
    geofence_m: Array,
    starts: Array,
    widths_m: Array,
    min_width_m: float,
    spacing: float,
    needs_seen_space: bool,
) -> Array:
    """Return the (n, 3) bottleneck cells of the paths from the (m, 3) `starts` to reachable cells, `spacing` cells
    apart.

    A cell's penalty increases as it narrows. One that is wide enough counts only if it is impassable for another
    reason. With `needs_seen_space`, a narrow cell counts only after space observed to be wide. Otherwise the path may
    have started inside a solid with one unobserved face.
    """
    y_count, z_count = flags.shape[1:]
    visited_bits = np.zeros(flags.shape, np.uint8)  # one bit for paths before seen space, and one for those after
    # Each entry is a cost, a cell, the bottleneck so far and its penalty, and the steps through unknown space. The
    # bottleneck is -2 until the path has crossed space observed to be wide, and then -1 until there is one.
    queue = [
        (0.0, (cell[0] * y_count + cell[1]) * z_count + cell[2], -2 if needs_seen_space else -1, 0.0, 0)
        for cell in starts
    ]
    heapq.heapify(queue)
    bottlenecks, expansion_count = [(0, 0, 0)], 0
    while queue and expansion_count < MAX_EXPANSIONS:
        cost, index, bottleneck, max_penalty, unknown_steps = heapq.heappop(queue)
        x, y, z = index // (y_count * z_count), index // z_count % y_count, index % z_count
        is_listed = False
        bottleneck_x, bottleneck_y, bottleneck_z = (
            bottleneck // (y_count * z_count),
            bottleneck // z_count % y_count,
            bottleneck % z_count,
        )
        for i, j, k in bottlenecks[1:] if bottleneck >= 0 else bottlenecks[:0]:
            is_listed |= (bottleneck_x - i) ** 2 + (bottleneck_y - j) ** 2 + ((bottleneck_z - k) / 2) ** 2 < spacing**2
        stage_bit = 1 if bottleneck == -2 else 2
        if visited_bits[x, y, z] & stage_bit or is_listed:
            continue
        visited_bits[x, y, z], expansion_count = visited_bits[x, y, z] | stage_bit, expansion_count + 1
        if costs[x, y, z] and _is_reachable(graph, times, x, y, z):
            if bottleneck >= 0:
                bottlenecks.append((bottleneck_x, bottleneck_y, bottleneck_z))
            continue
        for i, j, k in ((x - 1, y, z), (x + 1, y, z), (x, y - 1, z), (x, y + 1, z), (x, y, z - 1), (x, y, z + 1)):
            if (
                not BLOCK_CELLS <= k < z_count
                or geofence_m[i, j] < 0
                or visited_bits[i, j, k] & stage_bit
                or flags[i, j, k] & OCCUPIED
            ):
                continue
            width_m, is_free = widths_m[proximity[i, j, k]], flags[i, j, k] & FREE != 0
            steps = 0 if is_free or is_cruise[k] else unknown_steps + 1
            if width_m < (MIN_WIDTH_M if is_free else min_width_m) or steps > MAX_UNKNOWN_STEPS:
                continue
            # Of cells with equal penalty the last is selected: it is the nearest to reachable space.
            penalty = max(min_width_m - width_m, 0.0) * 100 + (not costs[i, j, k] and not steps)
            neighbour = (i * y_count + j) * z_count + k
            if bottleneck == -2 and width_m < min_width_m:
                continue
            if bottleneck == -2 and not penalty:
                is_seen_wide = is_free and (flags[i - 1 : i + 2, j - 1 : j + 2, k] & FREE).all()
                heapq.heappush(queue, (cost + 1, neighbour, -1 if is_seen_wide else -2, 0.0, steps))
            elif penalty and penalty >= max_penalty:
                heapq.heappush(queue, (cost + 1 + penalty**2, neighbour, neighbour, penalty, steps))
            else:
                heapq.heappush(queue, (cost + 1 + penalty**2, neighbour, bottleneck, max_penalty, steps))
    return np.array(bottlenecks)[1:]


@njit(cache=True)
def _has_unknown_box(
    flags: Array, geofence_m: Array, first_layer: int, stop_layer: int, width: int, height: int
) -> bool:
    # By y and z, how many consecutive x slices have held an unknown rectangle that ends there.
    x_runs, y_runs = np.zeros(flags.shape[1:], np.int32), np.zeros(flags.shape[2], np.int32)
    for i in range(flags.shape[0]):
        for j in range(flags.shape[1]):
            z_run = 0
            for k in range(first_layer, stop_layer):
                z_run = z_run + 1 if geofence_m[i, j] > 0 and not flags[i, j, k] & (KNOWN | SEARCHED) else 0
                y_runs[k] = y_runs[k] + 1 if z_run >= height else 0
                x_runs[j, k] = x_runs[j, k] + 1 if y_runs[k] >= width else 0
                if x_runs[j, k] >= width:
                    return True
    return False
