"""A belief over the descriptors of several gaps, conditioned on observations and on the operator's answers."""

import functools
import hashlib
from dataclasses import dataclass, replace

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.claims import Claim
from mint_ros.elicit.descriptors import Space

HYPOTHESIS_COUNT = 1024
# Lower bound on the error rate, so that the posterior stays nonzero when an observation contradicts a pruning answer.
MIN_ERROR_RATE = 1e-9


@dataclass(frozen=True, eq=False)
class Belief:
    """Immutable: `apply_observation` and `apply_answer` return a new belief. Create one with `Belief.from_prior`."""

    space: Space
    names: tuple[str, ...]  # of the gaps, such as "object 1"
    observation_posterior: Array  # (gaps, atoms) prior times the observation likelihood; rows sum to 1
    error_rate: float  # of the operator's answers; at 0 they prune
    answers: tuple[tuple[Claim, bool], ...] = ()

    @classmethod
    def from_prior(cls, space: Space, names: tuple[str, ...], error_rate: float = 0.0) -> "Belief":
        """Return the prior belief over the gaps in `names`."""
        return cls(space, names, np.tile(space.prior, (len(names), 1)), error_rate)

    def apply_observation(self, gap: int, likelihood: Array) -> "Belief":
        """Return the posterior after an observation of `gap` with this (atoms,) likelihood. It overrides any answer."""
        posterior = self.observation_posterior.copy()
        # If the observation has zero probability under the current belief, restart from its likelihood.
        posterior[gap] = posterior[gap] * likelihood if posterior[gap] @ likelihood > 0 else likelihood
        posterior[gap] /= posterior[gap].sum()
        return replace(self, observation_posterior=posterior)

    def apply_answer(self, claim: Claim, is_yes: bool) -> "Belief":
        """Return the posterior after a yes/no answer about `claim`."""
        return replace(self, answers=(*self.answers, (claim, is_yes)))

    @functools.cached_property
    def key(self) -> bytes:
        """A cache key that is equal for beliefs with the same evidence."""
        answers_repr = repr((self.error_rate, sorted((claim.key, is_yes) for claim, is_yes in self.answers)))
        return hashlib.blake2b(self.observation_posterior.tobytes() + answers_repr.encode(), digest_size=16).digest()

    @functools.cached_property
    def hypotheses(self) -> tuple[Array, Array]:
        """The (n, gaps) atoms and (n,) weights of joint hypotheses: enumerated for one gap, sampled for several."""
        if not self.names:
            return np.zeros((1, 0), int), np.ones(1, np.float32)
        # Importance sampling: the proposal approximates each gap's posterior, and the weights correct for it.
        answer_likelihood = np.ones_like(self.observation_posterior)
        for claim, is_yes in sorted(self.answers, key=lambda answer: (len(answer[0].facts), answer[0].key)):
            fact_probabilities = [
                np.average(fact.mask, weights=self.observation_posterior[fact.gap] * answer_likelihood[fact.gap])
                for fact in claim.facts
            ]
            for fact, other_probability in zip(claim.facts, reversed(fact_probabilities), strict=True):
                true_probability = fact.mask * 1.0
                if len(fact_probabilities) == 2:
                    true_probability = (
                        np.where(fact.mask, 1.0, other_probability)
                        if claim.either
                        else true_probability * other_probability
                    )
                answer_likelihood[fact.gap] *= self._compute_reply_likelihood(true_probability, is_yes)
        proposal = self.observation_posterior * answer_likelihood
        if len(self.names) == 1:
            atoms = np.flatnonzero(proposal[0] > 1e-6 * proposal.max())[:, None]
            weights = proposal[0, atoms[:, 0]]
        else:
            cumulative = proposal.cumsum(axis=1)
            columns = zip(cumulative, _make_sobol_points(len(self.names)), strict=True)
            atoms = np.stack([np.searchsorted(row, points * row[-1]) for row, points in columns], axis=1)
            weights = 1 / answer_likelihood[np.arange(len(answer_likelihood)), atoms].prod(axis=1)
            for claim, is_yes in self.answers:
                weights *= self._compute_reply_likelihood(claim.holds(atoms), is_yes)
            is_significant = weights > 1e-6 * weights.max()
            atoms, weights = atoms[is_significant], weights[is_significant]
        return atoms, (weights / weights.sum()).astype(np.float32)

    def compute_agreement(self) -> Array:
        """Return the (answers + 1,) probability, given only the observations, that 0, 1, ... answers were correct."""
        atoms, weights = replace(self, answers=()).hypotheses
        correct_counts = sum(
            (claim.holds(atoms) == is_yes for claim, is_yes in self.answers), np.zeros(len(atoms), int)
        )
        return np.bincount(correct_counts, weights, len(self.answers) + 1)

    def _compute_reply_likelihood(self, true_probability: Array, is_yes: bool) -> Array:
        error_rate = min(max(self.error_rate, MIN_ERROR_RATE), 1 - MIN_ERROR_RATE)
        return error_rate + (1 - 2 * error_rate) * (true_probability * 1.0 if is_yes else 1.0 - true_probability)


@functools.cache
def _make_sobol_points(gap_count: int) -> Array:
    """Return (gap_count, HYPOTHESIS_COUNT) Sobol points in (0, 1). The seed is fixed, so decisions are reproducible."""
    from scipy.stats import qmc  # slow to import, and not needed for a single gap

    return qmc.Sobol(gap_count, rng=0).random(HYPOTHESIS_COUNT).T.clip(1e-7, 1 - 1e-7)
