"""Baseline strategies for comparison with `mint` and `paper`."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from mint_ros.core.geometry import Array
from mint_ros.elicit.choice import ASK_EXPERT, Choice, Context
from mint_ros.elicit.game_decision import GameDecision
from mint_ros.elicit.messages import Decision
from mint_ros.elicit.tree import summarise_hypotheses
from mint_ros.elicit.value import compute_information_gains, deduplicate_options, regrets


@dataclass
class Never:
    """Never ask; act on the prior and on observations only."""

    repeatable = True

    def choose(self, decision: Decision, context: Context) -> Choice | None:
        """Return None, so that no question is asked."""
        return None


@dataclass
class AskAll:
    """Ask about every uncertain proposition, whether or not the answer can change the plan."""

    # A proposition whose probability is within this of 0 or 1 is not asked
    settled: Annotated[float, Field(ge=0, le=0.5)] = 0.1

    repeatable = True

    def choose(self, decision: Decision, context: Context) -> Choice | None:
        """Select the proposition with the highest product of uncertainty and reply probability."""
        true_probability = decision.masks @ decision.weights
        uncertainty = np.minimum(true_probability, 1 - true_probability)
        priority = np.where(uncertainty > self.settled, uncertainty * context.reply_chance, 0.0)
        return Choice(int(priority.argmax()), float(priority.max())) if priority.max() > 0 else None


def compute_conformal_threshold(scores: Array, weights: Array, miscoverage: float) -> float:
    """Return the weighted `miscoverage` quantile of the (n,) calibration `scores` of the correct options."""
    order = np.argsort(scores)
    return float(scores[order][np.searchsorted(weights[order].cumsum() / weights.sum(), miscoverage, side="right")])


@dataclass
class Confidence:
    """KnowNo's rule: ask whenever more than one option passes a conformally calibrated threshold.

    An option's score is its probability of being correct, that is, within one question's cost of the best value. The
    calibration sample is the decision's hypotheses, which are exchangeable with the ground truth if the belief is
    calibrated.
    """

    miss: Annotated[float, Field(gt=0, lt=0.999)] = 0.1  # miscoverage rate of the prediction set

    repeatable = True

    def choose(self, decision: Decision, context: Context) -> Choice | None:
        """Select the proposition with the highest information gain about the correct option."""
        is_acceptable = regrets(_compute_action_values(decision)) >= -context.cost
        # As in KnowNo, if several options are correct, the label is the one with the highest confidence.
        labels = np.where(is_acceptable, decision.weights @ is_acceptable, -1.0).argmax(axis=1)
        scores = np.bincount(labels, decision.weights)
        is_in_prediction_set = scores >= compute_conformal_threshold(scores[labels], decision.weights, self.miss)
        if is_in_prediction_set.sum() < 2:
            return None
        information_bits = (
            compute_information_gains(labels, decision.weights, decision.masks, context.error_rate)
            * context.reply_chance
        )
        return (
            Choice(int(information_bits.argmax()), float(information_bits.max()))
            if information_bits.max() > 1e-3
            else None
        )


def _compute_action_values(decision: Decision) -> Array:
    """Return the (hypotheses, actions) values of the next actions. Routes with the same first move are one action."""
    if not isinstance(decision, GameDecision):
        return deduplicate_options(decision.values, decision.weights, decision.options)
    return np.stack([decision.values[:, decision.moves == move].max(axis=1) for move in np.unique(decision.moves)], 1)


@dataclass
class QueryA:
    """Games only: ask an expert for the next move when the variance of the best move's value exceeds `variance`."""

    variance: Annotated[float, Field(ge=0)] = 0.05  # of Q* over the hypotheses

    repeatable = True
    next_move_only = True

    def choose(self, decision: Decision, context: Context) -> Choice | None:
        """Request the expert's move, at most once per step."""
        if context.asked_now or len(decision.options) < 2:
            return None
        return (
            ASK_EXPERT if summarise_hypotheses(decision.values, decision.weights).std_dev ** 2 > self.variance else None
        )
