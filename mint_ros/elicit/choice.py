"""The input and output types of a strategy, and its protocol."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Protocol, Self, runtime_checkable

from mint_ros.core.geometry import Array
from mint_ros.elicit.claims import Claim
from mint_ros.elicit.messages import Decision, Proposition


@dataclass(frozen=True)
class Context:
    """The parameters and history of questioning, passed to a strategy with each decision."""

    cost: float  # of one question, in the units of the decision's values
    error_rate: float  # probability that a yes or a no is wrong
    reply_chance: Array  # (propositions,) probability of a yes or a no; 0 for those that may not be asked
    asked: tuple[Proposition, ...] = ()  # so far in this mission or episode, answered or not
    asked_now: int = 0  # count since the last move; always 0 on the drone, which does not stop to ask


@dataclass(frozen=True)
class Choice:
    """The proposition to ask. When several decisions are pending, the highest `priority` is asked first."""

    proposition: int | Claim  # index in the decision; a GameDecision also accepts any claim about its gaps
    priority: float = 0.0


ASK_EXPERT = Choice(-1)  # games only: "which move should I make?"


@runtime_checkable
class Strategy(Protocol):
    """Selects the next question. It is instantiated once per mission, or once per run of episodes.

    It may also define any member of `StrategyTraits`.
    """

    def choose(self, decision: Decision, context: Context) -> Choice | None:
        """Return the question to ask now, or None to act without asking."""


@dataclass(frozen=True)
class StrategyTraits:
    """The optional members of a strategy, with their defaults. Only turn-based problems read them."""

    repeatable: bool = False  # `choose` is a pure function of its arguments, so its results may be cached
    prunes: bool = False  # answers eliminate hypotheses, instead of reweighting them by the operator's reliability
    next_move_only: bool = False  # the options must be single moves valued by Q*, even if the game has whole routes
    heard: Callable[[bool], None] | None = None  # called with the answer to the last choice: True for yes

    @classmethod
    def from_strategy(cls, strategy: Strategy) -> Self:
        """Read the current values from `strategy`, which needs no base class."""
        names = (field.name for field in fields(cls))
        return cls(**{name: getattr(strategy, name) for name in names if hasattr(strategy, name)})
