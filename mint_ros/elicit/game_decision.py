"""A decision whose hypotheses are descriptors, and the claims that can be asked about them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.belief import Belief
from mint_ros.elicit.claims import Claim, Fact, make_claim
from mint_ros.elicit.descriptors import TYPES, Kind, Space
from mint_ros.elicit.messages import Decision


@dataclass(frozen=True, kw_only=True)
class GameDecision(Decision):
    """A process-local decision: only the fields of Decision have a ROS message. Create one with `decide`."""

    space: Space
    names: tuple[str, ...]  # of the gaps
    atoms: Array  # (hypotheses, gaps)
    moves: Array  # (options,) the move that each option starts with
    rungs: Array | None  # (atoms,) rank of each atom, from 0; see `decide`


def decide(
    belief: Belief,
    values: Array,
    options: Sequence[str],
    *,
    moves: Sequence[int] | Array | None = None,
    rungs: Array | None = None,
    facts: Sequence[Fact] | None = None,
) -> GameDecision:
    """Build a decision from (hypotheses, options) `values`, whose rows follow `belief.hypotheses`.

    `moves` is the (options,) first move of each option; by default option i is move i.
    `rungs` is the (atoms,) rank of each atom from best to worst, for problems whose values depend only on that rank.
    The propositions are then thresholds on the rank, and `mint` may combine two of them into one question. Otherwise
    they are the `facts`; by default the types, the kinds, and each kind above or below each tenth of w.
    """
    space, names = belief.space, belief.names
    atoms, weights = belief.hypotheses
    if facts is None:
        facts = (
            _make_default_facts(space, len(names))
            if rungs is None
            else _make_threshold_facts(tuple(rungs.tolist()), len(names))
        )
    claims, gap_indices, fact_masks = _build_claim_tables(space, names, tuple(facts))
    return GameDecision(
        values=np.asarray(values, np.float32),
        weights=weights,
        masks=fact_masks.ravel()[atoms.T[gap_indices] + len(space) * np.arange(len(gap_indices))[:, None]],
        propositions=claims,
        options=tuple(options),
        space=space,
        names=names,
        atoms=atoms,
        moves=np.arange(len(options)) if moves is None else np.asarray(moves),
        rungs=rungs,
    )


@functools.lru_cache(64)
def _build_claim_tables(
    space: Space, names: tuple[str, ...], facts: tuple[Fact, ...]
) -> tuple[tuple[Claim, ...], Array, Array]:
    """Return the facts' claims, their (facts,) gap indices and their (facts, atoms) masks."""
    claims = tuple(make_claim(space, names, fact) for fact in facts)
    return claims, np.array([fact.gap for fact in facts], int), np.array([fact.mask for fact in facts], bool)


@functools.lru_cache(16)
def _make_threshold_facts(atom_ranks: tuple[int, ...], gap_count: int) -> tuple[Fact, ...]:
    ranks = np.array(atom_ranks)
    return tuple(Fact.from_mask(gap, ranks >= rank) for gap in range(gap_count) for rank in range(1, ranks.max() + 1))


@functools.lru_cache(16)
def _make_default_facts(space: Space, gap_count: int) -> tuple[Fact, ...]:
    masks = [np.isin(space.atoms.kind, TYPES["reward"])]
    for kind in space.kinds:
        masks.append(space.make_interval_mask(kind))
        for w in [0.5] if kind is Kind.DOOR else np.arange(1, 10) / 10:
            masks += [space.make_interval_mask(kind, low=w), space.make_interval_mask(kind, high=w)]
    return tuple(Fact.from_mask(gap, mask) for gap in range(gap_count) for mask in masks)
