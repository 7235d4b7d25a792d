"""Finds the storeys of a mesh, and moves it into a scenario's frame."""

from pathlib import Path

import numpy as np
import trimesh

from mint_ros.core import airframe
from mint_ros.core.brief import MAX_HEIGHT_M, MAX_SIDE_M
from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.sim.buildings.supports import (
    FLOOR_TOLERANCE_M,
    MIN_STOREY_HEIGHT_M,
    Supports,
    find_floor_heights,
    find_supports,
)
from mint_ros.sim.buildings.surfaces import Surfaces
from mint_ros.sim.importers.building import Building
from mint_ros.sim.importers.options import ImportOptions
from mint_ros.sim.planar_transform import PlanarTransform

DEFAULT_MARGIN_M = 2.0  # of ground around the walls, which connects its outer doors
MAX_DATUM_OFFSET_M = 0.5  # a floor this close to the file's z = 0 is the ground floor


def convert_mesh_to_building(path: Path, triangles: Array, options: ImportOptions, notes: list[str]) -> Building:
    """Return the building of (n, 3, 3) triangles that are in metres with z up. Raises InputError."""
    low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
    extents = high - low
    if extents[2] < airframe.PAD_HEIGHT_M or extents.max() > MAX_SIDE_M:
        raise InputError(
            f"{path}: size: the model measures {' x '.join(f'{side:.4g}' for side in extents)} m, but must be "
            f"{airframe.PAD_HEIGHT_M:g} m high and within {MAX_SIDE_M:g} m; check the units, or remove distant objects"
        )
    # Ray casting is in float32, so georeferenced coordinates are moved to the origin first.
    supports = find_supports(Surfaces(triangles - low), extents[:2])
    floors = find_floor_heights(supports) + low[2]
    if not len(floors):
        raise InputError(
            f"{path}: has no floor with walls around it and {MIN_STOREY_HEIGHT_M:g} m of headroom; "
            "check that the model includes its walls, and check the units and the up axis"
        )
    ground_z = _select_ground_floor(floors) if options.ground_z is None else options.ground_z
    if not low[2] - MAX_HEIGHT_M < ground_z <= high[2] - airframe.PAD_HEIGHT_M:
        raise InputError(
            f"{path}: --ground-z: is {ground_z:g}, but the floors are at {floors.round(2).tolist()} m; give one of them"
        )
    notes = [*notes, f"The ground floor is at z = {ground_z:.3f} m in the file (--ground-z)."]
    if (floors < ground_z - MIN_STOREY_HEIGHT_M).any():
        notes.append("Storeys below the ground floor are left out.")
    ceiling_z = _find_ceiling_height(supports, floors[-1] - low[2], extents[2]) + low[2]
    height = options.height_m or min(max(ceiling_z - ground_z, airframe.PAD_HEIGHT_M), MAX_HEIGHT_M)

    margin_m = DEFAULT_MARGIN_M if options.margin_m is None else options.margin_m
    # Terrain and foundations may extend far beyond the walls.
    outline = triangles[triangles[..., 2].max(axis=1) > ground_z + MAX_DATUM_OFFSET_M, :, :2]
    offset = np.array([*(margin_m - outline.min(axis=(0, 1))).round(2), -ground_z])
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs((triangles + offset).astype(np.float32)))
    upper_floors = [z for z in (floors - ground_z).round(2).tolist() if MIN_STOREY_HEIGHT_M <= z < height]
    size = (*(np.ptp(outline, axis=(0, 1)) + 2 * margin_m).round(2).tolist(), round(float(height), 2))
    return Building(size, PlanarTransform(0.0, tuple(offset[:2])), (0.0, *upper_floors), mesh=mesh, notes=tuple(notes))


def _select_ground_floor(floors: Array) -> float:
    nearest = floors[abs(floors).argmin()]
    return float(nearest if abs(nearest) <= MAX_DATUM_OFFSET_M else floors[0])


def _find_ceiling_height(supports: Supports, floor_z: float, top_z: float) -> float:
    """Return a height just above the ceiling of the floor at `floor_z`, so that the roof is outside the scenario."""
    is_on_floor = supports.is_indoors & (abs(supports.points[:, 2] - floor_z) <= 2 * FLOOR_TOLERANCE_M)
    ceilings = np.minimum(floor_z + supports.headroom_m[is_on_floor] + FLOOR_TOLERANCE_M, top_z)
    return float(np.quantile(ceilings, 0.95))
