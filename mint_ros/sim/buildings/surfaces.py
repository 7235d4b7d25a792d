"""Ray and distance queries on a building's surfaces. Results do not depend on the winding of the triangles."""

from typing import Any

import numpy as np
import open3d
import trimesh
from numpy.typing import ArrayLike

from mint_ros.core.geometry import Array

o3d: Any = open3d  # its annotations refuse calls that its documentation shows

UP = np.array([0.0, 0.0, 1.0])
_UNIT_BOX_TRIANGLES = trimesh.creation.box(bounds=[(0, 0, 0), (1, 1, 1)]).triangles


def triangulate_boxes(boxes: Array) -> Array:
    """Convert (n, 2, 3) minimum and maximum corners to (12 n, 3, 3) triangles."""
    low, high = boxes[:, 0, None, None], boxes[:, 1, None, None]
    return (low + _UNIT_BOX_TRIANGLES * (high - low)).reshape(-1, 3, 3)


class Surfaces:
    """A bounding volume hierarchy over (n, 3, 3) triangles."""

    def __init__(self, triangles: Array) -> None:
        self._scene = o3d.t.geometry.RaycastingScene(nthreads=1)
        if len(triangles):
            indices = np.arange(3 * len(triangles), dtype=np.uint32).reshape(-1, 3)
            self._scene.add_triangles(_to_tensor(triangles.reshape(-1, 3)), o3d.core.Tensor(indices))

    def cast_rays(self, origins: ArrayLike, directions: ArrayLike) -> Array:
        """Return each ray's distance to its first hit in lengths of its direction, or inf. Arguments broadcast."""
        rays = np.concatenate(np.broadcast_arrays(origins, directions), axis=-1)
        return self._scene.cast_rays(_to_tensor(rays), nthreads=1)["t_hit"].numpy().astype(float)

    def list_hits(self, origins: Array, direction: Array) -> tuple[Array, Array]:
        """Return the ray index and the distance of every hit of (n, 3) parallel rays, sorted by both."""
        rays = np.concatenate(np.broadcast_arrays(origins, direction), axis=-1)
        hits = self._scene.list_intersections(_to_tensor(rays), nthreads=1)
        ray_indices, distances = hits["ray_ids"].numpy().astype(int), hits["t_hit"].numpy().astype(float)
        order = np.lexsort((distances, ray_indices))
        return ray_indices[order], distances[order]

    def compute_distances(self, points: Array) -> Array:
        """Return the unsigned distance from each of (..., 3) points to the nearest surface."""
        return self._scene.compute_distance(_to_tensor(points), nthreads=1).numpy()


def _to_tensor(values: Array) -> Any:
    return o3d.core.Tensor(np.ascontiguousarray(values, dtype=np.float32))
