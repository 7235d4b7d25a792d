"""Reads the triangles of a PLY, STL, OBJ or GLB file."""

import functools
import io
from pathlib import Path

import numpy as np

from mint_ros.core.geometry import Array

SUFFIXES = (".ply", ".stl", ".obj", ".glb")
MAX_FILE_BYTES = 200_000_000
MAX_TRIANGLE_COUNT = 2_000_000
MIN_TRIANGLE_AREA_M2 = 1e-10


def read_mesh_file(path: Path) -> bytes:
    """Return the file's content. Raises ValueError with the cause and the remedy."""
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"{path} does not end in {', '.join(SUFFIXES)}; convert it with `mint-ros import`")
    try:
        if not path.is_file():
            raise ValueError(f"{path} is not a file; give the mesh's path relative to the scenario")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB; decimate the mesh")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}; give the path of a readable mesh") from None


@functools.lru_cache(maxsize=8)
def parse_triangles(content: bytes, suffix: str) -> Array:
    """Return read-only (n, 3, 3) vertices, without zero-area triangles. Raises ValueError with the remedy."""
    import trimesh  # slow to import, and absent on a vehicle

    file_type = suffix.lower().lstrip(".")
    try:
        mesh = trimesh.load_mesh(io.BytesIO(content), file_type, process=False, skip_materials=True)
        triangles = np.asarray(mesh.vertices, float)[np.asarray(mesh.faces, int)].reshape(-1, 3, 3)
    except Exception:  # trimesh's parsers raise many types
        raise ValueError(f"is not a valid {file_type.upper()} file; export the mesh again") from None
    if not np.isfinite(triangles).all():
        raise ValueError("has vertices that are not finite; remove them")
    if len(triangles) > MAX_TRIANGLE_COUNT:
        raise ValueError(f"has {len(triangles)} triangles; decimate it to at most {MAX_TRIANGLE_COUNT}")
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    triangles = triangles[np.linalg.norm(normals, axis=1) / 2 > MIN_TRIANGLE_AREA_M2]
    if not len(triangles):
        raise ValueError("has no triangles; export a surface mesh, not a point cloud")
    triangles.flags.writeable = False
    return triangles
