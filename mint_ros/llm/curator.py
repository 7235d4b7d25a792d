"""Run the paper's three curation steps with an LLM.

Each result is checked against the exact one, which is the fallback.
"""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

import numpy as np
from pydantic import Field, create_model

from mint_ros.core.geometry import Array
from mint_ros.elicit.claims import describe_atoms
from mint_ros.elicit.descriptors import Space
from mint_ros.elicit.paper_tree import ExactCurator, GapNode, compute_information_gain
from mint_ros.llm.client import LlmClient, LlmUnavailable
from mint_ros.llm.tally import Tally

_TREE_PREAMBLE = "The tree lists what an unknown object may be. A node without children is a leaf. "
TASKS = {
    "merge": _TREE_PREAMBLE
    + "Merge the leaves that lead to an identical optimal action: give one group of leaves per action.",
    "ask": _TREE_PREAMBLE
    + "Form the yes/no question with the most information about the optimal action, by splitting the leaves into two "
    "sides whose probabilities are as even as possible. Give the leaves for which the answer is yes.",
    "prune": _TREE_PREAMBLE + "Give the nodes that are inconsistent with the known fact, so that they can be removed.",
}
# Steps that skip the model after a failed request, so that a stalled server does not time out on each
BACKOFF_STEPS = 50
_TOLERANCE_BITS = 1e-5


class LlmCurator:
    """A `paper_tree.Curator` for `Paper.set_curator`. `tallies` counts each step's outcomes."""

    def __init__(self, client: LlmClient, space: Space) -> None:
        self.tallies = {step: Tally() for step in TASKS}
        self._client, self._space = client, space
        self._exact = ExactCurator()
        self._backoff_steps_left = 0

    def merge_tree(self, root: GapNode, name: str) -> GapNode:
        """Return the exact merge. The model is scored as correct if its groups contain the same leaves."""
        tree, merged = _IndexedTree(root), self._exact.merge_tree(root, name)
        groups = sorted(tree.find_overlapping_leaves(group.atoms) for group in merged.iter_leaves())
        self._request_checked_step(
            "merge",
            {"object": name, "tree": tree.to_rows(self._space)},
            ("groups", _make_list_type(tree.index_list_type, len(groups))),
            lambda response: sorted(map(tree.find_descendant_leaves, response)) == groups,
        )
        return merged

    def select_question(self, merged: GapNode, name: str) -> Array:
        """Return the (atoms,) mask of the model's question if its information gain equals the exact one's, else the
        exact.
        """
        tree, exact_atoms = _IndexedTree(merged), self._exact.select_question(merged, name)
        min_information_bits = compute_information_gain(merged, exact_atoms) - _TOLERANCE_BITS
        response = self._request_checked_step(
            "ask",
            {"object": name, "tree": tree.to_rows(self._space)},
            ("yes", tree.index_list_type),
            lambda response: (
                bool(response)
                and compute_information_gain(merged, tree.compute_atom_mask(response)) >= min_information_bits
            ),
        )
        return exact_atoms if response is None else tree.compute_atom_mask(response)

    def prune_tree(self, root: GapNode, name: str, consistent_atoms: Array) -> GapNode:
        """Return the exactly pruned tree.

        The model is scored as correct if it removes exactly the eliminated leaves.
        """
        tree = _IndexedTree(root)
        eliminated_leaves = sorted(
            set(tree.find_descendant_leaves([0])) - set(tree.find_overlapping_leaves(consistent_atoms))
        )
        self._request_checked_step(
            "prune",
            {"tree": tree.to_rows(self._space), "fact": f"{name} is {describe_atoms(self._space, consistent_atoms)}"},
            ("remove", tree.index_list_type),
            lambda response: tree.find_descendant_leaves(response) == eliminated_leaves,
        )
        return self._exact.prune_tree(root, name, consistent_atoms)

    def _request_checked_step(
        self, step: str, data: dict[str, Any], field: tuple[str, Any], is_correct: Callable[[Any], bool]
    ) -> Any:
        """Request a reply with one `field` (name and type). Return its value if `is_correct`, else None."""
        name, field_type = field
        fields: dict[str, Any] = {name: (field_type, ...)}
        response = None

        def request_and_check() -> bool:
            nonlocal response
            if self._backoff_steps_left:
                self._backoff_steps_left -= 1
                raise LlmUnavailable("request skipped: backing off after a failed request")
            try:
                response = getattr(self._client.ask(TASKS[step], data, create_model("Reply", **fields)), name)
            except LlmUnavailable:
                self._backoff_steps_left = BACKOFF_STEPS
                raise
            return is_correct(response)

        return response if self.tallies[step].record_attempt(request_and_check) else None


class _IndexedTree:
    """A tree with its nodes indexed breadth first, as in the paper's prompts. A node represents its leaves."""

    def __init__(self, root: GapNode) -> None:
        self._nodes = [root]
        for node in self._nodes:
            self._nodes += node.children
        self._index_by_node = {node: index for index, node in enumerate(self._nodes)}
        self.index_list_type = _make_list_type(Annotated[int, Field(ge=0, le=len(self._nodes) - 1)], len(self._nodes))

    def to_rows(self, space: Space) -> list[dict[str, Any]]:
        return [
            {"node": index, "is": describe_atoms(space, node.atoms)}
            | (
                {"children": [self._index_by_node[child] for child in node.children]}
                if node.children
                else {"probability": float(f"{node.probability:.4g}"), "optimal_action": node.best}
            )
            for node, index in self._index_by_node.items()
        ]

    def find_descendant_leaves(self, indices: Iterable[int]) -> list[int]:
        return sorted({self._index_by_node[leaf] for index in indices for leaf in self._nodes[index].iter_leaves()})

    def find_overlapping_leaves(self, atoms: Array) -> list[int]:
        return [index for index in self.find_descendant_leaves([0]) if (self._nodes[index].atoms & atoms).any()]

    def compute_atom_mask(self, indices: Iterable[int]) -> Array:
        atoms = np.zeros_like(self._nodes[0].atoms)
        for index in self.find_descendant_leaves(indices):
            atoms |= self._nodes[index].atoms
        return atoms


def _make_list_type(item_type: Any, max_length: int) -> Any:
    """Return a bounded list type for a reply. `max_length` stops a small model from generating indefinitely."""
    return Annotated[list[item_type], Field(max_length=max_length)]
