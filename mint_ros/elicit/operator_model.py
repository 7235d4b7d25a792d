"""Bayesian models of an operator's accuracy, and of the reply rate for each kind of question."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from mint_ros.core.geometry import Array


@dataclass(frozen=True)
class OperatorAccuracyModel:
    """A mixture prior over the operator's accuracy, so that one detected error lowers the weight of all
    other answers.
    """

    accuracies: tuple[float, ...] = (0.99, 0.9, 0.5, 0.1)
    mixture_weights: tuple[float, ...] = (0.6, 0.35, 0.04, 0.01)

    @property
    def error_rate(self) -> float:
        """The prior probability that an answer is wrong."""
        return 1.0 - float(np.dot(self.accuracies, self.mixture_weights))

    @property
    def modal_error_rate(self) -> float:
        """The error rate of the most probable mixture component."""
        return 1.0 - self.accuracies[int(np.argmax(self.mixture_weights))]

    def update_from_agreement(self, agreement: Array) -> "OperatorAccuracyModel":
        """Return the posterior model; `agreement[n]` is the probability, from other evidence, that n answers were
        correct.
        """
        correct_counts = np.arange(len(agreement))[:, None]
        accuracy = np.array(self.accuracies)
        weights = self.mixture_weights * (
            agreement @ (accuracy**correct_counts * (1 - accuracy) ** correct_counts[::-1])
        )
        # Keep every weight positive, because accuracy can change with fatigue or a new operator.
        return replace(self, mixture_weights=tuple(np.maximum(weights / weights.sum(), 1e-6).tolist()))

    def compute_reply_likelihood(self, agreement_counts: Array, answer_count: int) -> Array:
        """Compute the (hypotheses,) likelihood of `answer_count` replies, of which `agreement_counts` match each
        hypothesis.
        """
        correct_counts = np.arange(answer_count + 1)[:, None]
        accuracy = np.array(self.accuracies)
        likelihood_by_count = (accuracy**correct_counts * (1 - accuracy) ** (answer_count - correct_counts)) @ np.array(
            self.mixture_weights
        )
        return likelihood_by_count[agreement_counts]

    def compute_fact_posterior(self, prior: float, answer: bool | None) -> float:
        """Compute the probability that a fact is true after `answer`; return `prior` if `answer` is None."""
        if answer is None:
            return prior
        if_false, if_true = self.compute_reply_likelihood(np.array([not answer, answer], dtype=int), 1)
        return float(prior * if_true / (prior * if_true + (1 - prior) * if_false))


@dataclass
class ResponseRateModel:
    """Estimates, for each kind of question, whether the operator is able to answer it."""

    PRIOR_ABLE = 0.85
    REPLY_RATE_IF_ABLE = 0.9
    REPLY_RATE_IF_UNABLE = 0.01

    answered: Counter[str] = field(default_factory=Counter)
    unanswered: Counter[str] = field(default_factory=Counter)

    def record_question(self, kind: str, *, has_replied: bool) -> None:
        """Count a question of `kind`. `has_replied` is whether it got a yes or a no."""
        (self.answered if has_replied else self.unanswered)[kind] += 1

    def estimate_reply_probability(self, kind: str) -> float:
        """Estimate the probability that the next question of `kind` gets a yes or a no."""
        rates = np.array([self.REPLY_RATE_IF_ABLE, self.REPLY_RATE_IF_UNABLE])
        log_odds = (
            np.log([self.PRIOR_ABLE, 1 - self.PRIOR_ABLE])
            + self.answered[kind] * np.log(rates)
            + self.unanswered[kind] * np.log1p(-rates)
        )
        odds = np.exp(log_odds - log_odds.max())
        return float(odds @ rates / odds.sum())
