"""Route a game's queries to a human operator, through the same operator interfaces as the drone's queries."""

import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from mint_ros.component import Component
from mint_ros.elicit.consultant import Operator, Question
from mint_ros.elicit.dialogue import QueryLog
from mint_ros.elicit.messages import Answer, Query, Reply
from mint_ros.elicit.terminal import TerminalOperator


class LiveGame(Component):
    """Runs `run_game(operator)` in a worker thread, which blocks on each query while the component keeps stepping.

    `result` is the future for the return value of `run_game`. `paraphrase` may rewrite the text of each query.
    """

    listens = (Answer,)
    says = (Query,)
    period_s = 0.05

    def __init__(
        self, run_game: Callable[[Operator], Any], *, timeout_s: float, paraphrase: Callable[[str], str] = str
    ) -> None:
        self.result: Future[Any] = Future()
        self._paraphrase = paraphrase
        self._query_log = QueryLog(timeout_s)
        self._pending_queries: queue.SimpleQueue[Query] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[Reply | None] = queue.SimpleQueue()
        self._answers: list[Answer] = []
        # A daemon, so that a game which is waiting for an answer does not keep a stopped process alive.
        self._thread = threading.Thread(target=self._run_game, args=(run_game,), daemon=True)

    def receive(self, message: object) -> None:
        # The game has already acted on every earlier query, so a late answer to one is discarded.
        if isinstance(message, Answer) and (query := self._query_log.pending_query) and message.id == query.id:
            self._answers.append(message)

    def step(self, now: float) -> Iterable[object]:
        if self._thread.ident is None:
            self._thread.start()
        closed_query = self._query_log.hear(self._answers[-1], now) if self._answers else self._query_log.expire(now)
        self._answers = []
        if closed_query:
            self._replies.put(closed_query.reply)
            return [closed_query]
        return [] if self._pending_queries.empty() else [self._query_log.open_query(self._pending_queries.get(), now)]

    def _ask_operator(self, question: Question) -> Reply | None:
        proposition = question.query.proposition
        self._pending_queries.put(
            replace(question.query, proposition=replace(proposition, text=self._paraphrase(proposition.text)))
        )
        return self._replies.get()

    def _run_game(self, run_game: Callable[[Operator], Any]) -> None:
        try:
            self.result.set_result(run_game(self._ask_operator))
        except BaseException as error:
            self.result.set_exception(error)


def play_at_terminal(game: LiveGame) -> Any:
    """Run `game` to completion with its queries answered on stdin, and return its result. Does not require ROS."""
    terminal = TerminalOperator()
    while not game.result.done():
        for publisher, subscriber in ((game, terminal), (terminal, game)):
            for message in publisher.step(time.monotonic()):
                subscriber.receive(message)
        time.sleep(game.period_s)
    return game.result.result()
