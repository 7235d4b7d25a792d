"""Requests paths from a planner plugin on a worker thread, and logs each proposal's validation result."""

import copy
import json
import logging
import math
import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mint_ros.background import Background
from mint_ros.core.geometry import Array
from mint_ros.mapping.storeys import get_storey_index
from mint_ros.messages import Finding, FloorMap
from mint_ros.planning.belief import Evidence
from mint_ros.planning.path_prompt import MAX_REASON_LENGTH, sanitize_line
from mint_ros.planning.path_validation import ValidationStatus, validate_path
from mint_ros.planning.planner_state import PlannerState
from mint_ros.planning.planners import (
    MAX_WAYPOINT_COUNT,
    Frontier,
    InvalidProposalError,
    PathFeedback,
    PathProposal,
    PathRequest,
    Planner,
    PlannerUnavailableError,
)
from mint_ros.planning.sites import find_sites
from mint_ros.planning.targets import Patches
from mint_ros.planning.viewpoints import ViewLimits
from mint_ros.settings import Settings

LOG_FILE, FORMAT = "proposals.jsonl", 1
UNANSWERED = "unanswered"
EMPTY_BACKOFF_S = 1.0  # after the planner has proposed nothing
MAX_BACKOFF_S = 60.0
OUTAGE_BACKOFF_S = 10.0
VIEW_LIMITS = ViewLimits(1.0, 4.0, 1.9, -1.0, 1.0)  # floor with no such viewpoint is not listed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PlanningContext:
    """The inputs to a path request and to the validation of the proposal."""

    planner_state: PlannerState
    floor_map: FloorMap
    patches: Patches  # of unsearched floor
    evidence: Evidence
    unconfirmed_findings: Sequence[Finding]


@dataclass(frozen=True)
class ValidatedPath:
    """A path that has passed validation."""

    waypoints: Array  # (n, 3) m
    reason: str
    finding_id: int | None
    allows_detours: bool


def read_proposal_counts(run_directory: Path) -> Counter[str]:
    """Return the number of proposals with each status in the log in `run_directory`."""
    path = run_directory / LOG_FILE
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return Counter(json.loads(line)["verdict"] for line in lines)


class PlannerClient:
    """Makes one request at a time, with exponential backoff after consecutive failures."""

    def __init__(self, planner: Planner, settings: Settings) -> None:
        self.counts = read_proposal_counts(settings.out)  # not empty after a restart
        self._planner = planner
        self._log_file = settings.out / LOG_FILE
        self._worker: Background[PathProposal | None] = Background(real_time=settings.real_time)
        self._origin = np.zeros(3)
        self._last_path: PathFeedback | None = None
        self._failure_count = 0
        self._backoff_until_s = -math.inf

    def request_path(self, context: PlanningContext, origin: Array) -> None:
        """Request a path from the (3,) `origin` (m) on its storey, unless a request or a backoff is in progress."""
        storeys = get_storey_index(context.floor_map.storey_heights, [self._origin[2], origin[2]])
        if storeys[0] != storeys[1] and not self._worker.busy:  # the failures were on another map
            self._failure_count, self._backoff_until_s, self._last_path = 0, -math.inf, None
        if self._worker.busy or context.planner_state.now < self._backoff_until_s:
            return
        self._origin, request = origin, build_path_request(context, origin, self._last_path)
        self._worker.start(lambda: self._call_planner(request), now=request.now, latency_s=self._planner.latency_s)

    def collect_path(self, context: PlanningContext) -> ValidatedPath | None:
        """Return the proposed path once, if it has arrived and passes validation; otherwise None."""
        now, was_busy = context.planner_state.now, self._worker.busy
        try:
            proposal = self._worker.collect(now)
        except (InvalidProposalError, PlannerUnavailableError) as error:
            status = UNANSWERED if isinstance(error, PlannerUnavailableError) else ValidationStatus.REJECTED.value
            self._record_proposal(now, status, str(error))
            return None
        if proposal is None:
            if was_busy and not self._worker.busy:
                self._backoff_until_s = now + EMPTY_BACKOFF_S
            return None
        path = np.asarray(proposal.waypoints)
        visit = next((finding for finding in context.unconfirmed_findings if finding.id == proposal.finding_id), None)
        validation = validate_path(
            context.planner_state,
            context.floor_map,
            self._origin,
            path,
            target_position=np.array(visit.position) if visit else None,
            allows_detours=proposal.allows_detours,
        )
        self._record_proposal(
            now,
            validation.status.value,
            validation.explanation,
            path=path.tolist(),
            reason=proposal.reason,
            visit=proposal.finding_id,
        )
        if validation.status is ValidationStatus.REJECTED:
            return None
        log.info("Flying the proposed path (%s): %s", validation.status.value, proposal.reason)
        return ValidatedPath(
            validation.waypoints, proposal.reason, visit.id if visit else None, proposal.allows_detours
        )

    def report_abandoned_path(self, explanation: str) -> None:
        """Include in the next request the `explanation` of why the path was abandoned in flight."""
        if self._last_path:
            self._last_path = replace(self._last_path, status="given up in flight", explanation=explanation)

    def close(self) -> None:
        """Cancel any pending request."""
        self._planner.close()
        self._worker.close()

    def _call_planner(self, request: PathRequest) -> PathProposal | None:
        """Return the normalised proposal. Raise only InvalidProposalError or PlannerUnavailableError."""
        try:
            proposal = self._planner.propose_path(request)
            return None if proposal is None else _normalize_proposal(proposal)
        except (InvalidProposalError, PlannerUnavailableError):
            raise
        except (Exception, SystemExit) as error:  # the plugin's own code
            log.warning("propose_path failed. The geometric planner flies meanwhile.", exc_info=True)
            raise InvalidProposalError(f"{type(error).__name__}: {error}") from error

    def _record_proposal(self, now: float, status: str, explanation: str, **proposal: Any) -> None:
        if status == UNANSWERED and not self.counts[UNANSWERED]:
            log.warning("The geometric planner flies until the model answers. %s", explanation)
        self.counts[status] += 1
        self._failure_count = self._failure_count + 1 if status in (UNANSWERED, ValidationStatus.REJECTED) else 0
        backoff_s = (OUTAGE_BACKOFF_S if status == UNANSWERED else 1.0) * (2 ** min(self._failure_count, 8) - 1)
        self._backoff_until_s = now + min(backoff_s, MAX_BACKOFF_S)
        if status != UNANSWERED:
            self._last_path = PathFeedback(proposal.get("path"), status, explanation)
        entry = {"format": FORMAT, "t": round(now, 2), "verdict": status, "why": explanation, **proposal}
        try:
            with self._log_file.open("a", encoding="utf-8") as file:
                file.write(json.dumps(entry) + "\n")
        except OSError as error:
            log.warning("Cannot write %s (%s). The flight goes on.", LOG_FILE, error.strerror)


def build_path_request(context: PlanningContext, origin: Array, last_path: PathFeedback | None) -> PathRequest:
    """Return the request for a path from the (3,) `origin` (m). It shares no array with the drone's own state."""
    planner_state, evidence, heights = context.planner_state, context.evidence, context.floor_map.storey_heights
    storey_index = int(get_storey_index(heights, origin[2]))

    def is_on_storey(z: Any) -> Any:
        return get_storey_index(heights, z) == storey_index

    frontiers = []
    if len(patches := context.patches.select(is_on_storey(context.patches.points[:, 2]))):
        sites, _ = find_sites(planner_state, patches, VIEW_LIMITS, max_attempts=3)
        travel_times_s = planner_state.cost_field.times[sites.viewpoint_nodes]
        frontiers = [
            Frontier(sites.centres[index], float(sites.areas[index]), float(travel_times_s[index]))
            for index in np.linalg.norm(sites.centres - origin, axis=1).argsort()
        ]
    request = PathRequest(
        now=planner_state.now,
        start=origin,
        storey_index=storey_index,
        floor_map=context.floor_map,
        frontiers=tuple(frontiers),
        fires=planner_state.fires[is_on_storey(planner_state.fires[:, 2])],
        people=tuple(finding for finding in evidence.findings if is_on_storey(finding.position[2])),
        unconfirmed_findings=tuple(
            finding for finding in context.unconfirmed_findings if is_on_storey(finding.position[2])
        ),
        answered_queries=tuple(query for query in evidence.queries if query.reply),
        search_here=tuple(evidence.search_here),
        remaining_s=max(float(planner_state.deadlines[planner_state.start_node]), 0.0),
        last_path=last_path,
    )
    return copy.deepcopy(request)


def _normalize_proposal(proposal: object) -> PathProposal:
    """Return a copy of `proposal` with plain field types. Raise TypeError or ValueError if it is malformed."""
    if not isinstance(proposal, PathProposal):
        raise TypeError(f"propose_path returned a {type(proposal).__name__}, not a PathProposal or None")
    waypoints = np.array(proposal.waypoints, float)
    if waypoints.shape[1:] != (2,) or not 1 <= len(waypoints) <= MAX_WAYPOINT_COUNT:
        raise ValueError(f"waypoints has shape {waypoints.shape}, not (n, 2) with n from 1 to {MAX_WAYPOINT_COUNT}")
    if not np.isfinite(waypoints).all():
        raise ValueError("waypoints contains NaN or infinity")
    return PathProposal(
        waypoints,
        sanitize_line(proposal.reason[:MAX_REASON_LENGTH]) or "no reason given",
        None if proposal.finding_id is None else operator.index(proposal.finding_id),
        bool(proposal.allows_detours),
    )
