"""The gap tree: how answers would split the hypotheses, and what would be done in each branch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.messages import Decision
from mint_ros.elicit.value import chance_of_yes, expected_regret, gains, regrets


@dataclass(frozen=True)
class Node:
    """The hypotheses that remain after a sequence of answers."""

    probability: float  # of reaching this node
    best: int  # the option with the highest mean value
    mean: float  # of the best option's value
    std_dev: float  # of the best option's value
    regret: float  # expected, if the best option is taken without asking more
    question: int | None = None  # the proposition asked here
    branches: tuple["Node", ...] = ()  # after yes, and after no

    def iter_leaves(self) -> Iterator["Node"]:
        """Yield the leaves of this subtree."""
        if not self.branches:
            yield self
        for branch in self.branches:
            yield from branch.iter_leaves()


def summarise_hypotheses(values: Array, weights: Array) -> Node:
    """Build the leaf for (hypotheses, options) `values` and (hypotheses,) `weights`, which sum to its probability."""
    probability = float(weights.sum())
    means = weights @ values / probability
    best = int(means.argmax())
    std_dev = float(np.sqrt(weights @ (values[:, best] - means[best]) ** 2 / probability))
    return Node(probability, best, float(means[best]), std_dev, expected_regret(values, weights))


def build_question_tree(
    decision: Decision, first_question: int, *, error_rate: float, cost: float, depth: int = 2
) -> Node:
    """Build the tree rooted at proposition `first_question`, expanding while a question gains more than `cost`."""
    yes_likelihood, advantages = chance_of_yes(decision.masks, error_rate), regrets(decision.values)

    def expand_node(weights: Array, asked_questions: tuple[int, ...], question: int | None) -> Node:
        node = summarise_hypotheses(decision.values, weights)
        if question is None and len(asked_questions) < depth:
            gain = gains(advantages, weights / node.probability, yes_likelihood)
            gain[list(asked_questions)] = -np.inf
            question = int(gain.argmax()) if gain.max() > cost else None
        if question is None:
            return node
        branch_weights = (weights * yes_likelihood[question], weights * (1 - yes_likelihood[question]))
        if min(child_weights.sum() for child_weights in branch_weights) <= 0:
            return node
        branches = tuple(
            expand_node(child_weights, (*asked_questions, question), None) for child_weights in branch_weights
        )
        return replace(node, question=question, branches=branches)

    return expand_node(decision.weights, (), first_question)


def collapse_subtrees(node: Node, options: tuple[str, ...]) -> Node:
    """Collapse every subtree whose leaves all select the same option, since its questions cannot change
    the decision.
    """
    if len({options[leaf.best] for leaf in node.iter_leaves()}) == 1:
        return replace(node, best=next(node.iter_leaves()).best, question=None, branches=())
    return replace(node, branches=tuple(collapse_subtrees(branch, options) for branch in node.branches))


def format_tree(node: Node, decision: Decision) -> str:
    """Format the tree as indented plain text."""

    def iter_lines(node: Node, label: str, indent: str) -> Iterator[str]:
        if node.question is None:
            yield f"{indent}{label}{decision.options[node.best]}"
            return
        yield f"{indent}{label}{decision.propositions[node.question].text}"
        for reply, branch in zip(("Yes", "No"), node.branches, strict=True):
            yield from iter_lines(branch, f"{reply} ({branch.probability / node.probability:.0%}): ", indent + "  ")

    return "\n".join(iter_lines(node, "", ""))
