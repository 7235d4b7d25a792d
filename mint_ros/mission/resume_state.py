"""The state that a resumed flight inherits from the previous one."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from mint_ros.elicit.messages import Query, QueryState
from mint_ros.mapping.grid import SMOKE_CORE, VISITED, merge_updates
from mint_ros.messages import Command, CommandType, Finding, FloorMap, MapUpdate, Phase, Status, Tracks
from mint_ros.reporting.record import MIN_UNIX_TIME_S

RESUMED_TYPES = (FloorMap, MapUpdate, Tracks, Query, Command, Status)
# The areas are in Status, and the other commands expire with the flight
LABEL_COMMANDS = (CommandType.CONFIRM, CommandType.REJECT)


def build_resume_messages(messages: Iterable[Any], elapsed_s: float) -> list[Any]:
    """Return the messages that restore a flight's state, for one that starts `elapsed_s` later. Status is last.

    The new flight's clock restarts at zero, so the old timestamps become negative. Unix times are unchanged.
    """
    first_map, status = None, Status(0.0, Phase.WAITING, "", 0.0, (), ())
    states: dict[type, Any] = {}
    queries: dict[int, Query] = {}
    label_commands: dict[int, Command] = {}
    end_s = 0.0
    for message in messages:
        if isinstance(message, FloorMap | MapUpdate | Tracks | Status):
            end_s = max(end_s, message.t)
        match message:
            case Query():
                queries[message.id] = message
            case Command() if message.order in LABEL_COMMANDS:
                label_commands[message.track] = message
            case Status():
                status = message
            case FloorMap():
                message = replace(message, shift=(0.0, 0.0, 0.0))  # the next flight's odometry is reinitialised
                if first_map is None:
                    first_map = message  # its timestamp dates the oldest observations
                else:
                    states[FloorMap] = message
            case MapUpdate():
                merged = merge_updates(states[MapUpdate], message) if MapUpdate in states else message
                states[MapUpdate] = replace(merged, shift=(0.0, 0.0, 0.0))
            case Tracks():
                states[Tracks] = message
    if MapUpdate in states:
        states[MapUpdate] = _clear_visits_in_smoke(states[MapUpdate])
    # A simulation may have run faster than the wall clock.
    time_offset_s = 0.0 if end_s > MIN_UNIX_TIME_S else max(elapsed_s, end_s + 1.0)

    def shift_finding_times(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        return tuple(replace(finding, time_s=finding.time_s - time_offset_s) for finding in findings)

    def close_and_shift_query(query: Query) -> Query:
        if query.state is QueryState.OPEN:
            query = replace(query, state=QueryState.EXPIRED, closed_s=max(end_s, query.asked_s))
        return replace(
            query,
            asked_s=query.asked_s - time_offset_s,
            deadline_s=query.deadline_s - time_offset_s,
            closed_s=query.closed_s - time_offset_s,
        )

    return [
        *(replace(state, t=state.t - time_offset_s) for state in (first_map, *states.values()) if state),
        *map(close_and_shift_query, queries.values()),
        *label_commands.values(),
        Status(
            status.t - time_offset_s,
            Phase.WAITING,
            "",
            0.0,
            shift_finding_times(status.people),
            shift_finding_times(status.possible_people),
            status.keep_out,
            status.search_here,
            given_up=status.given_up,
            openings=status.openings,
        ),
    ]


def _clear_visits_in_smoke(update: MapUpdate) -> MapUpdate:
    """Clear VISITED in dense smoke: it keeps a cell passable, and an order to enter smoke expires with its flight."""
    cells = update.cells.copy()
    flags = cells[:, 0]
    flags[flags & SMOKE_CORE > 0] &= ~np.uint8(VISITED)
    return replace(update, cells=cells)
