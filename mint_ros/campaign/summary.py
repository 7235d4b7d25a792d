"""The statistics of a campaign, with 95% confidence intervals.

Missions of one scenario with different seeds are correlated, so the scenario is the sampling unit.
If there is only one scenario, its seeds are the sampling units.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from mint_ros.campaign.result import Result
from mint_ros.core.geometry import Array
from mint_ros.core.statistics import CONFIDENCE_LEVEL, compute_t_half_width

RatioTerm = Callable[[Result], tuple[float, float]]  # a mission's contribution to a ratio: (numerator, denominator)


@dataclass(frozen=True)
class Estimate:
    """A point estimate and its confidence interval. Either is None if there are too few missions."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    def format_interval(self, format_spec: str) -> str:
        if self.value is None:
            return "-"
        return f"{self.value:{format_spec}}" + (
            "" if self.low is None else f" ({self.low:{format_spec}} to {self.high:{format_spec}})"
        )


@dataclass(frozen=True)
class SummaryRow:
    """Statistics of missions that differ only in scenario and seed. An error counts as a failure with nobody found."""

    group: str
    settings: dict[str, object]
    missions: int
    errors: int
    falsely_cleared: int  # people, over all missions
    success_rate: Estimate
    safety_fault_rate: Estimate
    mean_questions: Estimate
    mean_last_person_s: Estimate
    flown_s_per_cpu_s: Estimate

    def format_cells(self) -> dict[str, str]:
        """Return the display text of each cell, keyed by column heading."""
        return {
            "Strategy, operator": self.group,
            "Missions": f"{self.missions}" + (f" ({self.errors} with errors)" if self.errors else ""),
            "Success": self.success_rate.format_interval(".1%"),
            "Safety faults": self.safety_fault_rate.format_interval(".1%"),
            "Falsely cleared": f"{self.falsely_cleared}",
            "Questions": self.mean_questions.format_interval(".2f"),
            "Last person, s": self.mean_last_person_s.format_interval(".0f"),
            "Flown s per CPU s": self.flown_s_per_cpu_s.format_interval(".1f"),
        }


def group_results(results: Sequence[Result], field_name: str) -> dict[str, list[Result]]:
    """Group `results` by the value of `field_name`, preserving their order."""
    groups = defaultdict(list)
    for result in results:
        groups[getattr(result, field_name)].append(result)
    return groups


def summarise_results(results: Sequence[Result]) -> list[SummaryRow]:
    """Return a row for each group."""
    return [_summarise_group(group, members) for group, members in group_results(results, "group").items()]


def _summarise_group(group: str, results: list[Result]) -> SummaryRow:
    scenarios = list(group_results(results, "scenario").values())
    sampling_units = scenarios if len(scenarios) > 1 else [[result] for result in results]

    def sum_terms(term: RatioTerm) -> Array:
        totals = np.array(
            [np.sum([term(result) for result in sampling_unit], axis=0) for sampling_unit in sampling_units], float
        )
        return totals[totals[:, 1] > 0]

    return SummaryRow(
        group=group,
        settings={name: value for name, value in results[0].settings.items() if name != "seed"},
        missions=len(results),
        errors=sum(result.score is None for result in results),
        falsely_cleared=sum(len(result.score.falsely_cleared or ()) for result in results if result.score),
        success_rate=_estimate_proportion(sum_terms(lambda run: (not run.failures, 1))),
        safety_fault_rate=_estimate_proportion(
            sum_terms(lambda run: (bool(run.score.faults), 1) if run.score else (0, 0))
        ),
        mean_questions=_estimate_ratio(sum_terms(lambda run: (run.score.questions, 1) if run.score else (0, 0))),
        mean_last_person_s=_estimate_ratio(sum_terms(lambda run: (run.last_person_s or 0, run.people > 0))),
        flown_s_per_cpu_s=_estimate_ratio(
            sum_terms(lambda run: (run.score.flight_s, run.cpu_s) if run.score else (0, 0))
        ),
    )


def _estimate_proportion(sums: Array) -> Estimate:
    """Return a proportion with Wilson's interval, which has a nonzero width at 0% and 100%.

    `scipy.stats.binomtest` cannot compute it: with several seeds per scenario, the success count is fractional.

    Args:
        sums: (sampling units, 2) counts of successes and of trials.
    """
    if not len(sums):
        return Estimate()
    proportion = float(sums[:, 0].sum() / sums[:, 1].sum())
    weight = float(scipy.stats.norm.interval(CONFIDENCE_LEVEL)[1]) ** 2 / len(sums)
    centre, half_width = proportion + weight / 2, math.sqrt(weight * proportion * (1 - proportion) + weight**2 / 4)
    return _round_estimate(proportion, (centre - half_width) / (1 + weight), (centre + half_width) / (1 + weight))


def _estimate_ratio(sums: Array) -> Estimate:
    """Return a ratio of totals with Student's interval, by the delta method. For a mean it is the usual t interval.

    Args:
        sums: (sampling units, 2) numerators and denominators.
    """
    if not len(sums):
        return Estimate()
    numerators, denominators = sums.T
    ratio = numerators.sum() / denominators.sum()
    if len(sums) == 1:
        return _round_estimate(ratio)
    half_width = compute_t_half_width((numerators - ratio * denominators) / denominators.mean())
    return _round_estimate(ratio, ratio - half_width, ratio + half_width)


def _round_estimate(*values: float) -> Estimate:
    return Estimate(*(round(max(0.0, float(value)), 6) for value in values))
