"""Clusters the unsearched patches into sites, each small enough to cover in one or two views."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import BLOCK_CELLS, SMOKE, CellGrid
from mint_ros.planning.graph_search import compute_travel_times
from mint_ros.planning.line_of_sight import has_line_of_sight
from mint_ros.planning.planner_state import PlannerState
from mint_ros.planning.roadmap import NO_NODE, Graph
from mint_ros.planning.targets import Patches
from mint_ros.planning.viewpoints import ViewLimits, find_viewpoint

TILE_M = 4.0
MAX_TILE_COUNT = 80  # larger buildings get larger tiles, so that the planning time stays constant
MAX_SITE_COUNT = 120
TURN_TIME_S = 0.8  # to turn to a site
SWEEP_M2_PER_S = 25.0
SMOKE_SWEEP_M2_PER_S = 1.0
NO_PATH_S = 1e4


@dataclass(frozen=True)
class SearchSites:
    """n sites, made of m patches."""

    patches: Patches
    site_indices: Array  # (m,) the site of each patch
    centre_patches: Array  # (n,) the patch that represents each site
    viewpoint_nodes: Array  # (n,) the roadmap node nearest to that patch with a view of it
    areas: Array  # (n,) square metres
    dwell_s: Array  # (n,) the time spent at each

    def __len__(self) -> int:
        return len(self.centre_patches)

    @cached_property
    def centres(self) -> Array:
        """The (n, 3) view targets (m)."""
        return self.patches.points[self.centre_patches]


def find_sites(
    planner_state: PlannerState, patches: Patches, limits: ViewLimits, max_attempts: int
) -> tuple[SearchSites, Array]:
    """Partition `patches`, whose blocks must ascend, along walls and a fixed grid of tiles.

    Args:
        max_attempts: The number of a site's patches to try for a viewpoint, before classifying it as hidden.

    Returns:
        The sites that are visible from a reachable node, and the flat blocks of the patches in the others.
    """
    roadmap, grid, times = planner_state.roadmap, planner_state.roadmap.grid, planner_state.cost_field.times
    labels = _label_patches(grid.flags, patches.blocks, patches.cells, _get_tile_blocks(grid))
    areas = np.bincount(labels, patches.areas)
    centroids = np.stack([np.bincount(labels, patches.areas * axis) for axis in patches.points.T], axis=1)
    order = np.lexsort((((patches.points - (centroids / areas[:, None])[labels]) ** 2).sum(axis=1), labels))
    starts = np.searchsorted(labels[order], np.arange(len(areas) + 1))
    viewpoint_arguments = roadmap.graph, grid.flags, grid.resolution, times, limits
    centre_patches, viewpoint_nodes = _find_site_viewpoints(
        *viewpoint_arguments, patches.cells, order, starts, max_attempts
    )
    is_selected = is_visible = viewpoint_nodes != NO_NODE
    if np.count_nonzero(is_selected) > MAX_SITE_COUNT:
        is_selected = np.zeros_like(is_selected)
        is_selected[np.argsort(-np.sqrt(areas) / (times[viewpoint_nodes] + 1))[:MAX_SITE_COUNT]] = True
    is_smoky = grid.flags[tuple(patches.cells.T)] & SMOKE > 0
    dwell_s = (
        TURN_TIME_S + areas / SWEEP_M2_PER_S + np.bincount(labels, patches.areas * is_smoky) / SMOKE_SWEEP_M2_PER_S
    )
    is_patch_selected = is_selected[labels]
    sites = SearchSites(
        patches.select(is_patch_selected),
        (is_selected.cumsum() - 1)[labels[is_patch_selected]],
        (is_patch_selected.cumsum() - 1)[centre_patches[is_selected]],
        viewpoint_nodes[is_selected],
        areas[is_selected],
        dwell_s[is_selected],
    )
    return sites, patches.blocks[~is_visible[labels]]


def compute_site_times(planner_state: PlannerState, sites: SearchSites) -> Array:
    """Return the symmetric (n, n) times (s) between sites, including half the dwell time at each end."""
    roadmap = planner_state.roadmap
    # Intermediate nodes in mapped space, or every path between two sites would detour into each site beside it.
    step = _get_tile_blocks(roadmap.grid) * 3 // 4
    lattice = roadmap.graph.block_nodes[step // 2 :: step, step // 2 :: step]
    intermediates = lattice[:, :, roadmap.costmap.cruise_layers // BLOCK_CELLS, 0].ravel()
    intermediates = intermediates[
        roadmap.is_mapped[intermediates] & (planner_state.cost_field.times[intermediates] < np.inf)
    ]
    times = compute_travel_times(roadmap, np.concatenate([sites.viewpoint_nodes, intermediates]), planner_state.costs)
    return np.minimum(times[: len(sites), : len(sites)], NO_PATH_S) + (sites.dwell_s[:, None] + sites.dwell_s) / 2


def _get_tile_blocks(grid: CellGrid) -> int:
    tile_m = max(TILE_M, math.sqrt(grid.size[0] * grid.size[1] / MAX_TILE_COUNT))
    return round(tile_m / (BLOCK_CELLS * grid.resolution))


@njit(cache=True)
def _find_root(parents: Array, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@njit(cache=True)
def _label_patches(flags: Array, blocks: Array, cells: Array, tile_blocks: int) -> Array:
    """Return (m,) labels from 0. Patches in neighbouring blocks of a tile share one if they have a line of sight."""
    parents, z_blocks = np.arange(len(blocks)), flags.shape[2] // BLOCK_CELLS
    for axis, stride in enumerate((flags.shape[1] // BLOCK_CELLS * z_blocks, z_blocks, 1)):
        neighbour = 0
        for index in range(len(blocks)):
            while neighbour < len(blocks) - 1 and blocks[neighbour] < blocks[index] + stride:
                neighbour += 1
            is_neighbour = cells[neighbour, axis] // BLOCK_CELLS == cells[index, axis] // BLOCK_CELLS + 1
            is_in_tile = (cells[neighbour, axis] // BLOCK_CELLS - (axis < 2)) % tile_blocks != 0
            is_neighbour &= blocks[neighbour] == blocks[index] + stride
            if is_neighbour and is_in_tile and has_line_of_sight(flags, cells[index], cells[neighbour]):
                first_root, second_root = _find_root(parents, index), _find_root(parents, neighbour)
                parents[max(first_root, second_root)] = min(first_root, second_root)
    labels, label_count = np.empty(len(blocks), np.int64), 0
    for index in range(len(blocks)):
        root = _find_root(parents, index)
        labels[index] = label_count if root == index else labels[root]
        label_count += root == index
    return labels


@njit(cache=True)
def _find_site_viewpoints(
    graph: Graph,
    flags: Array,
    resolution: float,
    times: Array,
    limits: ViewLimits,
    cells: Array,
    order: Array,
    starts: Array,
    max_attempts: int,
) -> tuple[Array, Array]:
    """Return each site's most central patch that is visible, and its nearest viewpoint or NO_NODE.

    The patches of site s are `order[starts[s] : starts[s + 1]]`, the most central first.
    """
    centre_patches, viewpoint_nodes = np.zeros(len(starts) - 1, np.int64), np.full(len(starts) - 1, NO_NODE)
    for site in range(len(viewpoint_nodes)):
        patch_count = starts[site + 1] - starts[site]
        attempt_count = min(patch_count, max_attempts)
        for attempt in range(attempt_count):
            centre_patches[site] = order[starts[site] + attempt * (patch_count - 1) // max(attempt_count - 1, 1)]
            viewpoint_nodes[site] = find_viewpoint(
                graph, flags, resolution, times, cells[centre_patches[site]], limits, 0.02, 1.0
            )
            if viewpoint_nodes[site] != NO_NODE:
                break
    return centre_patches, viewpoint_nodes
