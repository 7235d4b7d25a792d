"""The protocol of a planner plugin, which proposes where to fly next, and its loader."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol

from numpy.typing import ArrayLike

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, Box
from mint_ros.core.plugins import PluginRole
from mint_ros.elicit.messages import Query
from mint_ros.errors import InputError
from mint_ros.messages import Finding, FloorMap
from mint_ros.settings import Settings

MAX_WAYPOINT_COUNT = 16


@dataclass(frozen=True)
class Frontier:
    """A region of unsearched floor, mapped or not, that has a reachable viewpoint."""

    centre: Array  # (3,) m
    area_m2: float
    travel_time_s: float  # from the drone to that viewpoint, round the known obstacles


@dataclass(frozen=True)
class PathFeedback:
    """The result of the previous proposal."""

    waypoints: list[list[float]] | None  # (n, 2) m; None if the proposal was malformed
    status: str  # accepted, repaired, rejected, or given up in flight
    explanation: str


@dataclass(frozen=True)
class PathRequest:
    """A snapshot of what the drone knows. Positions are in m, in the map frame: x east, y north, z up."""

    now: float  # s, mission time
    start: Array  # (3,), where the path begins: the drone's position, or the last waypoint of the current path
    storey_index: int  # of `start`, in `floor_map`
    floor_map: FloorMap  # of all storeys
    frontiers: tuple[Frontier, ...]  # on this storey, by straight-line distance from `start`
    fires: Array  # (n, 4) on this storey: the centre, and the radius to keep out of
    people: tuple[Finding, ...]  # confirmed, on this storey
    unconfirmed_findings: tuple[Finding, ...]  # on this storey
    answered_queries: tuple[Query, ...]  # oldest first
    search_here: tuple[Box, ...]  # the areas that the operator has ordered searched
    remaining_s: float  # until the drone must turn home from its present position
    last_path: PathFeedback | None


@dataclass(frozen=True)
class PathProposal:
    """A path from the request's `start`, flown at the cruise height of its storey with the camera facing ahead."""

    waypoints: ArrayLike  # (n, 2) x and y in m, map frame, with n from 1 to 16
    reason: str = ""  # one sentence for the operator
    finding_id: int | None = None  # an unconfirmed finding, within 4 m of the last waypoint, to inspect there
    # If True, the waypoints are goals joined by the shortest route. If False, they are joined by straight segments,
    # and one that needs more than a short detour is rejected.
    allows_detours: bool = False


class InvalidProposalError(Exception):
    """The planner produced something that is not a path. It is counted as `rejected`."""


class PlannerUnavailableError(Exception):
    """A service that the planner needs did not respond. It is counted as `unanswered`, with a longer backoff."""


class Planner(Protocol):
    """Proposes search paths. It is constructed with `(brief, settings)`. A subclass inherits the defaults.

    A proposal is advice. It is repaired or rejected unless it avoids obstacles, hazards and keep-out areas, leaves the
    charge to return, and passes 2 m2 of unsearched floor or ends at its finding. The geometric planner flies whenever
    there is no valid path, and for the rest of the flight once a tenth of the battery has gone on paths that search
    less than 2 m2/s. Inspections, the return and the collision monitor take priority.
    """

    latency_s: ClassVar[float] = 0.0  # the duration of `propose_path` on a simulated clock

    @abstractmethod
    def propose_path(self, request: PathRequest) -> PathProposal | None:
        """Return the next path, or None to leave the search to the geometric planner until the next call.

        Calls are sequential, on a worker thread, while the drone keeps flying. An exception counts as a rejection.
        """

    def close(self) -> None:
        """Release resources, and cancel a `propose_path` call in progress. Called once, also after an interruption."""


class GeometricPlanner(Planner):
    """`geometric`: proposes nothing, so that the geometric search flies every path."""

    def __init__(self, brief: Brief, settings: Settings) -> None:
        pass

    def propose_path(self, request: PathRequest) -> None:
        return None


PLANNER_ROLE = PluginRole(
    "planner",
    "mint_ros.planners",
    Planner,
    ("brief", "settings"),
    built_ins={"geometric": GeometricPlanner, "llm": "mint_ros.planning.llm_planner:LlmPlanner"},
)


def check_planner(settings: Settings) -> None:
    """Raise InputError if `settings.planner` is unknown or incomplete. The planner is not constructed."""
    latency_s = PLANNER_ROLE.load_class(settings.planner).latency_s
    if not (isinstance(latency_s, int | float) and latency_s >= 0):
        raise InputError(f"planner: {settings.planner!r} has latency_s = {latency_s!r}. Set it to a number from 0.")


def create_planner(brief: Brief, settings: Settings) -> Planner | None:
    """Construct the planner that `settings.planner` selects. Return None if it would never propose a path."""
    check_planner(settings)
    planner_class = PLANNER_ROLE.load_class(settings.planner)
    return None if planner_class is GeometricPlanner else planner_class(brief, settings)
