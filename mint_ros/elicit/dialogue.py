"""Non-blocking elicitation: the life cycle of queries to one operator, with at most one open at a time."""

import logging
from collections.abc import Iterable
from dataclasses import fields, replace

import numpy as np

from mint_ros.elicit import tree
from mint_ros.elicit.choice import Choice, Context, Strategy
from mint_ros.elicit.claims import Claim
from mint_ros.elicit.game_decision import GameDecision
from mint_ros.elicit.messages import Answer, Decision, Proposition, Query, QueryState, Reply
from mint_ros.elicit.operator_model import OperatorAccuracyModel, ResponseRateModel
from mint_ros.elicit.question_image import render_question_image

log = logging.getLogger(__name__)


def get_boolean_answer(query: Query) -> bool | None:
    """Return True for yes, False for no, and None for unsure or no reply."""
    return {Reply.YES: True, Reply.NO: False, Reply.UNSURE: None, None: None}[query.reply]


def build_query(decision: Decision, choice: Choice, *, error_rate: float, cost: float) -> Query:
    """Build the open query for `choice`, with its consequences and explanation.

    The caller assigns its id and timestamps.
    """
    index = choice.proposition
    if isinstance(index, Claim):
        assert isinstance(decision, GameDecision)
        masks = np.vstack([decision.masks, index.holds(decision.atoms)])
        decision, index = replace(decision, propositions=(*decision.propositions, index), masks=masks), len(masks) - 1
    root = tree.build_question_tree(decision, index, error_rate=error_rate, cost=cost)
    if_yes, if_no = (f"I will {decision.options[node.best]}." for node in root.branches or (root, root))
    merged_tree = replace(
        root, branches=tuple(tree.collapse_subtrees(branch, decision.options) for branch in root.branches)
    )
    regret_after = sum(node.probability * node.regret for node in root.branches or (root,)) / root.probability
    explanation = (
        f"{tree.format_tree(merged_tree, decision)}\nExpected regret: "
        f"{root.regret:.3g} now, {regret_after:.3g} after this answer."
    )
    # Drop subclass fields: only the base Proposition has a ROS message.
    proposition = decision.propositions[index]
    base_proposition = Proposition(**{field.name: getattr(proposition, field.name) for field in fields(Proposition)})
    return Query(
        0,
        0,
        QueryState.OPEN,
        replace(base_proposition, picture=render_question_image(decision, base_proposition)),
        if_yes,
        if_no,
        0.0,
        0.0,
        explanation,
    )


class QueryLog:
    """All queries so far. A method that changes a query returns it, for the caller to publish."""

    def __init__(self, timeout_s: float) -> None:
        self.queries: dict[int, Query] = {}
        self._timeout_s = timeout_s
        self._revision = 0

    @property
    def pending_query(self) -> Query | None:
        """The query that awaits an answer, if any."""
        latest = self.queries.get(len(self.queries))
        return latest if latest and latest.state is QueryState.OPEN else None

    def open_query(self, query: Query, now: float) -> Query:
        """Assign an id and a deadline to a query from `build_query`, and store it."""
        return self._store_revision(
            replace(query, id=len(self.queries) + 1, asked_s=now, deadline_s=now + self._timeout_s)
        )

    def restore_query(self, query: Query) -> None:
        """Restore a query that was published before a restart."""
        self.queries[query.id] = query
        self._revision = max(self._revision, query.revision)

    def hear(self, answer: Answer, now: float) -> Query | None:
        """Record an answer. A late answer is accepted, and a different one replaces the previous reply."""
        query = self.queries.get(answer.id)
        if query is None:
            log.warning("Ignored an answer to question %d, which has not been asked.", answer.id)
            return None
        if query.reply is answer.reply:
            return None
        # A correction keeps the first answer's timestamp, because it refers to the state at that time.
        closed_s = query.closed_s if query.reply else now
        return self._store_revision(replace(query, state=QueryState.ANSWERED, reply=answer.reply, closed_s=closed_s))

    def expire(self, now: float, *, early: bool = False) -> Query | None:
        """Expire the open query at its deadline, or immediately if `early`."""
        if self.pending_query and (early or now >= self.pending_query.deadline_s):
            return self._store_revision(replace(self.pending_query, state=QueryState.EXPIRED, closed_s=now))
        return None

    def _store_revision(self, query: Query) -> Query:
        self._revision += 1
        self.queries[query.id] = replace(query, revision=self._revision)
        return self.queries[query.id]


class Dialogue(QueryLog):
    """Converts decisions into queries, for an agent that cannot block on the answers."""

    def __init__(
        self, strategy: Strategy, *, cost: float, timeout_s: float, trust: OperatorAccuracyModel | None = None
    ) -> None:
        super().__init__(timeout_s)
        self._strategy = strategy
        self.cost = cost
        self._error_rate = (trust or OperatorAccuracyModel()).error_rate

    def set_cost(self, cost: float) -> None:
        """Set the cost of each later question, in the units of a decision's values."""
        self.cost = cost

    def consider(self, decisions: Iterable[Decision], now: float) -> Query | None:
        """Open the highest-priority question about `decisions`, unless one is open or the strategy selects none."""
        if self.pending_query:
            return None
        # Skip decisions that predate the latest revision: they would ask about what was just answered.
        current_decisions = [
            candidate for candidate in decisions if candidate.propositions and candidate.replies_heard >= self._revision
        ]
        choices = [(choice, decision) for decision in current_decisions if (choice := self._select_question(decision))]
        if not choices:
            return None
        choice, decision = max(choices, key=lambda pair: pair[0].priority)
        return self.open_query(build_query(decision, choice, error_rate=self._error_rate, cost=self.cost), now)

    def _select_question(self, decision: Decision) -> Choice | None:
        response_model = ResponseRateModel()
        for query in self.queries.values():
            response_model.record_question(query.proposition.kind, has_replied=get_boolean_answer(query) is not None)
        probability_by_kind = {
            kind: response_model.estimate_reply_probability(kind)
            for kind in {proposition.kind for proposition in decision.propositions}
        }
        asked_keys = {query.proposition.key for query in self.queries.values()}
        reply_probability = np.array(
            [
                0.0 if proposition.key in asked_keys else probability_by_kind[proposition.kind]
                for proposition in decision.propositions
            ]
        )
        if not reply_probability.any():
            return None
        asked_propositions = tuple(query.proposition for query in self.queries.values())
        choice = self._strategy.choose(
            decision, Context(self.cost, self._error_rate, reply_probability, asked_propositions)
        )
        return (
            choice
            if choice and (isinstance(choice.proposition, Claim) or reply_probability[choice.proposition] > 0)
            else None
        )
