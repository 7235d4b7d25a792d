"""Execute a playbook on a batch of runs. Does not depend on torch."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.playbook.playbook_format import Playbook
from mint_ros.playbook.rules import Body, Vocabulary, get_variables


class RuleBodyEvaluator:
    """Evaluates rule bodies. A grounding is the product of its literals, and a body is the `or` of its groundings."""

    def __init__(self, bodies: Sequence[Body], vocabulary: Vocabulary) -> None:
        columns = {atom: column for column, atom in enumerate(vocabulary.atoms)}
        signs: list[Array] = []
        positive_counts, starts = [], []
        for body in bodies:
            starts.append(len(signs))
            variable_names = get_variables(body)
            for objects in product(vocabulary.objects, repeat=len(variable_names)):
                binding, row = dict(zip(variable_names, objects, strict=True)), np.zeros(len(columns), np.float32)
                ground_literals = {
                    body_literal._replace(terms=tuple(binding.get(term, term) for term in body_literal.terms))
                    for body_literal in body
                }
                for literal in ground_literals:
                    if literal.atom in columns:  # any other atom is false
                        row[columns[literal.atom]] += -1 if literal.negated else 1
                signs.append(row)
                positive_counts.append(sum(not literal.negated for literal in ground_literals))
        self._signs, self._positive_counts = (
            np.array(signs, np.float32).reshape(-1, len(columns)).T,
            np.array(positive_counts),
        )
        self._starts = starts if len(signs) > len(starts) else None

    def __call__(self, atoms: Array) -> Array:
        """Evaluate the bodies on the (n, atoms) bool states, and return (n, bodies) bool."""
        holds = atoms.astype(np.float32) @ self._signs >= self._positive_counts
        return holds if self._starts is None else np.logical_or.reduceat(holds, self._starts, axis=1)


class RulePolicy:
    """Tracks the active stage in each of `num_envs` runs, and scores the actions by that stage's rules."""

    def __init__(self, playbook: Playbook, num_envs: int = 1) -> None:
        stages, vocabulary = playbook.stages, playbook.vocabulary
        distinct_bodies = dict.fromkeys(rule.body for stage in stages for rule in stage.rules)
        self.body_indices = {body: index for index, body in enumerate(distinct_bodies)}
        self.evaluate_bodies = RuleBodyEvaluator(list(self.body_indices), vocabulary)
        self.weights = np.zeros((len(stages), len(self.body_indices), len(vocabulary.actions)), np.float32)
        for index, stage in enumerate(stages):
            for rule in stage.rules:
                self.weights[index, self.body_indices[rule.body], vocabulary.actions.index(rule.action)] += rule.weight
        self.reached = np.zeros((num_envs, len(stages)), bool)
        self._evaluate_landmarks = RuleBodyEvaluator([stage.until for stage in stages], vocabulary)
        self._has_landmark = np.array([bool(stage.until) for stage in stages])

    def reset_stages(self, env_mask: Array) -> None:
        """Clear the reached landmarks of the runs where the (num_envs,) bool `env_mask` is set."""
        self.reached[env_mask] = False

    def update_stages(self, atoms: Array) -> Array:
        """Record the landmarks reached in the (num_envs, atoms) state, and return the (num_envs,)
        active stage indices.
        """
        self.reached |= self._evaluate_landmarks(atoms) & self._has_landmark
        return np.where(self.reached.all(axis=1), len(self._has_landmark) - 1, self.reached.argmin(axis=1))

    def score_actions(self, atoms: Array, stages: Array) -> Array:
        """Return the (n, actions) total weight of the rules that hold, for (n, atoms) `atoms` and (n,) `stages`."""
        return (self.evaluate_bodies(atoms).astype(np.float32) @ self.weights)[stages, np.arange(len(atoms))]

    def select_actions(self, atoms: Array, rng: np.random.Generator) -> Array:
        """Return the (num_envs,) highest-scoring actions. Ties, including when no rule holds, are broken at random."""
        scores = self.score_actions(atoms, self.update_stages(atoms))
        return np.where(scores == scores.max(axis=1, keepdims=True), rng.random(scores.shape), -1).argmax(axis=1)
