"""Preserves the local map across a gap in the mapping."""

from dataclasses import replace

import numpy as np

from mint_ros.flight.collision_monitor import LOCAL_MAP_TIMEOUT_S
from mint_ros.messages import Surroundings, Voxel


class LocalMapCache:
    """Fills unknown voxels from the last local map before a gap in the mapping.

    A restarted perception node has no data just above and below the drone, which is outside the camera's view.
    Without the cache, the collision monitor would block all motion.
    """

    def __init__(self) -> None:
        self._latest_map: Surroundings | None = None
        self._map_before_gap: Surroundings | None = None

    def fill_from_cache(self, local_map: Surroundings) -> Surroundings:
        """Return `local_map` with its unknown voxels filled from the cache. Measured voxels are never overwritten."""
        if self._latest_map and local_map.t - self._latest_map.t > LOCAL_MAP_TIMEOUT_S:
            self._map_before_gap = self._latest_map
        self._latest_map = _fill_unknown_voxels(local_map, self._map_before_gap) if self._map_before_gap else local_map
        return self._latest_map


def _fill_unknown_voxels(local_map: Surroundings, cached_map: Surroundings) -> Surroundings:
    offset = np.rint((cached_map.origin - local_map.origin) / local_map.resolution).astype(int)
    min_index, max_index = (
        corner.clip(0, local_map.voxels.shape) for corner in (offset, offset + cached_map.voxels.shape)
    )
    if (min_index == max_index).any():
        return local_map
    voxels = local_map.voxels.copy()
    overlap = voxels[tuple(map(slice, min_index, max_index))]
    indices = np.floor((cached_map.points - local_map.origin) / local_map.resolution).astype(int)
    is_retained = ((indices >= 0) & (indices < voxels.shape)).all(axis=1)
    is_retained[is_retained] = voxels[tuple(indices[is_retained].T)] == Voxel.UNKNOWN
    np.copyto(
        overlap,
        cached_map.voxels[tuple(map(slice, min_index - offset, max_index - offset))],
        where=overlap == Voxel.UNKNOWN,
    )
    return replace(local_map, voxels=voxels, points=np.concatenate([local_map.points, cached_map.points[is_retained]]))
