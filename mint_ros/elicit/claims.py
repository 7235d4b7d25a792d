"""Propositions about descriptors: an atomic fact about one object, or a conjunction or disjunction of two facts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.descriptors import LEVEL_COUNT, Kind, Space
from mint_ros.elicit.messages import Proposition

OBJECT_IS = "object_is"  # the `kind` of every claim


@dataclass(frozen=True)
class Fact:
    """The predicate that the descriptor of one gap is in a set of atoms."""

    gap: int
    atoms: bytes  # a boolean mask over the space's atoms, stored as bytes to be hashable

    @classmethod
    def from_mask(cls, gap: int, mask: Array) -> "Fact":
        """Create the fact that is true for the atoms in the (atoms,) boolean `mask`."""
        return cls(gap, np.asarray(mask, bool).tobytes())

    @property
    def mask(self) -> Array:
        """The (atoms,) descriptors for which it is true."""
        return np.frombuffer(self.atoms, bool)


@dataclass(frozen=True)
class Claim(Proposition):
    """A proposition that can be evaluated on descriptors. Create one with `make_claim`."""

    facts: tuple[Fact, ...] = ()
    either: bool = False  # the facts are joined by "or", not "and"

    def holds(self, atoms: Array) -> Array:
        """Evaluate the claim on (..., gaps) atom indices, and return a (...) boolean array."""
        fact_values = [fact.mask[atoms[..., fact.gap]] for fact in self.facts]
        return np.any(fact_values, axis=0) if self.either else np.all(fact_values, axis=0)


def make_claim(space: Space, names: tuple[str, ...], *facts: Fact, either: bool = False) -> Claim:
    """Build the conjunction of `facts`, or their disjunction if `either`.

    `names` are the gap names, such as "object 1".
    """
    parts = [(names[fact.gap], describe_atoms(space, fact.mask)) for fact in facts]
    if len(parts) == 1:
        text = "Is {} {}?".format(*parts[0])
    else:
        clauses = " ".join(
            f"({letter}) {name} is {description}." for letter, (name, description) in zip("ab", parts, strict=True)
        )
        text = f"{'Is at least one' if either else 'Are both'} of these true? {clauses}"
    gap = " and ".join(name for name, _ in parts)
    return Claim(key=text, kind=OBJECT_IS, text=text, gap=gap, facts=facts, either=either)


def describe_atoms(space: Space, mask: Array) -> str:
    """Describe the (atoms,) boolean `mask` as text, such as "a penalty above 0.4 or a shut passage"."""
    included, excluded = list(_iter_phrases(space, mask)), list(_iter_phrases(space, ~mask))
    if not included or not excluded:
        return "anything" if included else "nothing"
    if len(excluded) < len(included):
        return ("not " if len(excluded) == 1 else "neither ") + " nor ".join(excluded)
    return " or ".join(filter(None, [", ".join(included[:-1]), included[-1]]))


def _iter_phrases(space: Space, mask: Array) -> Iterator[str]:
    for kind in space.kinds:
        levels = mask[space.atoms.kind == kind]
        if kind is Kind.DOOR:
            yield from (
                phrase
                for phrase, is_included in zip(("an open passage", "a shut passage"), levels, strict=True)
                if is_included
            )
            continue
        edges = np.flatnonzero(np.diff(levels, prepend=False, append=False)) / LEVEL_COUNT
        for low, high in edges.reshape(-1, 2):
            yield _format_interval(kind, low, high, space.reward_scale)


def _format_interval(kind: Kind, low: float, high: float, reward_scale: float) -> str:
    is_reward = kind in (Kind.BONUS, Kind.PENALTY)
    start, end = (f"{w * reward_scale:g}" if is_reward else f"{w * 100:g}%" for w in (low, high))
    amount = f"under {end}" if low == 0 else f"over {start}" if high == 1 else f"{start} to {end}"
    kind_phrase, interval_template = {
        Kind.BONUS: ("a bonus", "a bonus of {}"),
        Kind.PENALTY: ("a penalty", "a penalty of {}"),
        Kind.SLIP: ("a slippery passage", "a slippery passage that fails {} of tries"),
        Kind.TRAP: ("a trap", "a trap that springs on {} of entries"),
    }[kind]
    return kind_phrase if (low, high) == (0, 1) else interval_template.format(amount)
