"""The searching state of a mission: selects view goals, plans routes to them, and generates decisions for MINT."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, Box
from mint_ros.core.question_kinds import IN_USE
from mint_ros.core.vehicle import load_mount
from mint_ros.elicit.messages import Decision, Query, QueryState, Reply
from mint_ros.elicit.operator_model import OperatorAccuracyModel
from mint_ros.mapping.coverage import has_inconclusive_patch
from mint_ros.mapping.storeys import expand_to_storeys, get_storey_index
from mint_ros.messages import FloorMap, Obstruction, Odometry, Opening, Proposals, Route, Status
from mint_ros.mission.navigator import Navigator
from mint_ros.mission.proposal_follower import ProposalFollower
from mint_ros.mission.track_classifier import TrackClassifier
from mint_ros.planning.belief import Evidence
from mint_ros.planning.graph_search import compute_cost_field
from mint_ros.planning.inspection import InspectionPlanner
from mint_ros.planning.openings import find_openings, has_unknown_room
from mint_ros.planning.passages import enters_unasked_smoke
from mint_ros.planning.planner_client import PlanningContext
from mint_ros.planning.planner_state import PlannerState
from mint_ros.planning.planners import create_planner
from mint_ros.planning.return_to_home import ReturnPlan
from mint_ros.planning.search_planner import SearchPlanner
from mint_ros.planning.site_prioritizer import load_site_prioritizer
from mint_ros.planning.targets import BODY_WIDTH_M
from mint_ros.planning.viewpoints import ViewGoal
from mint_ros.reporting.map_image import render_floor_map
from mint_ros.settings import Settings

DECISION_PERIOD_S, PASSAGE_PERIOD_S = 3.0, 0.75
ANSWER_TIMEOUT_S = 4.0  # maximum hover time where the paths for yes and no diverge
SAME_PATH_TOLERANCE_M = 1.5
VIEW_DWELL_S, INSPECTION_DWELL_S = 1.1, 2.5  # at a viewpoint, before the goal fails
UPWARD_SCAN_PERIOD_S = 1.1  # a scan lasts until the next plan
MIN_PITCH_FOR_SCAN_RAD = math.radians(-30)  # a camera that is looking further down is needed there
OPENINGS_PERIOD_S = 20.0
RECHECK_RANGE_M = (0.6, 2.2)
SAME_OPENING_TOLERANCE_M = 1.2


class SearchBehavior:
    """Inspects unconfirmed tracks first, then follows the search plan, and last rechecks the blocked openings."""

    def __init__(
        self,
        brief: Brief,
        settings: Settings,
        accuracy_model: OperatorAccuracyModel,
        track_classifier: TrackClassifier,
        navigator: Navigator,
    ) -> None:
        pitch_range = load_mount(settings.vehicle).pitch_range_rad
        prioritizer = load_site_prioritizer(settings.playbook, brief)
        self.planner = SearchPlanner(
            brief, settings.seed, accuracy_model, navigator.target_map, pitch_range, prioritizer
        )
        plugin = create_planner(brief, settings)
        self._follower = (
            ProposalFollower(plugin, brief, settings) if plugin is not None else None
        )  # its paths have priority
        self.goal: ViewGoal | None = None
        self.openings: tuple[Opening, ...] = ()
        self.is_complete = False
        self._track_classifier, self._navigator = track_classifier, navigator
        self._inspection = InspectionPlanner(pitch_range)
        self._planner_state: PlannerState | None = None
        self._recheck_target: Array | None = None  # the opening that the drone is flying to
        self._rechecked: list[Array] = []
        self._has_retried_barriers = self._is_smoke_ahead = False
        self._decided_s = self._passage_checked_s = self._openings_s = self._upward_scan_s = -math.inf
        self._decided_revision = 0  # the revision of the dialogue

    def plan_route(
        self,
        now: float,
        odometry: Odometry,
        return_plan: ReturnPlan,
        remaining_s: float,
        queries: Sequence[Query],
        search_here: tuple[Box, ...],
        floor_map: FloorMap,
    ) -> Route | None:
        """Return the route to the next goal; None when nothing is left that the battery allows."""
        planner, navigator, follower = self.planner, self._navigator, self._follower
        storey_heights = navigator.costmap.grid.storey_heights
        search_here = tuple(expand_to_storeys(area, storey_heights) for area in search_here)
        evidence = Evidence(list(self._track_classifier.people.values()), queries, search_here)
        planner.passages.apply_answers(queries)
        planner.mark_swept(odometry.position, odometry.yaw)
        planner_state = self._build_planner_state(now, odometry, return_plan, remaining_s)
        unconfirmed = self._track_classifier.get_tracks_to_inspect()
        goal, finished_ids = self._inspection.select_goal(
            follower.select_inspection_tracks(unconfirmed) if follower else unconfirmed, planner_state
        )
        self._track_classifier.mark_exhausted(finished_ids)
        goal = goal or planner.select_goal(planner_state, evidence)
        if goal is None and planner.passages.is_avoiding and not planner.is_exhausted:
            planner.passages.disable_avoidance()
            planner_state = self._build_planner_state(now, odometry, return_plan, remaining_s)
        goal = (
            goal
            or self._select_recheck(planner_state)
            or planner.select_goal(planner_state, evidence, is_thorough=True)
        )
        if goal is None or now >= self._openings_s + OPENINGS_PERIOD_S:
            self.assess_coverage()
        self.goal = goal = goal or self._select_recheck(planner_state)
        if goal is None:
            return None
        if follower:
            findings = [self._track_classifier.possible_people[track.id] for track in unconfirmed]
            context = PlanningContext(planner_state, floor_map, planner.get_floor_patches(), evidence, findings)
            path = follower.get_path(context, navigator.start_cell, is_inspecting=goal.track is not None)
            if path is not None:
                return navigator.follow_path(now, odometry, path, "proposal").route
        nodes = planner_state.cost_field.trace_path(goal.node)[::-1]
        self._is_smoke_ahead = enters_unasked_smoke(planner_state.roadmap, nodes, queries)
        common_count = self._count_common_nodes(planner_state, nodes, queries) if goal.track is None else len(nodes)
        if common_count < len(nodes):
            navigator.reset_progress(now)
        waypoints = navigator.plan_path(odometry.position, nodes[:common_count])
        key = goal.track if goal.track is not None else tuple((goal.target // SAME_OPENING_TOLERANCE_M).tolist())
        dwell_s = VIEW_DWELL_S if goal.track is None else INSPECTION_DWELL_S
        route, has_failed = navigator.follow_path(now, odometry, waypoints, key, goal.target, dwell_s)
        if has_failed and goal.track is not None:
            self._inspection.record_attempt(goal.track, odometry.position)
        elif has_failed and goal.target is self._recheck_target:
            self._rechecked.append(goal.target)
        elif has_failed:
            planner.record_failure(goal.target, odometry.position)
        return route if goal.track is not None else self._add_upward_scan(route, odometry)

    def restore_progress(self, status: Status) -> None:
        """Restore the search progress of a `status` from before a restart or a battery change."""
        self.planner.restore_abandoned_targets(status.given_up)
        self.openings, self.is_complete = status.openings, status.search_complete

    def mark_incomplete(self) -> None:
        """Clear `is_complete`, because the search has been reopened."""
        self.is_complete = False

    def get_proposals(self, *, is_searching: bool) -> Proposals:
        """Return the planner plugin's proposal counts and the current path's reason, for Status."""
        return self._follower.get_proposals(is_searching=is_searching) if self._follower else Proposals()

    def close(self) -> None:
        """Close the planner plugin."""
        if self._follower:
            self._follower.close()

    def retry_barriers(self) -> bool:
        """Once in a flight, when nothing else is left, remove the barriers. Returns whether any were removed."""
        is_retrying = not self._has_retried_barriers and self._navigator.clear_barriers()
        self._has_retried_barriers |= is_retrying
        return is_retrying

    def assess_coverage(self) -> None:
        """Update `openings` and `is_complete` from the last plan."""
        if (planner_state := self._planner_state) is None:
            return
        costmap, hidden_patches = self._navigator.costmap, self.planner.get_hidden_patches(planner_state.now)
        self.openings, self._openings_s = (
            find_openings(planner_state, hidden_patches, self._navigator.hazards),
            planner_state.now,
        )
        self.is_complete = (
            self.planner.is_exhausted
            and not self.openings
            and not self._navigator.target_map.has_exposed_patch()
            and not has_unknown_room(costmap.grid, costmap.geofence_m)
            and not has_inconclusive_patch(costmap.grid, BODY_WIDTH_M)
        )

    def make_decisions(
        self, now: float, floor_map: FloorMap, queries: Sequence[Query], *, is_searching: bool
    ) -> Iterator[Decision]:
        """Yield the decisions that an answer could change: every DECISION_PERIOD_S, and after each reply."""
        revision = max((query.revision for query in queries), default=0)
        is_due = revision != self._decided_revision or now >= self._decided_s + DECISION_PERIOD_S
        # A question about a passage is worth most just before the drone enters it.
        if not (
            is_due or (is_searching and self._is_smoke_ahead and now >= self._passage_checked_s + PASSAGE_PERIOD_S)
        ):
            return
        self._passage_checked_s = now
        if is_due:
            self._decided_s, self._decided_revision = now, revision
        decisions: list[Decision | None] = [*self._track_classifier.generate_decisions()]
        if is_searching and self._planner_state and self.goal:
            decisions.append(self.planner.make_passage_decision(self._planner_state, self.goal.node, queries))
        if any(query.state is QueryState.OPEN for query in queries):
            return
        if is_due and is_searching and self.goal and self.goal.track is None:
            decisions.append(self.planner.make_search_decision(floor_map))
        east, north = np.multiply(floor_map.floor.shape[1:], floor_map.resolution).tolist()
        for decision in decisions:
            if decision and decision.propositions:
                # A detection or a passage is shown on its own storey, and a choice of areas on the drone's.
                z = decision.propositions[0].regions[0].min[2] + 0.3
                z = self._planner_state.position[2] if self._planner_state and len(decision.propositions) > 1 else z
                map_image = render_floor_map(
                    floor_map, queries, storey_index=int(get_storey_index(floor_map.storey_heights, z))
                )
                yield replace(decision, t=now, replies_heard=revision, map=map_image, map_extent=(east, north))

    def _add_upward_scan(self, route: Route, odometry: Odometry) -> Route:
        """Periodically tilt the camera up at unknown space along the route, which saves a separate view goal."""
        if (
            route.pitches is None
            or route.t < self._upward_scan_s + UPWARD_SCAN_PERIOD_S
            or route.pitches[0] < MIN_PITCH_FOR_SCAN_RAD
        ):
            return route
        if (pitch := self.planner.get_upward_pitch(odometry.position, odometry.yaw)) is None:
            return route
        self._upward_scan_s = route.t
        return replace(route, pitches=np.maximum(route.pitches, pitch))

    def _build_planner_state(
        self, now: float, odometry: Odometry, return_plan: ReturnPlan, remaining_s: float
    ) -> PlannerState:
        navigator, roadmap = self._navigator, self._navigator.roadmap
        assert navigator.map_update
        start_node, costs = roadmap.get_node(navigator.start_cell), self.planner.passages.get_costs(roadmap)
        field = compute_cost_field(roadmap, [navigator.predict_node(odometry.velocity)], costs)
        deadlines = return_plan.compute_departure_deadlines(start_node, remaining_s, field.times)
        hazards = navigator.map_update.fires, navigator.map_update.keep_out
        self._planner_state = PlannerState(
            now, roadmap, odometry.position, start_node, costs, field, deadlines, *hazards
        )
        return self._planner_state

    def _select_recheck(self, planner_state: PlannerState) -> ViewGoal | None:
        """Return a close view goal for an opening that noise, drift or a pedestrian may have blocked temporarily."""
        limits = self.planner.view_limits._replace(min_range=RECHECK_RANGE_M[0], max_range=RECHECK_RANGE_M[1])
        min_width_m, goals = 2 * planner_state.roadmap.costmap.radius_m, []
        for opening in self.openings:
            is_new = all(math.dist(opening.position, point) > SAME_OPENING_TOLERANCE_M for point in self._rechecked)
            if is_new and opening.reason in (Obstruction.WIDTH, Obstruction.PERSON) and opening.width_m >= min_width_m:
                cell = planner_state.roadmap.grid.get_indices(opening.position)
                node = planner_state.find_viewpoint(cell, limits, time_weight=0.2, range_weight=1.0)
                goals += (
                    [ViewGoal(np.array(opening.position), node)] if planner_state.is_within_battery_budget(node) else []
                )
        goal = min(goals, key=lambda goal: planner_state.cost_field.times[goal.node], default=None)
        self._recheck_target = goal.target if goal else None
        return goal

    def _count_common_nodes(self, planner_state: PlannerState, nodes: Array, queries: Sequence[Query]) -> int:
        """Return the number of leading `nodes` that the paths for both answers to the open query share.

        Return all of them if hovering costs more than a wrong guess: the answer has little value, or the operator is
        or has been slow or unsure.
        """
        if (
            not queries
            or queries[-1].state is not QueryState.OPEN
            or planner_state.now > queries[-1].asked_s + ANSWER_TIMEOUT_S
        ):
            return len(nodes)
        if queries[-1].proposition.kind == IN_USE or any(query.reply is Reply.UNSURE for query in queries[-2:]):
            return len(nodes)
        if any(query.closed_s > query.asked_s + ANSWER_TIMEOUT_S for query in queries[:-1]):
            return len(nodes)
        points, is_divergent = planner_state.roadmap.positions[nodes], np.zeros(len(nodes), bool)
        for path in self.planner.get_paths_after(queries[-1].proposition.key, planner_state):
            is_divergent |= np.linalg.norm(points[:, None] - path, axis=2).min(axis=1) > SAME_PATH_TOLERANCE_M
        return max(1, int(is_divergent.argmax())) if is_divergent.any() else len(nodes)
