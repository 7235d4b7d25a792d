"""Messages from a domain to MINT, and between MINT and the operator."""

from dataclasses import dataclass
from enum import Enum

from mint_ros.core.geometry import Array, Box, Point
from mint_ros.elicit.value import expected_regret, regrets


class Reply(str, Enum):
    """What an operator can answer."""

    YES = "yes"
    NO = "no"
    UNSURE = "unsure"


class QueryState(str, Enum):
    """The life-cycle state of a query."""

    OPEN = "open"
    ANSWERED = "answered"
    EXPIRED = "expired"


@dataclass(frozen=True)
class Proposition:
    """A fact about the world that a person could be asked."""

    key: str  # the same fact has the same key in every decision
    kind: str
    text: str
    gap: str = ""  # the knowledge gap that it is about
    regions: tuple[Box, ...] = ()
    points: tuple[Point, ...] = ()  # for `blocked`: from where, and to where
    picture: bytes = b""  # JPEG; when empty, the regions are highlighted on the decision's map


@dataclass(frozen=True)
class Decision:
    """A choice among options, under weighted hypotheses about what is not known."""

    values: Array  # (hypotheses, options) float32; more is better
    weights: Array  # (hypotheses,) float32, summing to 1
    masks: Array  # (propositions, hypotheses) bool: where each proposition is true
    propositions: tuple[Proposition, ...]
    options: tuple[str, ...]  # each completes "I will ..."
    t: float = 0.0
    replies_heard: int = 0  # the `revision` of the newest query that the weights take into account
    map: Array | None = None  # (h, w, 3) uint8 RGB, north up
    map_extent: tuple[float, float] = (0.0, 0.0)  # m east and north of the origin that `map` covers

    @property
    def expected_regret(self) -> float:
        """The expected loss of the best option relative to full information, in the units of `values`."""
        return expected_regret(regrets(self.values), self.weights)


@dataclass(frozen=True)
class Query:
    """A question to the operator. It is republished in full whenever its state or reply changes."""

    id: int  # from 1
    revision: int  # sequence number of updates across all queries, from 1
    state: QueryState
    proposition: Proposition  # its picture is filled in
    if_yes: str
    if_no: str
    asked_s: float
    deadline_s: float
    why: str = ""  # the gap tree behind the question, as indented plain text
    reply: Reply | None = None
    closed_s: float = 0.0  # when it was answered, or expired


@dataclass(frozen=True)
class Answer:
    """An operator's reply to the query with this id."""

    id: int
    reply: Reply
