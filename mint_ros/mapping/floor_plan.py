"""Finds the storeys in the cell grid, and projects each onto a plan for operators and reports."""

import cv2
import numpy as np

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, compute_cell_centres, compute_polygon_signed_distance
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import FREE, OCCUPIED, SEARCHED, SMOKE, SURFACE_STEPS, CellGrid, is_cleared
from mint_ros.mapping.storeys import MIN_STOREY_HEIGHT_M
from mint_ros.messages import Floor

MIN_HEADROOM_M = 1.8  # from a floor to the top of the search area
MIN_FLOOR_WIDTH_M, MIN_FLOOR_CORE_M2 = 1.4, 0.4  # wider than a rack or a stair; the core is what erosion by that leaves
DETECTION_RANGE_M = 6.0
MAX_ELEVATION_M = 2.55
WALL_BAND_M, MIN_WALL_M = 1.8, 0.6  # a column with this much of that band occupied is a vertical face
# The floor of a column: unseen, seen, unseen under a raised surface, or too obstructed to lie on.
_HIDDEN, _OPEN, _COVERED, _BLOCKED = range(4)
_UNSEEN, _SEEN, _SOLID, _GLIMPSED, _VOID = (
    int(state) for state in (Floor.UNSEEN, Floor.SEEN, Floor.SOLID, Floor.GLIMPSED, Floor.VOID)
)


def compute_geofence_distance(brief: Brief, grid: CellGrid) -> Array:
    """Return the (x, y) float32 distance (m) from each column to the search area's edge; negative outside."""
    east, north, _ = brief.size
    outline = brief.outline or ((0.0, 0.0), (east, 0.0), (east, north), (0.0, north))
    return compute_polygon_signed_distance(
        outline, compute_cell_centres(grid.shape[:2], grid.resolution) + grid.origin[:2]
    ).astype(np.float32)


def detect_storey(grid: CellGrid, position: Array) -> float | None:
    """Return the height (m) of a wide, level floor near the (3,) position that is not yet in `grid.storey_heights`."""
    (x0, y0, _), (x1, y1, _) = grid.get_indices([position - DETECTION_RANGE_M, position + DETECTION_RANGE_M])
    flags, kernel_size = grid.flags[x0:x1, y0:y1], round(MIN_FLOOR_WIDTH_M / grid.resolution)
    for layer in range(1, grid.get_layer(min(position[2], grid.size[2] - MIN_HEADROOM_M)) + 1):
        if abs(grid.storey_heights - grid.get_centres((0, 0, layer))[2]).min() < MIN_STOREY_HEIGHT_M:
            continue
        # Noise spreads a floor near a cell boundary over two layers.
        is_top = (flags[..., layer - 1 : layer + 1] & OCCUPIED > 0) & (flags[..., layer : layer + 2] & FREE > 0)
        core = cv2.erode(
            is_top.any(axis=2).view(np.uint8), np.ones((kernel_size, kernel_size), np.uint8), borderValue=(0,)
        )
        if core.sum() * grid.resolution**2 >= MIN_FLOOR_CORE_M2:
            indices = np.argwhere(is_top & (core[..., None] > 0)) + np.array([x0, y0, layer - 1])
            return float(np.median(grid.get_surface_points(indices)[:, 2]))
    return None


class FloorProjector:
    """The (storeys, x, y) arrays of a FloorMap. Only the columns that have changed are projected again."""

    def __init__(self, grid: CellGrid, brief: Brief) -> None:
        self._grid = grid
        self._is_outside = compute_geofence_distance(brief, grid)[grid.floor_window] <= 0
        self._planes = np.zeros((0, 4, *grid.shape[:2]), np.uint8)  # by storey: see `_project_columns`
        self._is_stale = np.ones(grid.block_shape[:2], bool)

    def mark_stale(self, blocks: Array) -> None:
        """Mark the columns of the (n, 3) changed blocks for reprojection."""
        self._is_stale[blocks[:, 0], blocks[:, 1]] = True

    def project(self) -> tuple[Array, Array, Array]:
        """Return `floor`, `elevation` and `smoke`, as in FloorMap."""
        grid, heights = self._grid, self._grid.storey_heights.tolist()
        if len(heights) != len(self._planes):
            self._planes, self._is_stale[:] = np.zeros((len(heights), *self._planes.shape[1:]), np.uint8), True
        columns, self._is_stale = np.argwhere(self._is_stale), np.zeros_like(self._is_stale)
        for planes, floor_z, next_z, layer in zip(
            self._planes, heights, [*heights[1:], grid.size[2]], grid.get_floor_layers(), strict=True
        ):
            top_layer = min(grid.get_layer(min(floor_z + MAX_ELEVATION_M, next_z - 0.2)) + 1, grid.shape[2] - 2)
            geometry = grid.origin[2] - floor_z, grid.resolution, layer, top_layer
            _project_columns(grid.flags, grid.surface, columns, *geometry, planes)
        window = (slice(None), slice(None), *grid.floor_window)
        floor, elevation, smoke, floor_cells = np.array(self._planes[window].swapaxes(0, 1), order="C")
        for states, cells in zip(floor, floor_cells, strict=True):
            # Unseen floor under a raised surface is inside it if faces enclose it, and could otherwise hide a person.
            if (is_covered := cells == _COVERED).any():
                count, labels = cv2.connectedComponents((cells != _BLOCKED).view(np.uint8), connectivity=4)
                has_open_floor = np.zeros(count, bool)
                has_open_floor[labels[cells == _OPEN]] = True
                states[is_covered & has_open_floor[labels]] = _UNSEEN
        floor[:, self._is_outside] = Floor.OUTSIDE
        return floor, elevation, smoke.view(bool)


@njit(cache=True)
def _project_columns(
    flags: Array,
    surface: Array,
    block_columns: Array,
    origin_z: float,
    resolution: float,
    floor_layer: int,
    top_layer: int,
    planes: Array,
) -> None:
    """Fill (4, x, y) `planes`: the Floor state, the elevation in cm, smoke, and the state of the floor itself.

    `origin_z` is the grid's, relative to the storey's floor.
    """
    wall_layers = floor_layer + round(WALL_BAND_M / resolution)
    for block_i, block_j in block_columns:
        for i in range(4 * block_i, 4 * block_i + 4):
            for j in range(4 * block_j, 4 * block_j + 4):
                floor_flags = flags[i, j, floor_layer]
                state = _SEEN if is_cleared(floor_flags) else _GLIMPSED if floor_flags & (FREE | SEARCHED) else _UNSEEN
                is_hidden = state == _UNSEEN or floor_flags & OCCUPIED != 0
                elevation_m, occupied_count, smoke, has_raised_surface = 0.0, 0, 0, False
                for k in range(floor_layer, top_layer + 1):
                    smoke |= flags[i, j, k] & SMOKE
                    if not flags[i, j, k] & OCCUPIED:
                        continue
                    occupied_count += k < wall_layers
                    flags_above = flags[i, j, k + 1]
                    if (
                        k < top_layer
                        and flags_above & (FREE | SEARCHED)
                        and not (flags_above | flags[i, j, k + 2]) & OCCUPIED
                    ):
                        fraction = (surface[i, j, k] % SURFACE_STEPS + 0.5) / SURFACE_STEPS
                        elevation_m = origin_z + (k + fraction) * resolution
                        is_searched = is_cleared(flags_above) and (
                            state == _SEEN or (is_hidden and not has_raised_surface)
                        )
                        state, has_raised_surface = _SEEN if is_searched else _GLIMPSED, True
                if occupied_count * resolution >= MIN_WALL_M - 1e-6 or (
                    floor_flags & OCCUPIED and not has_raised_surface
                ):
                    state = _SOLID
                elif flags[i, j, floor_layer - 1] & FREE and floor_layer * resolution > 1 and not has_raised_surface:
                    state = _VOID
                planes[0, i, j], planes[1, i, j] = state, min(max(100 * elevation_m, 0), 255)
                planes[2, i, j] = smoke != 0
                if state == _SOLID or (floor_flags | flags[i, j, floor_layer + 1]) & OCCUPIED:
                    planes[3, i, j] = _BLOCKED
                else:
                    planes[3, i, j] = (
                        _OPEN if floor_flags & (FREE | SEARCHED) else _COVERED if has_raised_surface else _HIDDEN
                    )
