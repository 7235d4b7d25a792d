"""Read and write `splats.ply`, in the layout that splat viewers use, and the keyframes' camera positions."""

import json
from pathlib import Path

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.perception.splats.model import COLOUR, OPACITY, QUAT

FORMAT = 1
SPLATS_FILE, VIEWPOINTS_FILE = "splats.ply", "splat_viewpoints.json"
SH_ZERO = 0.28209479177387814  # the spherical harmonic of degree 0; viewers show 0.5 + SH_ZERO * f_dc
PROPERTIES = "x y z nx ny nz f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"
# The index in PROPERTIES of each column of the model.
PROPERTY_INDICES = [0, 1, 2, 10, 11, 12, 13, 14, 15, 16, 9, 6, 7, 8]
ROW_FLOATS = len(PROPERTIES.split())


def save_splats(directory: Path, splats: Array, camera_positions: Array) -> None:
    """Write the (n, COLUMNS) `splats` and (k, 3) `camera_positions` (m, world frame).

    Each file is replaced atomically.
    """
    rows = np.zeros((len(splats), ROW_FLOATS), "<f4")
    rows[:, PROPERTY_INDICES] = splats
    rows[:, PROPERTY_INDICES[COLOUR:]] = (splats[:, COLOUR:] - 0.5) / SH_ZERO
    rows[:, PROPERTY_INDICES[QUAT:OPACITY]] /= np.linalg.norm(splats[:, QUAT:OPACITY], axis=1, keepdims=True)
    viewpoints = json.dumps({"format": FORMAT, "positions": np.round(camera_positions, 3).tolist()}) + "\n"
    for name, header, body in (
        (VIEWPOINTS_FILE, viewpoints.encode(), rows[:0]),
        (SPLATS_FILE, _build_header(len(rows)), rows),
    ):
        temporary_path = directory / f"{name}.new"
        with temporary_path.open("wb") as file:
            file.write(header)
            file.write(body.ravel().data)
        temporary_path.replace(directory / name)


def remove_temporary_files(directory: Path) -> None:
    """Remove the temporary files of an interrupted `save_splats`."""
    for name in (VIEWPOINTS_FILE, SPLATS_FILE):
        (directory / f"{name}.new").unlink(missing_ok=True)


def load(directory: Path) -> tuple[Array, Array]:
    """Return the (n, COLUMNS) splats and (k, 3) camera positions (m, world frame) that `save_splats` wrote."""
    path = directory / SPLATS_FILE
    try:
        header, terminator, body = path.read_bytes().partition(b"end_header\n")
        if header + terminator != _build_header(len(body) // (4 * ROW_FLOATS)):
            raise ValueError("the file is truncated, or from another program or a newer mint_ros")
        splats = np.frombuffer(body, "<f4").reshape(-1, ROW_FLOATS).take(PROPERTY_INDICES, axis=1)
        path = directory / VIEWPOINTS_FILE
        camera_positions = np.array(json.loads(path.read_bytes())["positions"], float).reshape(-1, 3)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: cannot be read ({error}). Use the file as mint-ros wrote it") from None
    splats[:, COLOUR:] = 0.5 + SH_ZERO * splats[:, COLOUR:]
    return splats, camera_positions


def _build_header(vertex_count: int) -> bytes:
    lines = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment mint_ros format {FORMAT}",
        f"element vertex {vertex_count}",
    ]
    return "\n".join([*lines, *(f"property float {name}" for name in PROPERTIES.split()), "end_header\n"]).encode()
