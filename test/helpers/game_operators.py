"""Operators for the games."""

from mint_ros.component import Component
from mint_ros.elicit.messages import Answer, Query, QueryState, Reply


class AlwaysNoOperator(Component):
    """Answers no to every query. Runs on the mission clock, like the drone's operator tools."""

    listens, says = (Query,), (Answer,)

    def __init__(self):
        self.received_queries = []

    def receive(self, message):
        self.received_queries.append(message)

    def step(self, now):
        return [Answer(query.id, Reply.NO) for query in self.received_queries[-1:] if query.state is QueryState.OPEN]
