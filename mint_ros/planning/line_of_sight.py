"""Straight lines through the cell grid. Cells are (3,) indices."""

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import FREE, OCCUPIED, SMOKE


@njit(cache=True, inline="always")
def interpolate_cell(start: Array, dx: float, dy: float, dz: float, fraction: float) -> tuple[int, int, int]:
    """Return the cell at this fraction of an offset (in cells) from `start`."""
    return int(start[0] + 0.5 + dx * fraction), int(start[1] + 0.5 + dy * fraction), int(start[2] + 0.5 + dz * fraction)


@njit(cache=True)
def trace_line(flags: Array, start: Array, end: Array) -> tuple[bool, float, float]:
    """Return whether no occupied cell lies between two cells, and if so two fractions of the line.

    The first is the part in smoke. The second is how far from `start` the last unmeasured smoke lies, or 0.
    """
    dx, dy, dz = end[0] - start[0], end[1] - start[1], end[2] - start[2]
    sample_count, smoke_count, last_unmeasured = max(2 * max(abs(dx), abs(dy), abs(dz)), 1), 0, 0
    for sample in range(1, sample_count):
        cell_flags = flags[interpolate_cell(start, dx, dy, dz, sample / sample_count)]
        if cell_flags & OCCUPIED:
            return False, 0.0, 0.0
        smoke_count += cell_flags & SMOKE != 0
        last_unmeasured = sample if cell_flags & (SMOKE | FREE) == SMOKE else last_unmeasured
    return True, smoke_count / sample_count, last_unmeasured / sample_count


@njit(cache=True, inline="always")
def has_line_of_sight(flags: Array, start: Array, end: Array) -> bool:
    """Return whether no occupied cell lies between two cells."""
    return trace_line(flags, start, end)[0]
