"""The operator of a game's episode. A scripted one knows the true descriptors, and has the drone's noise profiles."""

from collections.abc import Callable, Sequence
from typing import Protocol

from mint_ros.elicit.consultant import Operator, Question
from mint_ros.elicit.descriptors import Descriptors, Space
from mint_ros.elicit.messages import Reply
from mint_ros.elicit.operators import SimulatedResponder

# The name of a scripted operator, or a factory that creates an episode's operator from its true descriptors.
OperatorSource = str | Callable[[Descriptors], Operator]


class QueryObserver(Protocol):
    """Receives each query while an episode runs."""

    def on_query(self, question: Question, reply: Reply | None) -> None:
        """Handle a query and its reply."""


class EpisodeOperator:
    """The operator of one episode. A `source` that is a name selects a noise profile from `elicit.operators`."""

    def __init__(
        self, source: OperatorSource, seed: int, space: Space, ground_truth: Descriptors, observer: QueryObserver | None
    ) -> None:
        self._responder = SimulatedResponder(source, seed) if isinstance(source, str) else None
        self._answer_question = self._generate_reply if isinstance(source, str) else source(ground_truth)
        self._observer = observer
        self._atoms = space.index(ground_truth)
        self._seed = seed

    def __call__(self, question: Question) -> Reply | None:
        reply = self._answer_question(question)
        if self._observer:
            self._observer.on_query(question, reply)
        return reply

    def recommend_action(self, best_action: int, legal_actions: Sequence[int], key: str = "") -> int | None:
        """Act as Query-A's expert: return `best_action`, another legal action on an error, or None if unsure.

        Only a scripted operator recommends actions.
        """
        response = self._responder.generate_reply("move", key, True) if self._responder else None
        if response is None or response[0] is Reply.UNSURE:
            return None
        other_actions = [action for action in legal_actions if action != best_action]
        return (
            best_action
            if response[0] is Reply.YES or not other_actions
            else other_actions[self._seed % len(other_actions)]
        )

    def _generate_reply(self, question: Question) -> Reply | None:
        assert self._responder
        claim = question.claim
        response = self._responder.generate_reply(claim.kind, claim.key, bool(claim.holds(self._atoms)))
        return response[0] if response else None
