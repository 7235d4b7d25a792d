"""The belief over the missing people's positions, given the briefing, the searched floor and the operator's answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, Box, is_inside_boxes
from mint_ros.core.jit import njit
from mint_ros.core.question_kinds import IN_USE, PERSON_IN
from mint_ros.elicit.dialogue import get_boolean_answer
from mint_ros.elicit.messages import Query
from mint_ros.elicit.operator_model import OperatorAccuracyModel
from mint_ros.messages import Finding
from mint_ros.planning.sites import SearchSites

PRIOR_SAMPLE_COUNT = 6000
POSTERIOR_SAMPLE_COUNT = 1500
MIN_EFFECTIVE_SAMPLE_SIZE = 750  # below this effective sample size, the samples are diversified by Metropolis steps
METROPOLIS_STEP_COUNT = 12  # per entity (person or work area) of a sample
MAX_MODELLED_PEOPLE = 6  # more missing people than this would not change the search order
HINT_RELIABILITY = 0.9  # the probability that a person last seen in a circle is still in or just outside it
HINT_HEIGHT_M = 1.2  # a hint covers from 0.5 times this below its `base_z` to 1.5 times this above it
AT_WORK_PROBABILITY = 0.8  # the probability that a person is at one of the site's work areas
MAX_OTHER_WORK_AREAS = 5  # each exists with probability 0.5
ODDS_OF_COUNTED = 200.0  # that a person included in the briefing's count is present
ODDS_OF_UNCOUNTED = 0.15  # that the briefing's count is too low
ODDS_OF_ANOTHER = 2.0  # with no count, that an undetected person remains; higher while a hint is unexplained
SEARCH_HERE_WEIGHT = 10.0  # the prior mass added to the "search here" areas, as a multiple of the total prior mass
ABSENT_COORDINATE = -1e6


@dataclass(frozen=True)
class Evidence:
    """The evidence gathered in flight, other than the map."""

    findings: Sequence[Finding] = ()
    queries: Sequence[Query] = ()
    search_here: tuple[Box, ...] = ()


@dataclass(frozen=True)
class BeliefSamples:
    """Equally weighted samples of the belief, each with at least one undetected person."""

    site_indices: Array  # (samples, people) the site of each undetected person
    person_positions: Array  # (samples, people, 3) m
    work_areas: Array  # (samples, areas, 3) m, their centres; ABSENT_COORDINATE for one that a sample lacks
    probability: float = 1.0  # that at least one undetected person remains

    def evaluate_proposition(self, kind: str, regions: tuple[Box, ...]) -> Array:
        """Return the (samples,) bool truth value of a `person_in` or `in_use` proposition about `regions`."""
        corners = np.array([(*box.min, *box.max) for box in regions], float).reshape(-1, 6)
        return _is_any_inside(corners, self.person_positions if kind == PERSON_IN else self.work_areas)


class TargetBelief:
    """Samples people's positions by importance sampling, so that each type of evidence is one more weight factor."""

    def __init__(self, brief: Brief, seed: int, accuracy_model: OperatorAccuracyModel | None = None) -> None:
        self._brief = brief
        self._accuracy_model = accuracy_model or OperatorAccuracyModel()
        self._rng = np.random.default_rng(seed)

    def draw_samples(self, sites: SearchSites, evidence: Evidence) -> BeliefSamples:
        """Draw samples conditioned on at least one person being on the unsearched floor of `sites`."""
        rng, briefing, findings = self._rng, self._brief.briefing, evidence.findings
        hint_count = len(briefing.last_seen)
        person_count = max(briefing.missing or hint_count + 1, len(findings) + 1)
        missing_count = min(person_count - len(findings), MAX_MODELLED_PEOPLE)
        finding_positions = np.array([finding.position for finding in findings]).reshape(-1, 3)
        # Each person is assigned one hint, or none (the last row). The hints of the detected people are unknown.
        hint_indices = np.minimum(np.arange(max(person_count, hint_count)), hint_count)
        hint_assignments = hint_indices[
            rng.random((PRIOR_SAMPLE_COUNT // 10, len(hint_indices))).argsort(axis=1)[
                :, : len(findings) + missing_count
            ]
        ]
        prior_mass = self._compute_prior_densities(sites.patches.points) * sites.patches.areas
        unsearched_mass = prior_mass[-1].sum()
        is_requested = is_inside_boxes(evidence.search_here, sites.patches.points)
        if is_requested.any():
            requested_m2 = is_requested * sites.patches.areas
            prior_mass += SEARCH_HERE_WEIGHT * prior_mass.sum(axis=1, keepdims=True) * requested_m2 / requested_m2.sum()
        finding_densities = self._compute_prior_densities(finding_positions)[
            hint_assignments[:, : len(findings)], np.arange(len(findings))
        ]
        log_odds = np.log(finding_densities).sum(axis=1) + np.log(prior_mass.sum(axis=1))[
            hint_assignments[:, len(findings) :]
        ].sum(axis=1)
        hint_assignments = hint_assignments[
            self._resample_indices(np.exp(log_odds - log_odds.max()), PRIOR_SAMPLE_COUNT), len(findings) :
        ]
        patch_indices = np.empty(hint_assignments.shape, int)
        for hint_index in np.unique(hint_assignments):
            patch_indices[hint_assignments == hint_index] = rng.permutation(
                self._resample_indices(prior_mass[hint_index], int((hint_assignments == hint_index).sum()))
            )
        person_positions = sites.patches.points[patch_indices]

        all_positions = np.concatenate(
            [person_positions, np.broadcast_to(finding_positions, (PRIOR_SAMPLE_COUNT, *finding_positions.shape))],
            axis=1,
        )
        occupied_work_areas = np.where(
            rng.random((*all_positions.shape[:2], 1)) < AT_WORK_PROBABILITY, all_positions, ABSENT_COORDINATE
        )
        other_work_areas = rng.random((PRIOR_SAMPLE_COUNT, MAX_OTHER_WORK_AREAS, 3)) * self._brief.size
        other_work_areas[rng.random(other_work_areas.shape[:2]) < 0.5] = ABSENT_COORDINATE
        work_areas = np.concatenate([occupied_work_areas, other_work_areas], axis=1)

        # Each entity (a person or another work area) makes some of the propositions true.
        answered_queries = [
            q
            for q in evidence.queries
            if get_boolean_answer(q) is not None and q.proposition.kind in (PERSON_IN, IN_USE)
        ]
        entity_truth = np.zeros((*work_areas.shape[:2], len(answered_queries)), bool)
        for index, query in enumerate(answered_queries):
            points = person_positions if query.proposition.kind == PERSON_IN else work_areas
            entity_truth[:, : points.shape[1], index] = is_inside_boxes(query.proposition.regions, points)
            entity_truth[:, -1, index] |= _is_explained_by_finding(query, findings, finding_positions)
        answers = np.array([get_boolean_answer(query) for query in answered_queries], bool)
        likelihood_by_match_count = self._accuracy_model.compute_reply_likelihood(
            np.arange(len(answers) + 1), len(answers)
        )
        likelihood = likelihood_by_match_count[_count_consistent_answers(entity_truth, 0, answers)]
        # Answers that exclude every area imply that no person remains, regardless of the briefing.
        remaining_weight = (
            self._compute_remaining_odds(len(findings), bool(is_requested.any())) * unsearched_mass * likelihood.mean()
        )
        probability = float(
            remaining_weight
            / (
                remaining_weight
                + likelihood_by_match_count[_count_consistent_answers(entity_truth, missing_count, answers)].mean()
            )
        )

        sample_indices = self._resample_indices(likelihood, POSTERIOR_SAMPLE_COUNT)[:, None].repeat(
            entity_truth.shape[1], axis=1
        )
        if likelihood.sum() ** 2 < MIN_EFFECTIVE_SAMPLE_SIZE * (likelihood @ likelihood):
            _run_metropolis_steps(
                sample_indices, entity_truth, hint_assignments, answers, likelihood_by_match_count, rng
            )
        entity_indices = np.arange(entity_truth.shape[1])
        patch_indices = patch_indices[sample_indices[:, :missing_count], entity_indices[:missing_count]]
        return BeliefSamples(
            sites.site_indices[patch_indices],
            sites.patches.points[patch_indices],
            work_areas[sample_indices, entity_indices],
            probability,
        )

    def _compute_remaining_odds(self, finding_count: int, has_requested_area: bool) -> float:
        """Return the prior odds, before any search or answers, that a person remains after `finding_count` findings."""
        briefing = self._brief.briefing
        if has_requested_area or finding_count < (briefing.missing or 0):
            return ODDS_OF_COUNTED
        if briefing.missing is None:
            return ODDS_OF_ANOTHER * (1 + 2 * (finding_count < max(1, len(briefing.last_seen))))
        return ODDS_OF_UNCOUNTED

    def _compute_prior_densities(self, points: Array) -> Array:
        """Return the (hints + 1, n) prior density (1/m²) at (n, 3) points (m): a row per hint, then one for no hint."""
        uniform_density = 1 / (self._brief.size[0] * self._brief.size[1])
        rows = []
        for hint in self._brief.briefing.last_seen:
            distance = np.hypot(points[:, 0] - hint.at[0], points[:, 1] - hint.at[1])
            hint_density = np.clip((hint.radius + 1.0 - distance) / 1.0, 0, 1) / (np.pi * (hint.radius + 0.5) ** 2)
            hint_density *= abs(points[:, 2] - hint.base_z - HINT_HEIGHT_M / 2) < HINT_HEIGHT_M
            rows.append(HINT_RELIABILITY * hint_density + (1 - HINT_RELIABILITY) * uniform_density)
        return np.array([*rows, np.full(len(points), uniform_density)])

    def _resample_indices(self, weights: Array, sample_count: int) -> Array:
        """Return `sample_count` indices in proportion to the (n,) `weights`, by low-variance systematic resampling."""
        cumulative_weights = weights.cumsum()
        return np.searchsorted(
            cumulative_weights, (np.arange(sample_count) + self._rng.random()) / sample_count * cumulative_weights[-1]
        )


def load_kernels() -> None:
    """Compile the Metropolis kernel, which a mission otherwise first calls after many answers."""
    indices = np.zeros((1, 1), np.int64)
    _run_metropolis_steps(
        indices, np.zeros((1, 1, 1), bool), indices, np.zeros(1, bool), np.ones(2), np.random.default_rng(0)
    )


def _is_explained_by_finding(query: Query, findings: Sequence[Finding], finding_positions: Array) -> bool:
    """Return whether a person detected after `query` closed is in its regions, and so may account for a yes."""
    later_positions = finding_positions[[finding.time_s > query.closed_s for finding in findings]]
    return query.proposition.kind == PERSON_IN and bool(
        is_inside_boxes(query.proposition.regions, later_positions).any()
    )


@njit(cache=True)
def _is_any_inside(corners: Array, points: Array) -> Array:
    """Return, for (samples, n, 3) points (m), whether any of each sample's n is in one of the (boxes, 6) `corners`."""
    is_inside = np.zeros(len(points), np.bool_)
    for box in range(len(corners)):
        x0, y0, z0, x1, y1, z1 = corners[box]
        for entity in range(points.shape[1]):
            for sample in range(len(points)):
                x, y, z = points[sample, entity, 0], points[sample, entity, 1], points[sample, entity, 2]
                is_inside[sample] |= (x0 <= x) & (x <= x1) & (y0 <= y) & (y <= y1) & (z0 <= z) & (z <= z1)
    return is_inside


@njit(cache=True)
def _count_consistent_answers(entity_truth: Array, first_entity: int, answers: Array) -> Array:
    """Return the (samples,) count of `answers` that each sample matches, using its entities from `first_entity` on.

    `entity_truth` is (samples, entities, answers) bool, and `answers` is (answers,) bool.
    """
    counts = np.zeros(len(entity_truth), np.int64)
    for sample in range(len(entity_truth)):
        for answer in range(len(answers)):
            is_true = False
            for entity in range(first_entity, entity_truth.shape[1]):
                is_true |= entity_truth[sample, entity, answer]
            counts[sample] += is_true == answers[answer]
    return counts


@njit(cache=True)
def _run_metropolis_steps(
    sample_indices: Array,
    entity_truth: Array,
    hint_assignments: Array,
    answers: Array,
    likelihood_by_match_count: Array,
    rng: np.random.Generator,
) -> None:
    """Update the (samples, entities) `sample_indices` in place. Each step proposes one entity from another sample.

    After many answers few samples are consistent with all of them, so resampling alone would give a degenerate belief.
    """
    is_true_by_others = np.empty(len(answers), np.bool_)
    for sample in sample_indices:
        for entity in range(len(sample)):
            for answer in range(len(answers)):
                is_true_by_others[answer] = False
                for other_entity in range(len(sample)):
                    is_true_by_others[answer] |= (
                        other_entity != entity and entity_truth[sample[other_entity], other_entity, answer]
                    )
            current_likelihood = 0.0
            for step in range(METROPOLIS_STEP_COUNT + 1):
                proposal = int(rng.random() * len(entity_truth)) if step else sample[entity]
                if (
                    entity < hint_assignments.shape[1]
                    and hint_assignments[proposal, entity] != hint_assignments[sample[entity], entity]
                ):
                    continue
                match_count = 0
                for answer in range(len(answers)):
                    match_count += (is_true_by_others[answer] | entity_truth[proposal, entity, answer]) == answers[
                        answer
                    ]
                if likelihood_by_match_count[match_count] >= current_likelihood * rng.random():
                    sample[entity], current_likelihood = proposal, likelihood_by_match_count[match_count]
