"""Infers undetected storeys from a ceiling that has sufficient height above it within the search area."""

import math
from dataclasses import replace

import numpy as np

from mint_ros.core.geometry import Array, Box
from mint_ros.mapping.floor_plan import MIN_HEADROOM_M
from mint_ros.mapping.grid import FREE, OCCUPIED, VISITED, CellGrid
from mint_ros.mapping.storeys import MIN_STOREY_HEIGHT_M, STOREY_TOLERANCE_M
from mint_ros.planning.region_names import Area
from mint_ros.planning.sites import SearchSites
from mint_ros.planning.stairs import find_cells_near_stairs
from mint_ros.planning.targets import Patches

SLAB_M = 0.25
MAX_SAMPLE_COUNT = 400  # of the points that represent the hidden floor
STAIR_RANGE_M = 0.8  # beside a flight, as the next flight of a switchback is
CEILING_RANGE_M = 1.6  # the ceiling is sampled within this range of the drone


class HiddenStoreyEstimator:
    """Adds the floor of undetected storeys to the belief, and finds the patches that may give access to them."""

    def __init__(self, grid: CellGrid, geofence_m: Array) -> None:
        """`geofence_m` is the (x, y) distance from each column to the edge of the search area."""
        self._grid = grid
        self._storey_count = 0
        self._ceiling_counts = np.zeros(grid.shape[2], int)  # by layer, over the top storey; the last is open air
        stride = math.ceil(math.sqrt(geofence_m.size / MAX_SAMPLE_COUNT))
        columns = np.argwhere(geofence_m[stride // 2 :: stride, stride // 2 :: stride] > 0) * stride + stride // 2
        self._points = grid.get_centres(np.column_stack([columns, np.zeros(len(columns))]))
        self._point_m2 = (stride * grid.resolution) ** 2

    def sample_ceiling(self, position: Array) -> None:
        """Record the ceiling height around the (3,) position (m), if that is on the highest detected storey."""
        grid, top_z = self._grid, float(self._grid.storey_heights[-1])
        if len(grid.storey_heights) != self._storey_count:
            self._storey_count, self._ceiling_counts[:] = len(grid.storey_heights), 0
        first_layer = grid.get_layer(top_z + MIN_STOREY_HEIGHT_M - SLAB_M)
        last_layer = grid.get_layer(grid.size[2] - MIN_HEADROOM_M - SLAB_M)
        if not top_z < position[2] < top_z + MIN_STOREY_HEIGHT_M or first_layer >= last_layer:
            return
        (x0, y0, _), (x1, y1, _) = grid.get_indices([position - CEILING_RANGE_M, position + CEILING_RANGE_M])
        columns = grid.flags[x0:x1:4, y0:y1:4, first_layer - 1 : last_layer + 1].reshape(
            -1, last_layer + 2 - first_layer
        )
        is_open = (columns & (FREE | VISITED) > 0) & (columns & OCCUPIED == 0)
        end_layers = is_open.argmin(axis=1)  # 0 for a column that is entirely open, or closed at its first layer
        layers = (
            end_layers[(end_layers > 0) & (columns[np.arange(len(end_layers)), end_layers] & OCCUPIED > 0)]
            + first_layer
            - 1
        )
        np.add.at(self._ceiling_counts, layers, 1)
        self._ceiling_counts[-1] += np.count_nonzero(is_open.all(axis=1))

    def get_floor_heights(self) -> Array:
        """Return the presumed height (m) of each hidden floor, ascending."""
        grid, counts = self._grid, self._ceiling_counts
        if counts[:-1].sum() <= counts[-1]:
            return np.empty(0)
        first_z = float(grid.get_centres((0, 0, int(counts[:-1].argmax())))[2]) + SLAB_M
        return np.arange(first_z, grid.size[2] - MIN_HEADROOM_M, first_z - grid.storey_heights[-1])

    def find_access(self, patches: Patches) -> Array:
        """Return which of these elevated patches may lead to a hidden storey: by a stair, or through the ceiling."""
        is_access, heights = np.zeros(len(patches), bool), self.get_floor_heights()
        if len(heights):
            z = patches.points[:, 2]
            is_candidate = (z > self._grid.storey_heights[-1] + MIN_STOREY_HEIGHT_M / 2) & (z < heights[0] + 1.0)
            is_access[is_candidate] = find_cells_near_stairs(self._grid, patches.cells[is_candidate], STAIR_RANGE_M)
            is_access |= is_candidate & (z > heights[0])
        return is_access

    def add_to_sites(self, sites: SearchSites, is_access: Array) -> SearchSites:
        """Return `sites` with the hidden floor as additional patches, for the belief.

        The patches are assigned to the highest site that the (n,) bool `is_access` marks. With none, a stair is equally
        likely in each unsearched square metre, so they are distributed over the sites in proportion to area.
        """
        heights = self.get_floor_heights()
        if not len(heights):
            return sites
        points = np.concatenate([self._points * (1, 1, 0) + (0, 0, z + SLAB_M) for z in heights])
        if is_access.any():
            site_indices = np.full(len(points), np.where(is_access, sites.centres[:, 2], -np.inf).argmax())
        else:
            # A golden-ratio sequence decorrelates a point's position from its site.
            fractions = np.arange(len(points)) * (math.sqrt(5) - 1) / 2 % 1
            site_indices = np.searchsorted(sites.areas.cumsum(), fractions * sites.areas.sum())
        site_patches, areas = sites.patches, np.full(len(points), self._point_m2)
        centre_patches = sites.centre_patches[site_indices]
        patches = Patches(
            np.append(site_patches.blocks, site_patches.blocks[centre_patches]),
            np.vstack([site_patches.cells, site_patches.cells[centre_patches]]),
            np.vstack([site_patches.points, points]),
            np.append(site_patches.areas, areas),
        )
        site_areas = sites.areas + np.bincount(site_indices, areas, len(sites))
        return replace(
            sites, patches=patches, site_indices=np.append(sites.site_indices, site_indices), areas=site_areas
        )

    def get_areas(self) -> list[Area]:
        """Return the question area that contains the hidden storeys, or an empty list if there are none."""
        grid, top_z = self._grid, float(self._grid.storey_heights[-1])
        description = f"above the floor {top_z:.1f} m up" if top_z else "above the ground floor"
        bottoms = [round(z - STOREY_TOLERANCE_M, 1) for z in self.get_floor_heights()[:1].tolist()]
        return [Area(description, (Box((0.0, 0.0, bottom), grid.size),)) for bottom in bottoms]
