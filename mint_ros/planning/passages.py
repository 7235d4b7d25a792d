"""Transition gaps: whether an unmapped path through smoke or past a fire is traversable."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array, Box, compute_arc_lengths, is_inside_boxes
from mint_ros.core.question_kinds import BLOCKED
from mint_ros.elicit.dialogue import get_boolean_answer
from mint_ros.elicit.messages import Decision, Proposition, Query
from mint_ros.elicit.operator_model import OperatorAccuracyModel
from mint_ros.mapping.grid import SMOKE
from mint_ros.mapping.storeys import expand_to_storeys
from mint_ros.planning.costmap import MIN_COST
from mint_ros.planning.graph_search import find_path
from mint_ros.planning.path_refinement import find_nearest_passable
from mint_ros.planning.planner_state import PlannerState
from mint_ros.planning.region_names import RegionNamer
from mint_ros.planning.roadmap import Roadmap

PRIOR_BLOCKED = 0.5
FIRE_DEBRIS_RANGE_M = 1.0  # beyond a fire's keep-out, where debris may have fallen
# A passage starts in clear air and ends well past the hazard's near edge
APPROACH_M, LENGTH_M, LATERAL_MARGIN_M = 1.5, 6.0, 2.0
AVOIDANCE_COST_FACTOR = 8.0  # finite, because an avoided passage may be the only path, and the answer may be wrong
PROBE_S = 12.0  # to enter at low speed, detect the obstruction and return


@dataclass
class UncertainPassage:
    """A path segment that is unmapped because of smoke or fire."""

    proposition: Proposition
    description: str  # such as "through the smoke"
    boxes: tuple[Box, ...]  # of the question, and of later segments with the same question text
    is_avoided: bool = False

    def set_avoided(self, is_avoided: bool) -> None:
        """Set whether the search paths avoid this passage."""
        self.is_avoided = is_avoided

    def add_boxes(self, boxes: tuple[Box, ...]) -> None:
        """Extend the passage by the `boxes` of another segment."""
        self.boxes += boxes


class PassageEvaluator:
    """Finds uncertain passages on the path to a destination, and decides which to avoid."""

    def __init__(self, region_namer: RegionNamer, accuracy_model: OperatorAccuracyModel) -> None:
        # False when no other goal remains: an avoided passage's cost may exceed the battery budget
        self.is_avoiding = True
        self.paths: dict[str, tuple[Array, Array]] = {}  # by key: the (n, 3) direct and detour paths
        self._region_namer = region_namer
        self._size = region_namer.size
        self._accuracy_model = accuracy_model
        self._passages: list[UncertainPassage] = []

    def disable_avoidance(self) -> None:
        """Stop raising the costs of the avoided passages, for the rest of the flight."""
        self.is_avoiding = False

    def restore_passage(self, proposition: Proposition) -> None:
        """Restore the passage of a `proposition` that was asked before a restart or a battery change."""
        if proposition.kind == BLOCKED and all(
            passage.proposition.key != proposition.key for passage in self._passages
        ):
            self._passages.append(
                UncertainPassage(proposition, proposition.gap.removeprefix("the way "), proposition.regions)
            )

    def get_costs(self, roadmap: Roadmap, *, extra_passage: UncertainPassage | None = None) -> Array:
        """Return the (nodes,) costs, raised in the unmapped parts of the avoided passages and in their smoke."""
        avoided_passages = [passage for passage in self._passages if passage.is_avoided or passage is extra_passage]
        boxes = tuple(box for passage in avoided_passages for box in passage.boxes)
        if not (boxes and self.is_avoiding):
            return roadmap.costs
        margin = np.array([LATERAL_MARGIN_M, LATERAL_MARGIN_M, 0.0])
        inflated_boxes = tuple(Box(tuple(box.min - margin), tuple(box.max + margin)) for box in boxes)
        is_avoided = is_inside_boxes(boxes, roadmap.positions) & ~roadmap.is_mapped
        is_avoided |= is_inside_boxes(inflated_boxes, roadmap.positions) & (roadmap.flags & SMOKE > 0)
        return np.where(is_avoided, roadmap.costs * AVOIDANCE_COST_FACTOR, roadmap.costs)

    def apply_answers(self, queries: Sequence[Query]) -> None:
        """Avoid each passage that the operator has reported as blocked, without waiting for its next evaluation."""
        blocked_keys = {query.proposition.key for query in queries if get_boolean_answer(query)}
        for passage in self._passages:
            if passage.proposition.key in blocked_keys:
                passage.set_avoided(True)

    def evaluate_passage(
        self, planner_state: PlannerState, destination: int, expected_person_count: float, queries: Sequence[Query]
    ) -> Decision | None:
        """Decide whether to avoid the first uncertain passage on the direct path to `destination`.

        Returns the decision.
        """
        roadmap, start = planner_state.roadmap, planner_state.start_node
        if not (roadmap.flags & SMOKE).any() and not len(planner_state.fires):
            return None
        path, direct_s = find_path(roadmap, start, destination)
        passage = self._find_first_passage(planner_state, path) if np.isfinite(direct_s) else None
        if passage is None:
            return None
        entry_node = roadmap.get_node(find_nearest_passable(roadmap.costmap, np.array(passage.proposition.points[0])))
        avoidance_costs = self.get_costs(roadmap, extra_passage=passage)
        detour, detour_s = find_path(roadmap, start, destination, avoidance_costs)
        # Until the answer arrives, the direct path is valid only up to the passage's entry.
        entry_path, _ = find_path(roadmap, start, entry_node)
        self.paths[passage.proposition.key] = roadmap.positions[entry_path], roadmap.positions[detour]
        answer = next((get_boolean_answer(q) for q in queries if q.proposition.key == passage.proposition.key), None)
        # The detour is planned as if unmapped space were open, but the next opening may be anywhere along a wall.
        unmapped_m = float(np.diff(compute_arc_lengths(roadmap.positions[detour])) @ ~roadmap.is_mapped[detour[1:]])
        unmapped_penalty_s = min(1.0, unmapped_m / LENGTH_M) * min(self._size[:2]) * MIN_COST
        detour_s += unmapped_penalty_s
        segments = ((start, entry_node), (entry_node, destination))
        failed_attempt_s = (
            PROBE_S + unmapped_penalty_s + sum(find_path(roadmap, *segment, avoidance_costs)[1] for segment in segments)
        )
        # Rows: open, blocked. Columns: direct, detour. The delay applies to every missing person.
        values = -expected_person_count * np.array(
            [[direct_s, detour_s], [max(detour_s, min(failed_attempt_s, 3 * detour_s)), detour_s]]
        )
        blocked_probability = self._accuracy_model.compute_fact_posterior(PRIOR_BLOCKED, answer)
        weights = np.array([1 - blocked_probability, blocked_probability], np.float32)
        passage.set_avoided(bool(answer) or bool((weights @ values).argmax() == 1))
        options = (f"fly {passage.description}", "look for another way round")
        return Decision(values.astype(np.float32), weights, np.array([[False, True]]), (passage.proposition,), options)

    def _find_first_passage(self, planner_state: PlannerState, path: Array) -> UncertainPassage | None:
        roadmap, fires = planner_state.roadmap, planner_state.fires
        points, is_smoky = roadmap.positions[path].astype(float), _find_smoky_nodes(roadmap, path)
        gaps = np.linalg.norm(points[:, None] - fires[:, :3], axis=2) - fires[:, 3]
        uncertain_indices = np.flatnonzero(
            (is_smoky | (gaps < FIRE_DEBRIS_RANGE_M).any(axis=1)) & ~roadmap.is_mapped[path]
        )
        if not len(uncertain_indices):
            return None
        first_index = int(uncertain_indices[0])
        for passage in self._passages:
            if is_inside_boxes(passage.boxes, points[first_index]):
                return passage
        description = "through the smoke" if is_smoky[first_index] else "past the fire"
        while first_index and is_smoky[first_index - 1]:
            first_index -= 1
        arc_lengths = compute_arc_lengths(points)
        segment_points = points[
            (arc_lengths > arc_lengths[first_index] - APPROACH_M - 0.4)
            & (arc_lengths < arc_lengths[first_index] + LENGTH_M)
        ]
        low = np.maximum(segment_points[:, :2].min(axis=0) - LATERAL_MARGIN_M, 0).round(1).tolist()
        high = np.minimum(segment_points[:, :2].max(axis=0) + LATERAL_MARGIN_M, self._size[:2]).round(1).tolist()
        span = Box((0.0, 0.0, segment_points[:, 2].min()), (0.0, 0.0, segment_points[:, 2].max() + 1e-3))
        span = expand_to_storeys(span, roadmap.grid.storey_heights)
        bottom, top = round(max(span.min[2], 0.0), 1), round(min(span.max[2], self._size[2]), 1)
        start, end = ((round(x, 1), round(y, 1), round(z, 1)) for x, y, z in segment_points[[0, -1]].tolist())
        text = (
            f"Is the way {_get_compass_direction(segment_points[-1] - segment_points[0])} {description} "
            f"in {self._region_namer.get_name(points[first_index])} blocked?"
        )
        proposition = Proposition(
            key=f"passage from {start} to {end}",
            kind=BLOCKED,
            text=text,
            gap=f"the way {description}",
            regions=(Box((low[0], low[1], bottom), (high[0], high[1], top)),),
            points=(start, end),
        )
        # The operator cannot distinguish two questions with the same text, so one answer applies to both.
        for passage in self._passages:
            if passage.proposition.text == text:
                passage.add_boxes(proposition.regions)
                return passage
        self._passages.append(UncertainPassage(proposition, description, proposition.regions))
        return self._passages[-1]


def _find_smoky_nodes(roadmap: Roadmap, path: Array) -> Array:
    """Return which nodes of the (n,) `path` are in smoke or directly after it, where depth cannot
    confirm free space.
    """
    is_smoky = roadmap.flags[path] & SMOKE > 0
    return is_smoky | np.append(False, is_smoky[:-1])


def _get_compass_direction(offset: Array) -> str:
    return ("east", "north", "west", "south")[round(float(np.arctan2(offset[1], offset[0])) / (np.pi / 2)) % 4]


def enters_unasked_smoke(roadmap: Roadmap, path: Array, queries: Sequence[Query]) -> bool:
    """Return whether a path of nodes enters unmapped smoke that the operator has not been asked about."""
    points = roadmap.positions[path[_find_smoky_nodes(roadmap, path) & ~roadmap.is_mapped[path]]]
    queried_regions = (query.proposition.regions for query in queries if query.proposition.kind == BLOCKED)
    return len(points) > 0 and not any(is_inside_boxes(regions, points[0]) for regions in queried_regions)
