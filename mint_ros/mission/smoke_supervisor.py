"""The alarms about dense smoke on a flight without a thermal camera, and the wait for the order to enter it."""

import math

import numpy as np

from mint_ros.core.geometry import Array, compute_arc_lengths
from mint_ros.mapping.grid import SMOKE_CORE, CellGrid
from mint_ros.messages import CommandType, Fault, MapUpdate, Route
from mint_ros.settings import Settings

ORDER_TIMEOUT_S = 45.0  # from the end of the search until the drone lands without the order
LOOKAHEAD_M = 2.0  # covers one planning period and the braking distance at full speed
CREEP_HOLD_S = 2.0  # so that the speed limit does not toggle as the route changes


class SmokeSupervisor:
    """With a thermal camera, it raises no alarm and never waits."""

    def __init__(self, settings: Settings, grid: CellGrid) -> None:
        self._has_thermal = settings.thermal
        self._can_receive_order = settings.real_time  # otherwise the mission outruns a human operator
        self._grid = grid
        self._is_smoke_mapped = False
        self._last_order: CommandType | None = None
        self._last_search_s = 0.0
        self._creep_until_s = -math.inf

    @property
    def is_entry_ordered(self) -> bool:
        """Whether ENTER_SMOKE is in effect."""
        return self._last_order is CommandType.ENTER_SMOKE

    def apply_order(self, order: CommandType) -> None:
        """Apply ENTER_SMOKE or AVOID_SMOKE."""
        self._last_order = None if self._has_thermal else order

    def apply_map_update(self, update: MapUpdate) -> None:
        """Detect the first dense smoke in the map."""
        self._is_smoke_mapped |= not self._has_thermal and bool((update.cells[:, 0] & SMOKE_CORE).any())

    def record_route(self, route: Route, position: Array, *, is_searching: bool) -> None:
        """Record a planned `route` from the (3,) `position` (m, map frame)."""
        if is_searching:
            self._last_search_s = route.t
        # After AVOID_SMOKE, the path home may still lead through smoke.
        if self._last_order and self._is_smoke_ahead(np.vstack([position, route.points])):
            self._creep_until_s = route.t + CREEP_HOLD_S

    def list_faults(self, now: float) -> list[str]:
        """Return the active smoke alarms."""
        conditions = {
            Fault.SMOKE_NOT_ENTERED: self._is_smoke_mapped and not self.is_entry_ordered,
            Fault.SMOKE_ENTRY_ORDERED: self.is_entry_ordered,
            Fault.CREEPING_IN_SMOKE: now < self._creep_until_s,
        }
        return [fault for fault, is_active in conditions.items() if is_active]

    def is_awaiting_order(self, now: float) -> bool:
        """Return whether a finished search should remain open, because the operator may still order it into smoke."""
        is_undecided = self._is_smoke_mapped and self._last_order is None
        return self._can_receive_order and is_undecided and now < self._last_search_s + ORDER_TIMEOUT_S

    def _is_smoke_ahead(self, waypoints: Array) -> bool:
        """Return whether the first LOOKAHEAD_M of the path through the (n, 3) `waypoints` (m) touch dense smoke."""
        distances, arc_lengths = np.arange(0, LOOKAHEAD_M, self._grid.resolution / 2), compute_arc_lengths(waypoints)
        points = np.stack([np.interp(distances, arc_lengths, axis) for axis in waypoints.T], axis=1)
        return bool((self._grid.flags[tuple(self._grid.get_indices(points).T)] & SMOKE_CORE).any())
