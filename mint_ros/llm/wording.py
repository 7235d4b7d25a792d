"""Paraphrase a question with an LLM, restricted to edits that preserve its meaning, without blocking the caller."""

import re
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from mint_ros.background import Background
from mint_ros.llm.client import LlmClient
from mint_ros.llm.tally import Tally

# A model cannot be trusted to judge a paraphrase, so it may make only changes that are known to be safe.
OPENERS = ("From what you know,", "As far as you can tell,", "Quick check:", "To help me plan,")
SYNONYMS = (
    ("anyone", "anybody", "someone", "somebody", "there anyone", "there anybody", "there someone", "there a person"),
    ("normally", "usually"),
    ("the way", "the route", "the path"),
    ("blocked", "obstructed"),
    ("near", "close to"),
    ("(about", "(roughly", "(approximately"),
    ("m", "metres", "meters"),
    ("bonus of over", "bonus above", "bonus of more than", "bonus worth more than"),
    ("bonus of under", "bonus below", "bonus of less than", "bonus worth less than"),
    ("penalty of over", "penalty above", "penalty of more than"),
    ("penalty of under", "penalty below", "penalty of less than"),
    ("fails over", "fails more than"),
    ("fails under", "fails less than"),
    ("shut", "closed"),
    ("of tries", "of attempts"),
    ("of these true", "of the following true"),
)
TASK = (
    "Reword a robot's yes/no question so that a busy person can read it at a glance. You may begin with one of the "
    "openers, and swap a phrase for another in its group of synonyms. Keep every other word, in the same order."
)

_CANONICAL_PHRASES = {phrase: group[0] for group in SYNONYMS for phrase in group}
_PHRASE_PATTERN = re.compile(
    rf"(?<![\w-])({'|'.join(map(re.escape, sorted(_CANONICAL_PHRASES, key=len)[::-1]))})(?![\w-])"
)


class _Worded(BaseModel):
    question: str = Field(max_length=500)


def has_same_meaning(original: str, paraphrase: str) -> bool:
    """Return whether the two differ only by an opener, listed synonyms, case and whitespace."""
    return paraphrase.isprintable() and _normalize_question(original) == _normalize_question(paraphrase)


def reword(client: LlmClient, question: str, tally: Tally | None = None) -> str:
    """Return the model's paraphrase if it is valid, else `question`. It blocks; `Wording` is the non-blocking form."""
    used_phrases = {_CANONICAL_PHRASES[phrase] for phrase in _PHRASE_PATTERN.findall(question.lower())}
    data = {
        "openers": OPENERS,
        "synonyms": [group for group in SYNONYMS if group[0] in used_phrases],
        "question": question,
    }
    paraphrase = question

    def request_paraphrase() -> bool:
        nonlocal paraphrase
        paraphrase = " ".join(client.ask(TASK, data, _Worded).question.split())
        return has_same_meaning(question, paraphrase)

    return paraphrase if (tally or Tally()).record_attempt(request_paraphrase) else question


@dataclass
class Wording:
    """Paraphrases questions in the background, and caches them. The caller owns the client, and must close it first."""

    client: LlmClient
    real_time: bool = True
    patience_s: float = 1.0  # timeout for a paraphrase; on a simulated clock, the model's latency
    tally: Tally = field(default_factory=Tally)

    def __post_init__(self) -> None:
        self._background: Background[tuple[str, str]] = Background(real_time=self.real_time)
        self._cache: dict[str, str] = {}
        self._pending_question, self._deadline_s = "", 0.0

    def word(self, question: str, now: float) -> str | None:
        """Return the text to display, or None while it is pending. After the timeout `patience_s`, return `question`.

        With `patience_s` 0 the result is never None, and the paraphrase is used from the question's next occurrence.
        """
        if result := self._background.collect(now):
            self._cache[result[0]] = result[1]
        if question in self._cache:
            return self._cache[question]
        if not self._background.busy:
            self._pending_question, self._deadline_s = question, now + self.patience_s
            self._background.start(
                lambda: (question, reword(self.client, question, self.tally)), now=now, latency_s=self.patience_s
            )
        return None if question == self._pending_question and now < self._deadline_s else question

    def close(self) -> None:
        """Release the worker."""
        self._background.close()


def _normalize_question(question: str) -> str:
    text = " ".join(question.lower().split())
    opener = next((prefix.lower() + " " for prefix in OPENERS if text.startswith(prefix.lower())), "")
    return _PHRASE_PATTERN.sub(lambda match: _CANONICAL_PHRASES[match[0]], text.removeprefix(opener))
