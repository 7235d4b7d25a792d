"""The `paper` strategy: Algorithm 2 of the MINT paper, as printed."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from mint_ros.core.geometry import Array
from mint_ros.elicit import paper_tree
from mint_ros.elicit.choice import Choice, Context
from mint_ros.elicit.claims import Fact, make_claim
from mint_ros.elicit.game_decision import GameDecision
from mint_ros.elicit.messages import Decision
from mint_ros.elicit.paper_tree import Curator, ExactCurator, GapNode
from mint_ros.elicit.preset import TABLE_4
from mint_ros.elicit.value import compute_information_gains, deduplicate_options, select_best_option

MIN_INFORMATION_BITS = 1e-4


@dataclass
class Paper:
    """Expand while g <= lambda * sigma, merge, and ask the question with the most information about the best option.

    This is the paper's Standard variant. Its `curator` is exact, unless `set_curator` replaces it with an LLM.
    """

    spread_weight: Annotated[float, Field(ge=0)] = TABLE_4.spread_weight  # lambda
    depth: Annotated[int, Field(ge=1, le=8)] = TABLE_4.depth_limit
    questions: Annotated[int, Field(ge=0)] = TABLE_4.max_questions  # K, before each move
    per_gap: Annotated[int, Field(ge=0)] | None = None  # maximum total questions about one gap
    boundary_stop: bool = True  # stop when the gap's two extremes agree on the best option
    next_move_only: bool = True

    prunes = True

    def __post_init__(self) -> None:
        self.curator: Curator = ExactCurator()
        self._last_question: tuple[GapNode, str, Array] | None = None

    @property
    def repeatable(self) -> bool:
        """Whether choices are deterministic, which is false with an LLM curator."""
        return type(self.curator) is ExactCurator

    def set_curator(self, curator: Curator) -> None:
        """Delegate merging, question selection and pruning to `curator`."""
        self.curator = curator

    def choose(self, decision: Decision, context: Context) -> Choice | None:
        """Select the most informative question, if the leaves' best options differ and the limits allow it."""
        if context.asked_now >= self.questions:
            return None
        if isinstance(decision, GameDecision):
            return self._select_descriptor_claim(decision, context)
        return self._select_proposition(decision, context)

    def heard(self, yes: bool) -> None:
        """Run the curator's pruning step. The next tree is rebuilt from the belief, which is pruned the same way."""
        if self._last_question and not self.repeatable:
            root, name, atoms = self._last_question
            self.curator.prune_tree(root, name, atoms if yes else ~atoms)

    def _can_ask_about(self, gap: str, context: Context) -> bool:
        return self.per_gap is None or sum(proposition.gap == gap for proposition in context.asked) < self.per_gap

    def _select_descriptor_claim(self, decision: GameDecision, context: Context) -> Choice | None:
        """Build one tree per gap, and select a claim about the gap with the highest information gain."""
        exact_curator, information_bits = ExactCurator(), {}
        trees = paper_tree.build_gap_trees(decision, depth=self.depth, spread_weight=self.spread_weight)
        for gap, (root, name) in enumerate(zip(trees, decision.names, strict=True)):
            leaves = sorted(root.iter_leaves(), key=lambda leaf: leaf.mean)
            if self.boundary_stop and leaves[0].best == leaves[-1].best:
                continue
            if self._can_ask_about(name, context) and (merged := exact_curator.merge_tree(root)).children:
                information_bits[gap] = paper_tree.compute_information_gain(
                    merged, exact_curator.select_question(merged)
                )
        if max(information_bits.values(), default=0) < MIN_INFORMATION_BITS:
            return None
        gap = max(information_bits, key=information_bits.__getitem__)
        name = decision.names[gap]
        atoms = self.curator.select_question(self.curator.merge_tree(trees[gap], name), name)
        self._last_question = trees[gap], name, atoms
        return Choice(make_claim(decision.space, decision.names, Fact.from_mask(gap, atoms)), information_bits[gap])

    def _select_proposition(self, decision: Decision, context: Context) -> Choice | None:
        """Select a proposition without descriptors, splitting each node by the proposition that halves
        it most evenly.
        """
        is_allowed = np.array([self._can_ask_about(proposition.gap, context) for proposition in decision.propositions])
        reply_probability = context.reply_chance * is_allowed
        masks = decision.masks[reply_probability > 0]
        if not len(masks):
            return None
        values = deduplicate_options(decision.values, decision.weights, decision.options)
        terms = paper_tree.compute_moment_terms(values, decision.weights)
        best_options = np.zeros(len(terms), int)  # of each hypothesis's leaf
        queue = [(np.flatnonzero(decision.weights), 0)]
        for hypothesis_indices, level in queue:
            probability, means, std_devs = paper_tree.compute_moments(terms[hypothesis_indices].sum(axis=0))
            best_options[hypothesis_indices] = select_best_option(means)
            if level < self.depth and paper_tree.should_expand(means, std_devs, self.spread_weight):
                split_mask = masks[
                    abs(masks[:, hypothesis_indices] @ terms[hypothesis_indices, 0] / probability - 0.5).argmin(),
                    hypothesis_indices,
                ]
                if split_mask.any() and not split_mask.all():
                    queue += [(hypothesis_indices[split_mask], level + 1), (hypothesis_indices[~split_mask], level + 1)]
        information_bits = compute_information_gains(best_options, decision.weights, decision.masks) * reply_probability
        return (
            Choice(int(information_bits.argmax()), float(information_bits.max()))
            if information_bits.max() > MIN_INFORMATION_BITS
            else None
        )


@dataclass
class PaperLimited(Paper):
    """The paper's Limited variant: at most two questions per object."""

    per_gap: Annotated[int, Field(ge=0)] | None = 2
