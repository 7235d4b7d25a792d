"""The sentences about a search that the report, the console and the terminal share."""

from mint_ros.core.geometry import Point
from mint_ros.messages import Fault, FloorMap, Obstruction, Opening, Outcome, Status
from mint_ros.planning.region_names import RegionNamer
from mint_ros.reporting.storeys import format_storey_suffix, get_airborne_storeys, get_point_storey

OBSTRUCTION_TEXTS = {
    Obstruction.WIDTH: "too narrow ({width_m:.2f} m wide)",
    Obstruction.SMOKE: "blocked by smoke",
    Obstruction.FIRE: "too near a fire",
    Obstruction.PERSON: "too near a person",
    Obstruction.KEEP_OUT: "in the operator's keep-out area",
    Obstruction.BLOCKED: "blocked by something that the map does not show",
}
DETECTOR_ALARM_TEXTS = {
    Fault.LOW_THERMAL_CONTRAST: "Thermal contrast was low: a casualty could have been as warm as the room.",
    Fault.LOW_VISIBILITY: "Darkness, glare or smoke limited the colour camera.",
}
SMOKE_RISK_TEXT = (
    "Without a thermal camera the drone cannot detect fire in dense smoke, and may fly into one and be lost."
)
SMOKE_ALARM_TEXTS = {
    Fault.SMOKE_NOT_ENTERED: "Dense smoke is not entered, so nobody in or beyond it will be found unless you "
    f"order the drone in, at creeping speed. {SMOKE_RISK_TEXT}",
    Fault.SMOKE_ENTRY_ORDERED: f"Dense smoke is entered by order, at creeping speed. {SMOKE_RISK_TEXT}",
}


def is_search_complete(status: Status) -> bool:
    """Return whether the search may be reported as complete."""
    return status.search_complete and not status.openings


def format_outcome(outcome: str, status: Status) -> str:
    """Return a phrase such as "search incomplete (low battery)". It starts with whether the search is complete."""
    state = "search complete" if is_search_complete(status) else "search incomplete"
    if outcome == Outcome.SEARCHED_ALL_IT_COULD:
        reason = (
            "the rest was out of reach"
            if DETECTOR_ALARM_TEXTS.keys().isdisjoint(status.alarms)
            else "the cameras could not rule out a person"
        )
        return state if is_search_complete(status) else f"{state} ({reason})"
    reason = "stopped at the briefing's count" if outcome == Outcome.FOUND_EVERYONE else outcome.replace("_", " ")
    return f"{state} ({reason})" if reason else state


def format_location(position: Point, region_namer: RegionNamer | None, floor_map: FloorMap | None) -> str:
    """Return a phrase for a person or a fire, such as "in the paint shop on storey 1 (3.0 m up)"."""
    return _format_region(position, region_namer) + format_storey_suffix(
        floor_map, get_point_storey(floor_map, position)
    )


def format_opening(opening: Opening, region_namer: RegionNamer | None, floor_map: FloorMap | None) -> str:
    """Return a phrase such as "Stair in the paint shop: blocked by smoke"."""
    storey = format_storey_suffix(floor_map, int(get_airborne_storeys(floor_map, opening.position)[0]))
    template = OBSTRUCTION_TEXTS.get(opening.reason)
    reason = template.format(width_m=opening.width_m) if template else opening.reason.replace("_", " ")
    return (
        f"{'Stair' if opening.is_stair else 'Opening'} "
        f"{_format_region(opening.position, region_namer)}{storey}: {reason}"
    )


def _format_region(position: Point, region_namer: RegionNamer | None) -> str:
    return f"in {region_namer.get_name(position)}" if region_namer else f"at ({position[0]:.0f}, {position[1]:.0f})"
