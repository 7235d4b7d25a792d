"""Which storey a point or a box is on. `storey_heights` is (storeys,) m, ascending, and starts at 0."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mint_ros.core.geometry import Array, Box

MIN_STOREY_HEIGHT_M = 2.2  # between two floors
STOREY_TOLERANCE_M = 0.2  # a point this far under a storey's floor is on that storey


def get_storey_index(storey_heights: Array, z: ArrayLike) -> Array:
    """Return the index of the storey that each height `z` (m) is on."""
    return np.maximum(np.searchsorted(storey_heights, np.add(z, STOREY_TOLERANCE_M), side="right") - 1, 0)


def expand_to_storeys(box: Box, storey_heights: Array) -> Box:
    """Return `box` extended from floor to ceiling of each storey that it touches; of all if it has no height."""
    boundaries = [-math.inf, *(np.asarray(storey_heights[1:]) - STOREY_TOLERANCE_M).tolist(), math.inf]
    first, last = 0, len(storey_heights) - 1
    if box.max[2] > box.min[2]:
        # A box that ends at a storey's floor does not reach into that storey.
        top_z = max(box.min[2], box.max[2] - 2 * STOREY_TOLERANCE_M)
        first, last = get_storey_index(storey_heights, [box.min[2], top_z]).tolist()
    return Box((*box.min[:2], boundaries[first]), (*box.max[:2], boundaries[last + 1]))
