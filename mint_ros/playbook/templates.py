"""Enumerate rule templates without an LLM: every short rule that the predicates allow."""

from collections.abc import Sequence
from itertools import combinations, product

from mint_ros.core.geometry import Array
from mint_ros.playbook.policy import RuleBodyEvaluator
from mint_ros.playbook.rules import Body, Rule, Vocabulary

MAX_LITERALS_PER_OBJECT = 2


def enumerate_rules(vocabulary: Vocabulary, landmark: Body, landmarks: Sequence[Body], states: Array) -> list[Rule]:
    """Pair each action with each body of one or two literals about one object, plus at most one nullary literal.

    The objects of the other landmarks are excluded. Objects of no landmark are included, since they may be hazards. Of
    bodies that are equivalent on the (n, atoms) `states`, the shortest is kept. Bodies that never hold are dropped.
    """
    other_landmark_terms = {literal.terms for body in landmarks for literal in body} - {
        literal.terms for literal in landmark
    }
    nullary_bodies = [(), *((literal,) for literal in vocabulary.literals if not literal.terms)]
    bodies: list[Body] = []
    for name, nullary_body, size in product(vocabulary.objects, nullary_bodies, range(MAX_LITERALS_PER_OBJECT)):
        object_literals = [
            literal
            for literal in vocabulary.literals
            if literal.terms == (name,) and literal.terms not in other_landmark_terms
        ]
        bodies += [body + nullary_body for body in combinations(object_literals, size + 1)]
    bodies.sort(key=len)
    distinct_bodies: dict[bytes, Body] = {}
    for body, holds in zip(bodies, RuleBodyEvaluator(bodies, vocabulary)(states).T, strict=True):
        if holds.any():
            distinct_bodies.setdefault(holds.tobytes(), body)
    return [Rule(action, body) for body in distinct_bodies.values() for action in vocabulary.actions]
