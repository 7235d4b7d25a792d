"""The MINT node's component: receives decisions and answers, and publishes queries."""

import logging
import math
from collections.abc import Iterable

from mint_ros.component import Component
from mint_ros.core.brief import Brief
from mint_ros.core.question_kinds import IS_PERSON, PERSON_IN
from mint_ros.elicit.baselines import Never
from mint_ros.elicit.choice import Choice, Context, Strategy
from mint_ros.elicit.dialogue import Dialogue
from mint_ros.elicit.messages import Answer, Decision, Query, Reply
from mint_ros.elicit.strategies import load_strategy
from mint_ros.messages import Instruction, Phase, Status
from mint_ros.mission.command_state import INSTRUCTION_QUERY_KIND
from mint_ros.mission.dialogue_assistant import DialogueAssistant
from mint_ros.perception.track_merging import LIKELY_CONFIDENCE
from mint_ros.settings import Settings

CORRECTION_PERIOD_S = 0.5  # rate limit, because each correction triggers a replan
# Each answer about the site has little value. They pay off only in sequences longer than a strategy's lookahead.
SITE_ONLY_COST_FACTOR = 0.35

log = logging.getLogger(__name__)


class LikelyDetectionStrategy:
    """Wraps a strategy so that every likely detection is queried, whatever the value of the answer."""

    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy

    def choose(self, decision: Decision, context: Context) -> Choice | None:
        """Return the query about a likely detection, with maximum priority; otherwise the wrapped strategy's choice."""
        if _is_detection_decision(decision) and decision.masks[0] @ decision.weights >= LIKELY_CONFIDENCE:
            return Choice(0, math.inf)
        return self._strategy.choose(decision, context)


class ElicitationComponent(Component):
    """Runs the dialogue of one mission."""

    listens = (Decision, Answer, Status, Instruction)
    says = (Query,)
    recalls = (Query, Answer)
    period_s = 0.1

    def __init__(self, brief: Brief, settings: Settings) -> None:
        strategy = load_strategy(settings.strategy)
        if not isinstance(strategy, Never):
            strategy = LikelyDetectionStrategy(strategy)
        self._dialogue = Dialogue(strategy, cost=settings.question_cost_s, timeout_s=settings.answer_timeout_s)
        self._cost_s = settings.question_cost_s
        self._decisions: list[Decision] = []
        self._answers: dict[int, Answer] = {}
        self._phase = Phase.WAITING
        self._restored_queries: dict[int, Query] = {}
        self._corrected_s = -math.inf
        self._latest_decision: Decision | None = None
        self._assistant = DialogueAssistant(self._dialogue, brief, settings) if settings.llm_model else None

    def receive(self, message: object) -> None:
        match message:
            case Decision():
                self._decisions = [*(decision for decision in self._decisions if decision.t >= message.t), message]
                self._latest_decision = message
            case Answer() if message.id in self._dialogue.queries:
                self._answers[message.id] = message
            case Answer():
                log.warning("Ignored an answer to a question that has not been asked.")
            case Instruction() if self._assistant:
                self._assistant.instruction_parser.enqueue_instruction(message.text)
            case Instruction():
                log.warning("Ignored an instruction: reading it needs llm_model. Mark the area on the map instead.")
            case Status():
                self._phase = message.phase

    def recall(self, message: object) -> None:
        """Restore the dialogue, including any answer that arrived while this node was down."""
        match message:
            case Query():
                self._restored_queries[message.id] = message
                self._dialogue.restore_query(message)
                if message.reply:
                    self._answers.pop(message.id, None)
            case Answer():
                self._answers[message.id] = message

    def step(self, now: float) -> Iterable[object]:
        # A publisher's transient-local history is lost on a restart, so republish the restored queries.
        outgoing: list[Query | None] = [*self._restored_queries.values()]
        dialogue, assistant = self._dialogue, self._assistant
        outgoing += [dialogue.hear(self._answers.pop(query_id), now) for query_id in self._get_due_answer_ids(now)]
        if dialogue.pending_query:
            outgoing.append(dialogue.expire(now, early=not self._is_relevant(dialogue.pending_query.proposition.kind)))
        if assistant:
            outgoing.append(assistant.open_instruction_query(self._latest_decision, now))
        if self._decisions:
            dialogue.set_cost(self._cost_s * (SITE_ONLY_COST_FACTOR if self._operator_knows_only_site() else 1.0))
        relevant_decisions = [
            decision
            for decision in self._decisions
            if all(self._is_relevant(proposition.kind) for proposition in decision.propositions)
        ]
        new_query = dialogue.consider(relevant_decisions, now)
        outgoing.append(assistant.poll_paraphrased_query(new_query, now) if assistant else new_query)
        self._decisions, self._restored_queries = [], {}
        return [query for query in outgoing if query]

    def close(self) -> None:
        if self._assistant:
            self._assistant.close()

    def _is_relevant(self, kind: str) -> bool:
        """Return whether an answer to a query of `kind` is still usable. An instruction may reopen the search."""
        if self._phase is Phase.RETURNING:
            return kind in (INSTRUCTION_QUERY_KIND, IS_PERSON)
        return self._phase is not Phase.LANDED or kind == INSTRUCTION_QUERY_KIND

    def _operator_knows_only_site(self) -> bool:
        """Return whether the operator responds, but has answered UNSURE to every query about a person's location."""
        replies = [query.reply for query in self._dialogue.queries.values() if query.proposition.kind == PERSON_IN]
        return Reply.UNSURE in replies and Reply.YES not in replies and Reply.NO not in replies

    def _get_due_answer_ids(self, now: float) -> list[int]:
        """Return the ids of the answers to process now. First answers are always due; corrections are rate-limited."""
        replies = {query_id: query.reply for query_id, query in self._dialogue.queries.items()}
        correction_ids = {
            query_id for query_id, answer in self._answers.items() if replies.get(query_id) not in (None, answer.reply)
        }
        if now < self._corrected_s + CORRECTION_PERIOD_S:
            return [query_id for query_id in self._answers if query_id not in correction_ids]
        if correction_ids:
            self._corrected_s = now
        return list(self._answers)


def _is_detection_decision(decision: Decision) -> bool:
    return [proposition.kind for proposition in decision.propositions] == [IS_PERSON]
