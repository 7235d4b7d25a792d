"""Count the outcomes of validating an LLM's replies."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from mint_ros.llm.client import BadReply, LlmUnavailable

log = logging.getLogger(__name__)


@dataclass
class Tally:
    """The outcomes of one kind of request. Each request counts once."""

    right: int = 0
    wrong: int = 0  # well formed, but it failed the check
    malformed: int = 0  # truncated, refused, or failed schema validation
    no_reply: int = 0  # the server was unreachable, rejected the request or timed out

    @property
    def total(self) -> int:
        """The number of requests."""
        return self.right + self.wrong + self.malformed + self.no_reply

    def __str__(self) -> str:
        failure_summary = f"{self.wrong} wrong, {self.malformed} malformed, {self.no_reply} with no reply"
        return f"{self.right} of {self.total} right ({failure_summary})"

    def record_malformed_reply(self) -> None:
        """Count a request that raised BadReply."""
        self.malformed += 1

    def record_attempt(self, attempt: Callable[[], bool]) -> bool:
        """Run `attempt`, which requests and checks a reply, and count its outcome. Return False on an LlmError."""
        try:
            is_correct = attempt()
        except BadReply:
            self.record_malformed_reply()
            return False
        except LlmUnavailable as error:
            if not self.no_reply:
                log.warning("Carrying on without the model's help. %s", error)
            self.no_reply += 1
            return False
        self.right += is_correct
        self.wrong += not is_correct
        return is_correct
