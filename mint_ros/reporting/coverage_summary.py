"""Summarises the smoke and the unsearched floor by named region."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.reporting.coverage import SEARCHED
from mint_ros.reporting.record import MissionRecord
from mint_ros.reporting.storeys import format_storey_suffix

MIN_AREA_M2 = 1.0  # a smaller area cannot hide a person, and is shown only on the map


@dataclass(frozen=True)
class UnsearchedRegion:
    """The unsearched floor of one named region on one storey."""

    name: str
    areas_m2: dict[str, float]  # by coverage state


def list_unsearched_regions(record: MissionRecord) -> list[UnsearchedRegion]:
    """Return the regions with at least MIN_AREA_M2 of unsearched floor, largest first."""
    areas_by_state = {
        state: _compute_region_areas(record, cells)
        for state, cells in record.compute_floor_states().items()
        if state != SEARCHED
    }
    regions = [
        UnsearchedRegion(region_name, {state: areas.get(region_name, 0.0) for state, areas in areas_by_state.items()})
        for region_name in dict.fromkeys(region_name for areas in areas_by_state.values() for region_name in areas)
    ]
    regions = [region for region in regions if sum(region.areas_m2.values()) >= MIN_AREA_M2]
    return sorted(regions, key=lambda region: -sum(region.areas_m2.values()))


def compute_smoke_areas(record: MissionRecord) -> dict[str, float]:
    """Return the area (m²) of smoke in each region that has any."""
    return _compute_region_areas(record, record.map.smoke) if record.map else {}


def _compute_region_areas(record: MissionRecord, cells: Array) -> dict[str, float]:
    """Return the area (m²) of the (storeys, x, y) mask `cells`, by the name of the region and its storey."""
    assert record.map
    cell_counts: Counter[str] = Counter()
    for storey_index, mask in enumerate(cells):
        centres = (np.argwhere(mask) + 0.5) * record.map.resolution
        zones = record.places.get_zone_indices(
            np.insert(centres, 2, record.map.storey_heights[storey_index] + 1.0, axis=1)
        )
        for zone, count in zip(*np.unique(zones, return_counts=True), strict=True):
            cell_counts[record.places.names[zone] + format_storey_suffix(record.map, storey_index)] += count
    return {name: count * record.map.resolution**2 for name, count in cell_counts.items()}
