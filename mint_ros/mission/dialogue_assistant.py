"""The LLM's roles in the drone's dialogue: paraphrasing questions, and parsing the operator's instructions."""

from dataclasses import replace

from mint_ros.core.brief import Brief
from mint_ros.elicit.dialogue import QueryLog
from mint_ros.elicit.messages import Decision, Query, QueryState
from mint_ros.elicit.question_image import render_question_image
from mint_ros.llm.client import LlmClient
from mint_ros.llm.wording import Wording
from mint_ros.mission.instruction_parser import InstructionParser
from mint_ros.settings import Settings


class DialogueAssistant:
    """Runs both LLM tasks in the background; no method blocks on the model."""

    def __init__(self, query_log: QueryLog, brief: Brief, settings: Settings) -> None:
        self._query_log = query_log
        self._client = LlmClient(settings)
        self._paraphraser = Wording(self._client, real_time=settings.real_time)
        self.instruction_parser = InstructionParser(self._client, brief, real_time=settings.real_time)
        self._delayed_query: Query | None = None

    def open_instruction_query(self, map_decision: Decision | None, now: float) -> Query | None:
        """Open a query to confirm the next instruction, drawn on the map of `map_decision`, unless one
        is already open.
        """
        if self._query_log.pending_query or not (proposition := self.instruction_parser.poll_proposition(now)):
            return None
        proposition = replace(
            proposition, picture=render_question_image(map_decision, proposition) if map_decision else b""
        )
        consequences = "I will search that area first.", "I will search on as planned."
        return self._query_log.open_query(Query(0, 0, QueryState.OPEN, proposition, *consequences, 0.0, 0.0), now)

    def poll_paraphrased_query(self, query: Query | None, now: float) -> Query | None:
        """Delay a newly opened `query`, and return it once it is paraphrased or the paraphrase times out."""
        delayed_query = self._delayed_query = query or self._delayed_query
        if delayed_query is None or self._query_log.queries[delayed_query.id] is not delayed_query:  # closed meanwhile
            return None
        if (text := self._paraphraser.word(delayed_query.proposition.text, now)) is None:
            return None
        deadline_s = now + delayed_query.deadline_s - delayed_query.asked_s
        delayed_query = replace(
            delayed_query, proposition=replace(delayed_query.proposition, text=text), asked_s=now, deadline_s=deadline_s
        )
        self._query_log.restore_query(delayed_query)
        self._delayed_query = None
        return delayed_query

    def close(self) -> None:
        """Cancel pending requests and release the workers."""
        self._client.close()
        self._paraphraser.close()
        self.instruction_parser.close()
