"""The search problem: the visit order of the sites, and each order's value in each belief sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, Box
from mint_ros.core.question_kinds import IN_USE, PERSON_IN
from mint_ros.elicit.messages import Decision, Proposition
from mint_ros.elicit.operator_model import OperatorAccuracyModel
from mint_ros.elicit.value import chance_of_yes
from mint_ros.planning import question_areas, visit_order
from mint_ros.planning.belief import BeliefSamples
from mint_ros.planning.region_names import Area, RegionNamer
from mint_ros.planning.sites import SearchSites

UNREACHED_PENALTY_S = 100.0  # added to the latency of a person who is beyond the battery budget
SWITCH_HYSTERESIS = 0.04  # a new order must cost less than the current order by this fraction
QUESTIONS_PER_KIND = 14
SITE_OVERHEAD_M2 = 5.0


@dataclass(frozen=True)
class SearchProblem:
    """One instance of the search problem: n sites, their travel times, and samples of the people in them."""

    brief: Brief
    region_namer: RegionNamer
    sites: SearchSites
    samples: BeliefSamples
    start_times: Array  # (n,) s
    pair_times: Array  # (n, n) s
    deadlines: Array  # (n,) s from now, after which a visit would leave insufficient flight time to return
    priority: Array | float = 1.0  # (n,) a factor on each weight

    def compute_weights(self, likelihood: Array | None = None) -> Array:
        """Return the (n,) weight of each site, given evidence with the (samples,) `likelihood`.

        It is the expected number of people there, increased for small sites, since skipping one costs a second visit.
        """
        sample_count, person_count = self.samples.site_indices.shape
        sample_weights = (
            np.full(sample_count, 1 / sample_count) if likelihood is None else likelihood / likelihood.sum()
        )
        expected_counts = np.bincount(
            self.samples.site_indices.ravel(), sample_weights.repeat(person_count), len(self.sites)
        )
        # Smoothing, so that a site that no sample uses has a nonzero weight.
        expected_counts += 0.01 * self.sites.areas / self.sites.areas.sum()
        return expected_counts * self.priority * (1 + SITE_OVERHEAD_M2 / self.sites.areas)

    def optimize_order(self, weights: Array, current_order: Array | None = None) -> Array:
        """Return a locally optimal (n,) visit order.

        `current_order` is only refined, unless another is clearly better.
        """
        times = (self.start_times, self.pair_times)
        greedy_order = visit_order.refine_order(visit_order.build_greedy_order(weights, *times), weights, *times)
        if current_order is None:
            return greedy_order
        refined_order = visit_order.refine_order(current_order, weights, *times)
        same_start_order = np.concatenate(
            [
                current_order[:1],
                visit_order.refine_order(
                    refined_order[refined_order != current_order[0]],
                    weights,
                    self.pair_times[current_order[0]],
                    self.pair_times,
                ),
            ]
        )
        costs = [
            weights @ visit_order.compute_arrival_times(order, *times)
            for order in (same_start_order, refined_order, greedy_order)
        ]
        return (same_start_order, refined_order, greedy_order)[
            int(np.argmin(np.multiply(costs, (1 - SWITCH_HYSTERESIS / 2, 1, 1 + SWITCH_HYSTERESIS))))
        ]

    def compute_values(self, orders: Sequence[Array]) -> Array:
        """Return the (samples, orders) value of each order: minus the total time (s) until the missing people are
        found.
        """
        arrival_times = np.stack(
            [visit_order.compute_arrival_times(order, self.start_times, self.pair_times) for order in orders], axis=1
        )
        latencies = np.where(
            arrival_times <= self.deadlines[:, None], arrival_times, self.deadlines.max() + UNREACHED_PENALTY_S
        )
        return (-self.samples.probability * latencies).astype(np.float32)[self.samples.site_indices].sum(axis=1)

    def select_destination(self, order: Array, weights: Array) -> int:
        """Return the effective destination of the (n,) `order`: the site with the highest weight among
        its first ones.
        """
        prefix = order[: np.searchsorted(weights[order].cumsum(), 0.3 * min(weights.sum(), 1.0)) + 1]
        return int(prefix[weights[prefix].argmax()])

    def describe_order(self, order: Array, weights: Array) -> str:
        """Return a description such as "search the north-west corner, then the middle of the south side"."""
        zones, ordered_weights = self._zone_indices[order], weights[order]
        zone_weights = np.bincount(zones, ordered_weights)
        mean_ranks = np.bincount(zones, ordered_weights * np.arange(len(order))) / np.maximum(zone_weights, 1e-12)
        main_zones = [zone for zone in mean_ranks.argsort() if zone_weights[zone] >= 0.2 * zone_weights.max()]
        return "search " + ", then ".join(self.region_namer.names[zone] for zone in main_zones[:3])

    @cached_property
    def _zone_indices(self) -> Array:
        return self.region_namer.get_zone_indices(self.sites.centres)

    def build_decision(
        self, order: Array, rooms: Sequence[Area], accuracy_model: OperatorAccuracyModel
    ) -> tuple[Decision, Array]:
        """Return the decision between `order` and the best order after each answer to each candidate question.

        The second result is the (propositions, 2) destination sites after a yes and after a no.
        """
        propositions, masks = self._select_propositions(rooms)
        yes_likelihoods = chance_of_yes(masks, accuracy_model.error_rate)
        weights = [
            self.compute_weights(),
            *(self.compute_weights(likelihood) for row in yes_likelihoods for likelihood in (row, 1 - row)),
        ]
        orders = [order, *(self.optimize_order(site_weights) for site_weights in weights[1:])]
        sample_count = len(self.samples.site_indices)
        decision = Decision(
            values=self.compute_values(orders),
            weights=np.full(sample_count, 1 / sample_count, np.float32),
            masks=masks,
            propositions=propositions,
            options=tuple(self.describe_order(*pair) for pair in zip(orders, weights, strict=True)),
        )
        destinations = [self.select_destination(*pair) for pair in zip(orders[1:], weights[1:], strict=True)]
        return decision, np.array(destinations, int).reshape(-1, 2)

    def _select_propositions(self, rooms: Sequence[Area]) -> tuple[tuple[Proposition, ...], Array]:
        """Return the propositions of each kind that split the samples most evenly, and their (propositions, samples)
        masks.
        """
        selected: list[tuple[Proposition, Array]] = []
        for kind in (PERSON_IN, IN_USE):
            candidates = [
                (proposition, self.samples.evaluate_proposition(kind, proposition.regions))
                for proposition in self._generate_propositions(kind, rooms)
            ]
            distinct = {
                mask.tobytes(): (proposition, mask)
                for proposition, mask in reversed(candidates)
                if 0.05 < mask.mean() < 0.95
            }
            selected += sorted(distinct.values(), key=lambda pair: abs(pair[1].mean() - 0.45))[:QUESTIONS_PER_KIND]
        masks = np.array([mask for _, mask in selected], bool).reshape(len(selected), len(self.samples.site_indices))
        return tuple(proposition for proposition, _ in selected), masks

    def _generate_propositions(self, kind: str, rooms: Sequence[Area]) -> Iterator[Proposition]:
        size = self.brief.size
        # Exclude last-seen areas that probably contain a person: there the answer would be yes regardless of the rest.
        hint_boxes = [
            Box((x - hint.radius, y - hint.radius, 0.0), (x + hint.radius, y + hint.radius, size[2]))
            for hint in self.brief.briefing.last_seen
            for x, y in [hint.at]
        ]
        excluded_boxes = [
            excluded_box
            for excluded_box in hint_boxes
            if self.samples.evaluate_proposition(kind, (excluded_box,)).mean() > 0.5
        ]
        subdivided_areas = question_areas.bisect_bounding_box(
            self.samples.person_positions.reshape(-1, 3)[:, :2], self.region_namer
        )
        for original_area in (
            *self.region_namer.named_areas,
            *rooms,
            *question_areas.get_standard_areas(self.region_namer),
            *subdivided_areas,
        ):
            area = original_area
            for excluded_box in excluded_boxes:
                area = Area(area.description, question_areas.subtract_box(area, excluded_box))
            qualifier = "" if area.boxes == original_area.boxes else ", away from the last-seen point"
            question_prefix = "Is anyone" if kind == PERSON_IN else "Do people normally work"
            text = f"{question_prefix} {area.description}{qualifier}?"
            yield Proposition(key=text, kind=kind, text=text, gap="where the missing people are", regions=area.boxes)
