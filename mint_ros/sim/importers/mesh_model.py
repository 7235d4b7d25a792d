"""Reads a PLY, STL, OBJ or GLB file, and infers its up axis and its units from the proportions of its rooms."""

from pathlib import Path

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.sim.buildings.surfaces import Surfaces
from mint_ros.sim.importers.building import METRES_PER_UNIT, Building
from mint_ros.sim.importers.mesh_layout import convert_mesh_to_building
from mint_ros.sim.importers.options import ImportOptions
from mint_ros.sim.mesh_file import parse_triangles, read_mesh_file

# The plausible height of a room in each unit. A height that is in two ranges, or in none, needs --units.
ROOM_HEIGHT_RANGES = {"m": (1.8, 30), "ft": (6.5, 16), "in": (78, 180), "cm": (180, 1800), "mm": (1800, 30_000)}
MIN_SPAN_RATIO = 1.25  # between the free spans along y and z, for them alone to decide the up axis
MIN_ENCLOSED_VOLUME_RATIO = 0.4  # between the volumes that lie between two surfaces along either axis
MIN_SPAN_FRACTION = 0.07  # of the smallest extent; a shorter span is the thickness of a wall, a slab or the terrain
RAYS_PER_SIDE = 100
Z_UP_FROM_Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


def read_mesh(path: Path, options: ImportOptions) -> Building:
    """Return the file's triangles as a building. Raises InputError."""
    try:
        content = read_mesh_file(path)
    except ValueError as error:
        raise InputError(str(error)) from None
    try:
        triangles = parse_triangles(content, path.suffix)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    extents = np.ptp(triangles, axis=(0, 1))
    if extents.min() <= 1e-6 * extents.max():
        raise InputError(f"{path}: the mesh is flat, with extents {extents.round(3).tolist()}; export the walls too")
    spans = _measure_free_spans(triangles)
    up = options.up or _infer_up_axis(path, spans, extents)
    units = options.units or _infer_units(path, spans[up], up)
    triangles, room_height_m = triangles * METRES_PER_UNIT[units], spans[up] * METRES_PER_UNIT[units]
    note = f"Read in {units} with {up} up (--units, --up): rooms are about {room_height_m:.1f} m high."
    return convert_mesh_to_building(path, triangles @ Z_UP_FROM_Y_UP.T if up == "y" else triangles, options, [note])


def _measure_free_spans(triangles: Array) -> dict[str, float]:
    """Return the volume-weighted median distance between consecutive surfaces along y and along z, in file units."""
    triangles = triangles - triangles.min(axis=(0, 1))
    extents = triangles.max(axis=(0, 1))
    surfaces = Surfaces(triangles / extents)
    offsets = (np.arange(RAYS_PER_SIDE) + 0.5) / RAYS_PER_SIDE
    grid = np.stack(np.meshgrid(offsets, offsets), axis=-1).reshape(-1, 2)
    hits = {axis: surfaces.list_hits(np.insert(grid, axis, 0, axis=1), np.eye(3)[axis]) for axis in (1, 2)}
    enclosed = {axis: np.diff(distances)[np.diff(indices) == 0] for axis, (indices, distances) in hits.items()}
    enclosed = {
        axis: axis_spans[axis_spans * extents[axis] > MIN_SPAN_FRACTION * extents.min()]
        for axis, axis_spans in enclosed.items()
    }
    spans = {}
    for axis, name in ((1, "y"), (2, "z")):
        lengths = enclosed[axis]
        if lengths.sum() <= MIN_ENCLOSED_VOLUME_RATIO * enclosed[3 - axis].sum():
            # There is no roof or no floor. With the rays laid end to end, the bounding box ends a span instead.
            lengths = np.diff(np.sort(np.append(np.add(*hits[axis]), np.arange(len(grid) + 1))))
        lengths = np.sort(lengths)
        spans[name] = float(lengths[lengths.cumsum().searchsorted(lengths.sum() / 2)] * extents[axis])
    return spans


def _infer_up_axis(path: Path, spans: dict[str, float], extents: Array) -> str:
    """Return the axis with the shorter free span, as rooms are wider than high.

    If the spans are similar, the building's extents must agree.
    """
    up = min(spans, key=lambda name: spans[name])
    if max(spans.values()) < MIN_SPAN_RATIO * spans[up] and (up == "y") != (extents[1] < extents[2]):
        raise InputError(
            f"{path}: up: is ambiguous, with free spans of {spans['y']:.3g} along y and {spans['z']:.3g} along z; "
            "give --up y or --up z"
        )
    return up


def _infer_units(path: Path, room_height: float, up: str) -> str:
    matches = [name for name, (low, high) in ROOM_HEIGHT_RANGES.items() if low <= room_height < high]
    if len(matches) != 1:
        raise InputError(
            f"{path}: units: cannot be inferred from rooms that are {room_height:.3g} units high along {up}; "
            f"give --units {' or '.join(matches or ROOM_HEIGHT_RANGES)}, and --up if that axis is wrong"
        )
    return matches[0]
