"""Reads a map_server map, as Nav2's map_io.cpp does, and extrudes its obstacles from floor to ceiling."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from scipy import ndimage

from mint_ros.core import airframe
from mint_ros.core.geometry import Array
from mint_ros.core.yaml_file import read_yaml
from mint_ros.errors import InputError
from mint_ros.sim.importers.building import Building
from mint_ros.sim.importers.options import ImportOptions
from mint_ros.sim.importers.rectangles import cover_with_rectangles
from mint_ros.sim.planar_transform import PlanarTransform

DEFAULT_HEIGHT_M = 2.8
MAX_BOX_COUNT = 5000  # the limit of a scenario's `solids`
BORDER_M = 0.2  # of solid cells, kept around the free cells
MAX_SPECKLE_AREA_M2 = 0.05  # an unknown region this small, with only free neighbours, is a gap between laser beams
MIN_FREE_REGION_AREA_M2 = 1.0
UNKNOWN_INTENSITY = 205  # what map_saver writes for an unknown cell


def _to_lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


class MapMetadata(BaseModel):
    """The YAML file. As in Nav2, only `mode` is optional and other keys are ignored."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    image: str = Field(min_length=1)
    resolution: float = Field(gt=0, le=1)  # metres per cell
    origin: tuple[float, float, float]  # x, y and yaw in radians of the image's bottom left corner
    negate: bool
    occupied_thresh: float = Field(ge=0, le=1)
    free_thresh: float = Field(ge=0, le=1)
    mode: Annotated[Literal["trinary", "scale", "raw"], BeforeValidator(_to_lower_case)] = "trinary"

    @model_validator(mode="after")
    def _check_threshold_order(self) -> "MapMetadata":
        if self.free_thresh >= self.occupied_thresh:
            raise ValueError(
                f"free_thresh: {self.free_thresh:g} is not below occupied_thresh {self.occupied_thresh:g}; "
                "the usual values are 0.196 and 0.65"
            )
        return self


def read_map(path: Path, options: ImportOptions) -> Building:
    """Return the map as boxes, cropped to its free cells. Raises InputError."""
    metadata = read_yaml(path, MapMetadata)
    is_free, is_occupied, notes = _classify_cells(path, metadata)
    cell_m = metadata.resolution
    _check_classification(path, metadata, is_free, is_occupied)
    if options.unknown == "free":
        is_free = ~is_occupied
    else:
        speckles = _find_small_regions(~is_free, MAX_SPECKLE_AREA_M2 / cell_m**2)
        is_free |= speckles & ~ndimage.binary_propagation(speckles & is_occupied, mask=speckles)
    is_free &= ~_find_small_regions(is_free, MIN_FREE_REGION_AREA_M2 / cell_m**2)

    free_cells, border = np.argwhere(is_free), math.ceil(BORDER_M / cell_m)
    low = np.maximum(free_cells.min(axis=0) - border, 0)
    high = np.minimum(free_cells.max(axis=0) + 1 + border, is_free.shape)
    is_solid = ~is_free[low[0] : high[0], low[1] : high[1]]
    sides, height = ((high - low) * cell_m).round(3), options.height_m or DEFAULT_HEIGHT_M
    factor = 1
    while len(rectangles := cover_with_rectangles(_downsample_mask(is_solid, factor))) > MAX_BOX_COUNT:
        factor += 1
    if factor > 1:
        notes.append(
            f"Cells were enlarged to {factor * cell_m:g} m to stay within {MAX_BOX_COUNT} solids, which narrows doors."
        )
    corners = np.minimum(rectangles * factor * cell_m, sides).round(3)
    boxes = np.concatenate([corners, np.broadcast_to([[0], [height]], (len(corners), 2, 1))], axis=2)
    x, y, yaw = metadata.origin
    source_from_scenario = PlanarTransform(yaw, tuple(PlanarTransform(yaw, (x, y)).transform_points(low * cell_m)))
    return Building((*sides.tolist(), height), source_from_scenario.inverse, boxes=boxes, notes=tuple(notes))


def _read_pixels(path: Path, metadata: MapMetadata) -> tuple[Array, Array]:
    """Return each cell's intensity from 0 to 255 and whether it is opaque, both indexed (x, y) with y up."""
    image_path = path.parent / metadata.image
    try:
        with Image.open(image_path) as image:
            if image.mode.startswith("I"):  # 16 bits
                intensity, is_opaque = np.asarray(image) / 257, np.ones(image.size[::-1], dtype=bool)
            else:
                pixels = np.asarray(image.convert("RGBA"))
                intensity, is_opaque = pixels[..., :3].mean(axis=2), pixels[..., 3] == 255
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path}: image: cannot read {image_path} ({getattr(error, 'strerror', None) or error}); "
            "give the path of a PGM, PNG or BMP file, absolute or relative to the YAML file"
        ) from None
    return intensity[::-1].T, is_opaque[::-1].T


def _classify_cells(path: Path, metadata: MapMetadata) -> tuple[Array, Array, list[str]]:
    """Return the (x, y) masks of free and of occupied cells, and notes. All other cells are unknown."""
    intensity, is_known = _read_pixels(path, metadata)
    if metadata.mode == "raw":
        occupancy, is_known = intensity.round() / 100, intensity.round() <= 100
    else:
        occupancy = intensity / 255 if metadata.negate else 1 - intensity / 255
    is_free, notes = is_known & (occupancy <= metadata.free_thresh), []
    # Older versions of Nav2's map_saver pair this intensity with free_thresh 0.25, which loads it as free.
    is_misread = is_free & (intensity.round() == UNKNOWN_INTENSITY)
    if metadata.mode == "trinary" and is_misread.any() and (intensity[is_free] > UNKNOWN_INTENSITY + 1).any():
        is_free &= ~is_misread
        notes.append(
            f"Grey {UNKNOWN_INTENSITY} was read as unknown, though free_thresh {metadata.free_thresh:g} includes it."
        )
    return is_free, is_known & (occupancy >= metadata.occupied_thresh), notes


def _check_classification(path: Path, metadata: MapMetadata, is_free: Array, is_occupied: Array) -> None:
    """Raise InputError if the masks cannot be those of a building."""
    summary = f"{is_free.mean():.0%} of the cells are free and {is_occupied.mean():.0%} occupied"
    radius_m = ndimage.distance_transform_edt(np.pad(is_free, 1)).max() * metadata.resolution
    has_open_floor = radius_m >= airframe.PAD_RADIUS_M
    is_free_outside = is_free[[0, -1]].all() and is_free[:, [0, -1]].all()
    thick_cell_count = ndimage.binary_erosion(is_occupied, iterations=math.ceil(0.5 / metadata.resolution)).sum()
    has_free_walls = not has_open_floor and is_occupied.mean() > 0.5 and is_free.any()
    has_occupied_rooms = is_free_outside and thick_cell_count > 0.3 * is_occupied.sum()
    if (has_free_walls or has_occupied_rooms) and metadata.mode != "raw":
        raise InputError(
            f"{path}: negate: with {int(metadata.negate)}, {summary}, and the map appears inverted; "
            f"set negate to {int(not metadata.negate)}"
        )
    if not is_free.any():
        raise InputError(
            f"{path}: free_thresh: with {metadata.free_thresh:g} in mode {metadata.mode}, {summary}; "
            "check mode and negate, or raise free_thresh (usually 0.196)"
        )
    if is_free.all():
        raise InputError(
            f"{path}: occupied_thresh: with {metadata.occupied_thresh:g} and free_thresh {metadata.free_thresh:g}, "
            f"{summary}; lower both (usually 0.65 and 0.196), or check that {metadata.image} has dark walls"
        )
    if not has_open_floor:
        raise InputError(
            f"{path}: resolution: at {metadata.resolution:g} m per cell the widest free floor is {2 * radius_m:.2f} m, "
            f"but take-off needs {2 * airframe.PAD_RADIUS_M:g} m; check resolution, free_thresh and mode ({summary})"
        )


def _find_small_regions(mask: Array, max_cell_count: float) -> Array:
    labels = ndimage.label(mask)[0]
    return mask & (np.bincount(labels.ravel()) <= max_cell_count)[labels]


def _downsample_mask(mask: Array, factor: int) -> Array:
    """Return whether any cell is set in each square of `factor` by `factor` cells."""
    for axis in range(2):
        mask = np.logical_or.reduceat(mask, np.arange(0, mask.shape[axis], factor), axis=axis)
    return mask
