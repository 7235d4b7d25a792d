"""The protocol of an operator plugin, and the component that runs one."""

from abc import abstractmethod
from typing import ClassVar, Protocol

from mint_ros.component import Component
from mint_ros.elicit.messages import Answer, Query, QueryState, Reply
from mint_ros.messages import Status


class Operator(Protocol):
    """Answers the drone's queries. It is constructed with `(brief, settings)`. A subclass inherits the defaults."""

    uses_ground_truth: ClassVar[bool] = False  # if True, it is constructed with the Scenario instead of the Brief

    @abstractmethod
    def answer_query(self, query: Query, status: Status | None, now: float) -> Reply | None:
        """Return the reply, or None to be called again in the next step, also after the query has expired.

        `status` is the mission's latest, if any, and `now` is the mission time (s). It must not block.
        """

    def close(self) -> None:
        """Release resources. Called once, also after an interruption."""


class OperatorComponent(Component):
    """Polls an operator with each query, oldest first, until it replies."""

    listens = (Query, Status)
    says = (Answer,)

    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        self._status: Status | None = None
        self._unanswered_queries: dict[int, Query] = {}  # the latest revision, by id
        self._answered_ids: set[int] = set()

    def receive(self, message: object) -> None:
        if isinstance(message, Status):
            self._status = message
        elif isinstance(message, Query):
            is_new = message.state is QueryState.OPEN and message.id not in self._answered_ids
            if is_new or message.id in self._unanswered_queries:
                self._unanswered_queries[message.id] = message

    def step(self, now: float) -> list[Answer]:
        answers = [
            Answer(query.id, Reply(reply))
            for query in self._unanswered_queries.values()
            if (reply := self._operator.answer_query(query, self._status, now)) is not None
        ]
        for answer in answers:
            self._answered_ids.add(answer.id)
            del self._unanswered_queries[answer.id]
        return answers

    def close(self) -> None:
        self._operator.close()
