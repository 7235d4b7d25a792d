"""Maintains the search plan across map updates: the next view goal, and the decisions that questions can inform."""

import math
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.brief import Brief
from mint_ros.core.geometry import REST_PITCH_RAD, Array, Box, Point, is_inside_boxes
from mint_ros.core.jit import njit
from mint_ros.elicit.messages import Decision, Query
from mint_ros.elicit.operator_model import OperatorAccuracyModel
from mint_ros.mapping.grid import SMOKE
from mint_ros.mapping.storeys import expand_to_storeys
from mint_ros.messages import FloorMap
from mint_ros.planning import targets, visit_order
from mint_ros.planning.belief import Evidence, TargetBelief
from mint_ros.planning.graph_search import find_large_components
from mint_ros.planning.hidden_storeys import HiddenStoreyEstimator
from mint_ros.planning.line_of_sight import has_line_of_sight, trace_line
from mint_ros.planning.passages import PassageEvaluator
from mint_ros.planning.planner_state import PlannerState
from mint_ros.planning.question_areas import find_rooms, get_storey_areas
from mint_ros.planning.region_names import RegionNamer
from mint_ros.planning.roadmap import NO_NODE
from mint_ros.planning.search_problem import SITE_OVERHEAD_M2, SearchProblem
from mint_ros.planning.site_prioritizer import SitePrioritizer
from mint_ros.planning.sites import NO_PATH_S, SearchSites, compute_site_times, find_sites
from mint_ros.planning.targets import Patches, TargetMap
from mint_ros.planning.viewpoints import IN_VIEW_RAD, ViewGoal, make_view_limits

VIEW_RANGE_M = (1.0, 4.0)
MAX_VIEW_HEIGHT_M = 1.9  # from higher up, a line of sight would pass through the unseen top of a tall object
MAX_SMOKE_DEPTH_M = 1.2
SWEEP_RANGE_M = (1.3, 5.0)
SWEEP_MIN_COSINE = math.cos(math.radians(airframe.CAMERA_FOV_DEG[0] / 2 - 3))
ABANDON_RADIUS_M = 0.7
MIN_VIEWPOINT_SPACING_M = 0.5  # between the first and second viewpoints of a target
UNAFFORDABLE_WEIGHT = 1e-3  # the factor on the weight of a site that the battery does not allow
REPLAN_AREA_M2, REPLAN_PERIOD_S = 1.5, 0.75  # the order is replanned after both this much progress and this interval
HIDDEN_RETRY_S = 6.0  # before the viewpoint search is retried for a patch that had none
QUICK_ATTEMPTS, THOROUGH_ATTEMPTS = 5, 100
ELEVATED_KINDS = (targets.RAISED, targets.FRONTIER)
# The odds of a person on a square metre of each, relative to floor.
RAISED_ODDS, FRONTIER_ODDS = 0.5, 0.15
MIN_ROOM_M2, ENTRANCE_RANGE_M = 8.0, 1.3
VIEW_OVERHEAD_S = 1.5
MAX_ELEVATED_RATE = RAISED_ODDS * 2 * SITE_OVERHEAD_M2 / VIEW_OVERHEAD_S
NEARBY_RANGE_M = 5.0  # elevated patches this near compete with the floor
UPWARD_VIEW_RANGE_M, MAX_UPWARD_PITCH_RAD = 5.0, math.radians(25)


class SearchTier(Enum):
    """Search priority classes, in order.

    A tier follows those before it, unless a nearby view has a higher gain rate.
    """

    FLOOR = auto()  # and furniture, and what may lead to a storey that has not been found
    SMOKY_FLOOR = auto()  # where depth did not reach, but heat would probably have shown a person
    ELEVATED = auto()  # high surfaces, and unknown space that may hold one or lead to another storey


class SearchPlanner:
    """The state of the search between plans."""

    def __init__(
        self,
        brief: Brief,
        seed: int,
        accuracy_model: OperatorAccuracyModel,
        target_map: TargetMap,
        pitch_range_rad: tuple[float, float],
        site_prioritizer: SitePrioritizer | None = None,
    ) -> None:
        self._region_namer = RegionNamer(brief)
        self.passages = PassageEvaluator(self._region_namer, accuracy_model)
        self.is_exhausted = False  # no viewable patch remains, regardless of the battery
        self.abandoned_targets: tuple[Point, ...] = ()  # targets that remained unsearched after being viewed
        self.view_limits = make_view_limits(pitch_range_rad, VIEW_RANGE_M, MAX_VIEW_HEIGHT_M, MAX_SMOKE_DEPTH_M)
        self._brief, self._accuracy_model, self._targets = brief, accuracy_model, target_map
        self._site_prioritizer = site_prioritizer
        self._belief = TargetBelief(brief, seed, accuracy_model)
        self._hidden_storeys = HiddenStoreyEstimator(target_map.grid, target_map.geofence_m)
        # By flat block index:
        self._is_swept = np.zeros(len(target_map.kinds), bool)
        self._hidden_until_s = np.full(len(target_map.kinds), -np.inf, np.float32)  # from `_start_s`
        self._ranks = np.zeros(len(target_map.kinds), np.int16)  # in the current order, from 1; 0 for none
        self._failed_views = np.empty((0, 6))  # each a target, and the position from which viewing it failed
        self._start_s: float | None = None
        self._goal: tuple[int, SearchTier] | None = None  # its block
        # evidence, remaining area, time
        self._last_plan_inputs: tuple[object, float, float] = (None, math.inf, -math.inf)
        self._plan: tuple[SearchProblem, Array] | None = None  # with its order
        self._destinations: dict[str, Array] = {}  # by key: the nodes that a yes and a no lead to

    def select_goal(
        self, planner_state: PlannerState, evidence: Evidence, *, is_thorough: bool = False
    ) -> ViewGoal | None:
        """Return the next goal of the best plan; None if no goal is within the battery budget.

        Args:
            is_thorough: Search for a viewpoint for nearly every patch, including those that recently had none.
        """
        self._targets.refresh_patches()
        self._hidden_storeys.sample_ceiling(planner_state.position)
        self._start_s = planner_state.now if self._start_s is None else self._start_s
        elapsed_s = planner_state.now - self._start_s
        patches = self.get_patches()
        is_pending = ~_is_near_any(patches.points, np.reshape(self.abandoned_targets, (-1, 3)), ABANDON_RADIUS_M)
        is_floor, is_swept = self._targets.kinds[patches.blocks] == targets.FLOOR, self._is_swept[patches.blocks]
        # Without progress or new evidence the goal is retained. The drone would otherwise oscillate between two sites
        # that are each better from the path to the other.
        evidence_key = (len(evidence.findings), [query.reply for query in evidence.queries], evidence.search_here)
        area_m2, (planned_key, min_area_m2, planned_s) = float(patches.areas[is_floor].sum()), self._last_plan_inputs
        is_due = abs(area_m2 - min_area_m2) > REPLAN_AREA_M2 and planner_state.now >= planned_s + REPLAN_PERIOD_S
        if self._goal and evidence_key == planned_key and not is_due:
            is_deferred = is_swept & (self._goal[1] is SearchTier.FLOOR)
            goal_patches = patches.select(is_pending & ~is_deferred & (patches.blocks == self._goal[0]))
            if len(goal_patches) and (goal := self._make_goal(planner_state, goal_patches.cells[0])):
                return goal
        self._last_plan_inputs = evidence_key, area_m2, planner_state.now
        self._plan, self._goal, self.is_exhausted = None, None, True
        is_pending &= is_thorough | (self._hidden_until_s[patches.blocks] <= elapsed_s)
        is_access = is_pending & ~is_floor
        is_access[is_access] = self._hidden_storeys.find_access(patches.select(is_access))
        if not is_access.any():
            is_access = self._find_smoky_entrances(planner_state, patches, is_floor) & is_pending
        tier_masks = (is_floor & ~is_swept) | is_access, is_floor & is_swept, ~is_floor & ~is_access
        max_attempts = THOROUGH_ATTEMPTS if is_thorough else QUICK_ATTEMPTS
        min_rate, goal = 0.0, None
        for tier, mask in zip(SearchTier, tier_masks, strict=True):
            is_selected = is_pending & mask
            if goal and tier is SearchTier.ELEVATED:
                is_selected &= abs(patches.points - planner_state.position).max(axis=1) < NEARBY_RANGE_M
            if not is_selected.any() or (goal and (tier is not SearchTier.ELEVATED or min_rate > MAX_ELEVATED_RATE)):
                continue
            sites, hidden_blocks = find_sites(
                planner_state, patches.select(is_selected), self.view_limits, max_attempts
            )
            self._hidden_until_s[hidden_blocks] = elapsed_s + HIDDEN_RETRY_S
            if not len(sites):
                continue
            self.is_exhausted = False
            if tier is SearchTier.ELEVATED:
                rates = self._compute_elevated_rates(planner_state, sites, evidence)
                order, rate = np.argsort(-rates)[: np.count_nonzero(rates > min_rate)], 0.0
            else:
                sites = self._hidden_storeys.add_to_sites(
                    sites, np.isin(sites.patches.blocks[sites.centre_patches], patches.blocks[is_access])
                )
                order, rate = self._order_by_belief(planner_state, sites, evidence)
            for patch in sites.centre_patches[order]:
                if candidate := self._make_goal(planner_state, sites.patches.cells[patch]):
                    self._goal, goal, min_rate = (int(sites.patches.blocks[patch]), tier), candidate, rate
                    break
        return goal

    def get_patches(self) -> Patches:
        """Return every patch that is not searched."""
        return self._targets.get_patches(np.flatnonzero(self._targets.kinds))

    def get_floor_patches(self) -> Patches:
        """Return the unsearched patches of floor and furniture."""
        return self._targets.get_patches(np.flatnonzero(self._targets.kinds == targets.FLOOR))

    def get_hidden_patches(self, now: float) -> Patches:
        """Return the patches whose most recent viewpoint search failed."""
        patches = self.get_patches()
        return patches.select(self._hidden_until_s[patches.blocks] > now - (self._start_s or 0.0) - HIDDEN_RETRY_S)

    def mark_swept(self, position: Array, yaw: float) -> None:
        """Defer the smoky floor that is in view.

        Depth cannot confirm that it is clear, but thermal imaging penetrates smoke.
        """
        grid, half_extent = self._targets.grid, np.array([SWEEP_RANGE_M[1], SWEEP_RANGE_M[1], 0])
        patches = self._targets.get_nearby_patches(
            position - half_extent - (0, 0, MAX_VIEW_HEIGHT_M), position + half_extent, (targets.FLOOR,)
        )
        view = position, grid.get_indices(position), yaw
        _mark_swept(self._is_swept, grid.flags, patches.blocks, patches.cells, patches.points, *view)

    def get_upward_pitch(self, position: Array, yaw: float) -> float | None:
        """Return the camera pitch (rad) that shows the elevated patches ahead which are above its view at rest."""
        grid, half_extent = self._targets.grid, np.full(3, UPWARD_VIEW_RANGE_M)
        patches = self._targets.get_nearby_patches(
            position - half_extent * (1, 1, 0), position + half_extent, ELEVATED_KINDS
        )
        elevation = _get_max_elevation(
            grid.flags, patches.cells, patches.points, position, grid.get_indices(position), yaw
        )
        return (
            min(elevation - IN_VIEW_RAD / 2, MAX_UPWARD_PITCH_RAD) if elevation > REST_PITCH_RAD + IN_VIEW_RAD else None
        )

    def record_failure(self, target: Array, position: Array) -> None:
        """Record that the view from `position` left `target` unsearched; both are (3,) m.

        A floor patch gets a second attempt, from another viewpoint. Otherwise the patch is abandoned, and stays
        unsearched.
        """
        if self._goal and self._goal[1] is SearchTier.FLOOR and not len(self._get_failed_positions(target)):
            self._failed_views = np.vstack([self._failed_views, [*target, *position]])
            return
        x, y, z = target.tolist()
        self.abandoned_targets += ((x, y, z),)

    def restore_abandoned_targets(self, points: tuple[Point, ...]) -> None:
        """Restore `abandoned_targets` from before a restart or a battery change."""
        self.abandoned_targets = points

    def retry_area(self, area: Box) -> None:
        """Make the abandoned patches in `area` eligible for search again."""
        box = expand_to_storeys(area, self._targets.grid.storey_heights)
        self.abandoned_targets = tuple(
            point for point in self.abandoned_targets if not is_inside_boxes((box,), np.array(point))
        )

    def make_passage_decision(
        self, planner_state: PlannerState, goal_node: int, queries: Sequence[Query]
    ) -> Decision | None:
        """Return the decision about the uncertain passage on the path to the plan's destination, or else to
        `goal_node`.
        """
        if self._plan is None:
            return None
        problem, order = self._plan
        destination = problem.sites.viewpoint_nodes[problem.select_destination(order, problem.compute_weights())]
        expected_person_count = problem.samples.probability * problem.samples.site_indices.shape[1]
        decisions = (
            self.passages.evaluate_passage(planner_state, node, expected_person_count, queries)
            for node in (destination, goal_node)
        )
        return next(filter(None, decisions), None)

    def make_search_decision(self, floor_map: FloorMap) -> Decision | None:
        """Return the decision between visit orders; None if there is no plan."""
        if self._plan is None:
            return None
        problem, order = self._plan
        storeys = [area for area in get_storey_areas(floor_map.storey_heights, self._region_namer) if area.description]
        areas = [*self._hidden_storeys.get_areas(), *storeys, *find_rooms(floor_map, self._region_namer)]
        decision, destinations = problem.build_decision(order, areas, self._accuracy_model)
        keys = (proposition.key for proposition in decision.propositions)
        self._destinations |= zip(keys, problem.sites.viewpoint_nodes[destinations], strict=True)
        return decision

    def get_paths_after(self, key: str, planner_state: PlannerState) -> Sequence[Array]:
        """Return the (n, 3) path (m) that follows from each answer to the question with this `key`."""
        if key in self._destinations:
            return [
                planner_state.roadmap.positions[planner_state.cost_field.trace_path(node)]
                for node in self._destinations[key]
            ]
        return self.passages.paths.get(key, ())

    def _find_smoky_entrances(self, planner_state: PlannerState, patches: Patches, is_floor: Array) -> Array:
        """Return which patches are frontiers in smoke beside at least MIN_ROOM_M2 of unreachable floor.

        Such a patch may be the entrance over a low obstacle.
        """
        grid, roadmap = self._targets.grid, planner_state.roadmap
        is_entrance = ~is_floor & (grid.flags[tuple(patches.cells.T)] & SMOKE > 0)
        if is_entrance.any():
            unreachable_nodes = np.flatnonzero((roadmap.costs < np.inf) & (planner_state.cost_field.times == np.inf))
            is_entrance[is_entrance] = _is_near_any(
                patches.points[is_entrance],
                find_large_components(roadmap, unreachable_nodes, MIN_ROOM_M2),
                ENTRANCE_RANGE_M,
            )
        return is_entrance

    def _make_goal(self, planner_state: PlannerState, cell: Array) -> ViewGoal | None:
        target = self._targets.grid.get_centres(cell)
        if len(failed_positions := self._get_failed_positions(target)):
            times = planner_state.get_times_excluding(failed_positions, MIN_VIEWPOINT_SPACING_M)
            node = planner_state.find_viewpoint(cell, self.view_limits, time_weight=0.2, range_weight=1.0, times=times)
        else:
            node = NO_NODE
        node = node or planner_state.find_viewpoint(cell, self.view_limits)
        return ViewGoal(target, node) if planner_state.is_within_battery_budget(node) else None

    def _get_failed_positions(self, target: Array) -> Array:
        return self._failed_views[np.linalg.norm(self._failed_views[:, :3] - target, axis=1) < ABANDON_RADIUS_M, 3:]

    def _order_by_belief(
        self, planner_state: PlannerState, sites: SearchSites, evidence: Evidence
    ) -> tuple[Array, float]:
        """Return the (n,) order of the sites that minimises the expected time until the missing people are found.

        The second result is the maximum gain rate of its prefixes, in square metres of average floor per second.
        """
        samples = self._belief.draw_samples(sites, evidence)
        times, deadlines = (
            planner_state.cost_field.times[sites.viewpoint_nodes],
            planner_state.deadlines[sites.viewpoint_nodes],
        )
        # A site beyond the battery budget must not bias the order towards itself.
        priority = np.where(times <= deadlines + VIEW_RANGE_M[1], 1.0, UNAFFORDABLE_WEIGHT)
        if self._site_prioritizer:
            replies = [(query.proposition.kind, query.reply.value) for query in evidence.queries if query.reply]
            priority *= self._site_prioritizer.compute_priorities(sites.centres[:, :2], len(evidence.findings), replies)
        start_times, pair_times = (
            np.minimum(times, NO_PATH_S) + sites.dwell_s / 2,
            compute_site_times(planner_state, sites),
        )
        problem = SearchProblem(
            self._brief, self._region_namer, sites, samples, start_times, pair_times, deadlines.clip(0), priority
        )
        ranks = self._ranks[sites.patches.blocks[sites.centre_patches]]
        current_order = (
            np.where(ranks, ranks, np.iinfo(ranks.dtype).max).argsort(kind="stable") if ranks.any() else None
        )
        order = problem.optimize_order(problem.compute_weights(), current_order)
        self._ranks[:] = 0
        self._ranks[sites.patches.blocks] = order.argsort()[sites.site_indices] + 1
        self._plan = problem, order
        weights, arrival_times = (
            problem.compute_weights()[order],
            visit_order.compute_arrival_times(order, start_times, pair_times)[order],
        )
        total_m2 = sites.areas.sum() + SITE_OVERHEAD_M2 * len(sites)
        return order, float((weights.cumsum() / (arrival_times + VIEW_OVERHEAD_S)).max() / weights.sum() * total_m2)

    def _compute_elevated_rates(self, planner_state: PlannerState, sites: SearchSites, evidence: Evidence) -> Array:
        """Return each site's (n,) gain rate in square metres of floor per second. The belief omits unknown surfaces."""
        is_raised = self._targets.kinds[sites.patches.blocks[sites.centre_patches]] == targets.RAISED
        odds = np.where(is_raised | is_inside_boxes(evidence.search_here, sites.centres), RAISED_ODDS, FRONTIER_ODDS)
        # One view covers only part of a large frontier
        areas_m2 = np.minimum(sites.areas, SITE_OVERHEAD_M2) + SITE_OVERHEAD_M2
        return odds * areas_m2 / (planner_state.cost_field.times[sites.viewpoint_nodes] + VIEW_OVERHEAD_S)


@njit(cache=True)
def _get_max_elevation(flags: Array, cells: Array, points: Array, position: Array, cell: Array, yaw: float) -> float:
    """Return the maximum elevation (rad) of the patches ahead that an upward camera pitch could show; 0 with none."""
    max_elevation = 0.0
    for index in range(len(cells)):
        east, north = points[index, 0] - position[0], points[index, 1] - position[1]
        distance, forward_distance = math.hypot(east, north), east * math.cos(yaw) + north * math.sin(yaw)
        elevation = math.atan2(points[index, 2] - position[2], distance)
        is_in_view = (
            max_elevation < elevation < MAX_UPWARD_PITCH_RAD + IN_VIEW_RAD
            and forward_distance > SWEEP_MIN_COSINE * distance
        )
        if is_in_view and trace_line(flags, cells[index], cell) == (True, 0.0, 0.0):
            max_elevation = elevation
    return max_elevation


@njit(cache=True)
def _is_near_any(points: Array, centres: Array, radius_m: float) -> Array:
    """Return which of the (m, 3) points lie within `radius_m` of any of the (n, 3) centres."""
    is_near = np.zeros(len(points), np.bool_)
    for x, y, z in centres:
        for index in range(len(points)):
            squared_distance = (points[index, 0] - x) ** 2 + (points[index, 1] - y) ** 2 + (points[index, 2] - z) ** 2
            is_near[index] |= squared_distance < radius_m**2
    return is_near


@njit(cache=True)
def _mark_swept(
    is_swept: Array, flags: Array, blocks: Array, cells: Array, points: Array, position: Array, cell: Array, yaw: float
) -> None:
    for index, block in enumerate(blocks):
        if is_swept[block] or not flags[cells[index, 0], cells[index, 1], cells[index, 2] + 1] & SMOKE:
            continue
        east, north = points[index, 0] - position[0], points[index, 1] - position[1]
        distance, forward_distance = math.hypot(east, north), east * math.cos(yaw) + north * math.sin(yaw)
        if SWEEP_RANGE_M[0] <= distance <= SWEEP_RANGE_M[1] and forward_distance > SWEEP_MIN_COSINE * distance:
            is_swept[block] = has_line_of_sight(flags, cells[index], cell)
