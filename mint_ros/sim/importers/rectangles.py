"""Covers a mask with few rectangles."""

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit


def cover_with_rectangles(mask: Array) -> Array:
    """Return (n, 2, 2) start and stop indices of rectangles whose union is exactly the 2D `mask`. They may overlap."""
    return np.reshape(_cover_mask(np.ascontiguousarray(mask)), (-1, 2, 2))


@njit(cache=True)
def _cover_mask(mask: Array) -> list[tuple[int, int, int, int]]:
    """Grow a maximal rectangle from each uncovered cell along either axis first, and keep the one that covers more."""
    is_uncovered, rectangles = mask.copy(), []
    for row in range(mask.shape[0]):
        for column in range(mask.shape[1]):
            if is_uncovered[row, column]:
                top, left, bottom, right = _grow_rectangle(mask, row, column)
                left2, top2, right2, bottom2 = _grow_rectangle(mask.T, column, row)
                if is_uncovered[top2:bottom2, left2:right2].sum() > is_uncovered[top:bottom, left:right].sum():
                    top, left, bottom, right = top2, left2, bottom2, right2
                is_uncovered[top:bottom, left:right] = False
                rectangles.append((top, left, bottom, right))
    return rectangles


@njit(cache=True)
def _grow_rectangle(mask: Array, row: int, column: int) -> tuple[int, int, int, int]:
    """Extend a cell along its row, then extend that run over the adjacent rows."""
    top, left, bottom, right = row, column, row + 1, column + 1
    while left > 0 and mask[row, left - 1]:
        left -= 1
    while right < mask.shape[1] and mask[row, right]:
        right += 1
    while top > 0 and mask[top - 1, left:right].all():
        top -= 1
    while bottom < mask.shape[0] and mask[bottom, left:right].all():
        bottom += 1
    return top, left, bottom, right
