"""The tree of the MINT paper's section 4.2, for one gap, and the three exact steps that curate it."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.descriptors import TYPES, Kind, Space
from mint_ros.elicit.game_decision import GameDecision
from mint_ros.elicit.value import compute_entropy, select_best_option


@dataclass(frozen=True)
class Condition:
    """The paper's <type, subtype, w_min, w_max>. None is its "any"."""

    type: str | None = None
    subtype: Kind | None = None
    low: float = 0.0
    high: float = 1.0

    def __str__(self) -> str:
        if self.subtype is None:
            return self.type or "anything"
        if self.subtype is Kind.DOOR and self.low == self.high:
            return "shut door" if self.low else "open door"
        return self.subtype.name.lower() + ("" if self.high - self.low == 1 else f" {self.low:g} to {self.high:g}")

    def compute_mask(self, space: Space) -> Array:
        """Return the (atoms,) boolean mask of the descriptors that satisfy the condition."""
        if self.subtype is not None:
            return space.make_interval_mask(self.subtype, self.low, self.high)
        return np.isin(space.atoms.kind, TYPES[self.type] if self.type else space.kinds)

    def split_condition(self, space: Space) -> tuple["Condition", ...]:
        """Return the child conditions: split by type, then subtype, then halves of w, down to a single atom."""
        if self.type is None:
            return tuple(Condition(name) for name in TYPES)
        if self.subtype is None:
            return tuple(Condition(self.type, kind) for kind in TYPES[self.type] if kind in space.kinds)
        if self.compute_mask(space).sum() < 2:
            return ()
        if self.subtype is Kind.DOOR:
            return replace(self, high=0.0), replace(self, low=1.0)
        middle = (self.low + self.high) / 2
        return replace(self, high=middle), replace(self, low=middle)


@dataclass(frozen=True, eq=False)
class GapNode:
    """A knowledge gap: the hypotheses in which one object meets any of `conditions`."""

    conditions: tuple[Condition, ...]  # more than one after the second merge
    atoms: Array  # (atoms,) bool
    probability: float
    best: int  # the option with the highest mean
    mean: float  # of the best option's value
    children: tuple["GapNode", ...] = ()

    def iter_leaves(self) -> Iterator["GapNode"]:
        """Yield the leaves of this subtree."""
        if not self.children:
            yield self
        for child in self.children:
            yield from child.iter_leaves()


def should_expand(means: Array, std_devs: Array, spread_weight: float) -> Array:
    """Evaluate the paper's rule, g <= lambda * sigma, on (..., options) `means` and `std_devs`."""
    if means.shape[-1] < 2:
        return np.zeros(means.shape[:-1], bool)
    second_best_mean, best_mean = np.moveaxis(np.partition(means, -2, axis=-1)[..., -2:], -1, 0)
    std_dev = np.take_along_axis(std_devs, select_best_option(means)[..., None], axis=-1)[..., 0]
    return best_mean - second_best_mean <= spread_weight * std_dev


def compute_moments(sums: Array) -> tuple[Array, Array, Array]:
    """Compute probabilities, means and standard deviations from (..., 1 + 2 options) sums of `compute_moment_terms`."""
    mass = np.maximum(sums[..., :1], 1e-30)
    means, squares = np.split(sums[..., 1:] / mass, 2, axis=-1)
    return sums[..., 0], means, np.sqrt(np.maximum(squares - means**2, 0))


def compute_moment_terms(values: Array, weights: Array) -> Array:
    """Return the (hypotheses, 1 + 2 options) weighted ones, values and squared values."""
    values = values.astype(float)
    return weights[:, None] * np.hstack([np.ones((len(values), 1)), values, values**2])


def build_gap_trees(decision: GameDecision, *, depth: int = 5, spread_weight: float = 1.0) -> list[GapNode]:
    """Build the tree of each gap. All reachable nodes are evaluated in one batch from `decision.values`."""
    space, terms = decision.space, compute_moment_terms(decision.values, decision.weights)
    conditions, masks, children = _enumerate_conditions(space, depth)
    by_atom = [[np.bincount(atoms, column, len(space)) for column in terms.T] for atoms in decision.atoms.T]
    probability, means, std_devs = compute_moments(
        masks @ np.reshape(by_atom, (-1, len(terms.T), len(space))).swapaxes(1, 2)
    )
    is_expanded, best, mean = (
        should_expand(means, std_devs, spread_weight),
        select_best_option(means),
        means.max(axis=-1),
    )

    def build_node(gap: int, index: int) -> GapNode:
        node_index = gap, index
        child_nodes = (
            tuple(build_node(gap, child) for child in children[index] if probability[gap, child])
            if is_expanded[node_index]
            else ()
        )
        return GapNode(
            (conditions[index],),
            masks[index],
            float(probability[node_index]),
            int(best[node_index]),
            float(mean[node_index]),
            child_nodes,
        )

    return [build_node(gap, 0) for gap in range(len(decision.names))]


@functools.lru_cache(16)
def _enumerate_conditions(space: Space, depth: int) -> tuple[list[Condition], Array, list[range]]:
    """List all nodes to `depth`, breadth first: conditions, (nodes, atoms) masks, and child indices."""
    nodes, children = [(Condition(), 0)], []
    for condition, level in nodes:
        child_conditions = condition.split_condition(space) if level < depth else ()
        children.append(range(len(nodes), len(nodes) + len(child_conditions)))
        nodes += [(child, level + 1) for child in child_conditions]
    conditions = [condition for condition, _ in nodes]
    return conditions, np.array([condition.compute_mask(space) for condition in conditions]), children


def collapse_subtrees(node: GapNode) -> GapNode:
    """Apply the first merge: a node whose leaves all have the same best option becomes a leaf."""
    best_options = {leaf.best for leaf in node.iter_leaves()}
    if len(best_options) == 1:
        return replace(node, best=best_options.pop(), children=()) if node.children else node
    return replace(node, children=tuple(collapse_subtrees(child) for child in node.children))


def group_leaves(root: GapNode) -> GapNode:
    """Apply the second merge: leaves with the same best option become one disjunctive child of the root."""
    if not root.children:
        return root
    merged_leaves = []
    for best, group in itertools.groupby(
        sorted(root.iter_leaves(), key=lambda leaf: leaf.best), lambda leaf: leaf.best
    ):
        leaves = list(group)
        probability = sum(leaf.probability for leaf in leaves)
        merged_leaves.append(
            GapNode(
                conditions=tuple(condition for leaf in leaves for condition in leaf.conditions),
                atoms=np.any([leaf.atoms for leaf in leaves], axis=0),
                probability=probability,
                best=best,
                mean=sum(leaf.probability * leaf.mean for leaf in leaves) / probability,
            )
        )
    return replace(root, children=tuple(merged_leaves))


def compute_information_gain(root: GapNode, yes_atoms: Array) -> float:
    """Compute the information, in bits, about the best option from asking if the descriptor is in
    (atoms,) `yes_atoms`.
    """
    leaves = list(root.iter_leaves())
    mass = np.zeros((2, 1 + max(leaf.best for leaf in leaves)))
    for leaf in leaves:
        yes_fraction = yes_atoms[leaf.atoms].mean()
        mass[:, leaf.best] += np.array([yes_fraction, 1 - yes_fraction]) * leaf.probability / root.probability
    return float(compute_entropy(mass.sum(axis=0)) - compute_entropy(mass).sum())


class Curator(Protocol):
    """The steps that the paper delegates to an LLM. `name` is the gap's name, such as "object 1"."""

    def merge_tree(self, root: GapNode, name: str) -> GapNode:
        """Return the tree after both merges."""

    def select_question(self, merged: GapNode, name: str) -> Array:
        """Return the (atoms,) mask of the descriptors for which the next question's answer is yes."""

    def prune_tree(self, root: GapNode, name: str, consistent_atoms: Array) -> GapNode:
        """Return the tree without the branches that are disjoint from the (atoms,) mask `consistent_atoms`."""


class ExactCurator:
    """The three steps as array operations."""

    def merge_tree(self, root: GapNode, name: str = "") -> GapNode:
        """See `Curator.merge_tree`."""
        return group_leaves(collapse_subtrees(root))

    def select_question(self, merged: GapNode, name: str = "") -> Array:
        """Return the (atoms,) union of branches with the highest information gain; ties go to the fewest conditions."""
        groups = list(merged.iter_leaves())
        subsets = [subset for size in range(1, len(groups)) for subset in itertools.combinations(groups, size)]
        # Each branch has a distinct best option, so the most even split maximises the information gain.
        subset = min(
            subsets or [tuple(groups)],
            key=lambda subset: (
                round(abs(sum(node.probability for node in subset) / merged.probability - 0.5), 6),
                sum(len(node.conditions) for node in subset),
            ),
        )
        return np.any([node.atoms for node in subset], axis=0)

    def prune_tree(self, root: GapNode, name: str, consistent_atoms: Array) -> GapNode:
        """See `Curator.prune_tree`."""
        children = tuple(
            self.prune_tree(child, name, consistent_atoms)
            for child in root.children
            if (child.atoms & consistent_atoms).any()
        )
        probability = sum(child.probability for child in children) if children else root.probability
        return replace(root, atoms=root.atoms & consistent_atoms, probability=probability, children=children)
