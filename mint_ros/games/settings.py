"""The options that every game with an operator takes. Quick to import."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from mint_ros.llm.settings import LlmSettings

MAX_EPISODES = 1_000_000
HUMAN_OPERATORS = ("terminal", "ros")


class GameSettings(LlmSettings):
    """Each game adds its own fields, and may override these defaults."""

    strategy: str = Field(
        default="mint",
        description="the question strategy: mint, paper, paper-limited, never, ask-all, confidence, query-a or "
        "module:Class; parameters follow the name, as in paper@depth=3",
    )
    operator: Literal["truthful", "fallible", "local", "contrary", "silent", "llm", "terminal", "ros"] = Field(
        default="truthful", description="the source of answers; ros is any subscriber to mint/queries"
    )
    episodes: int = Field(default=100, ge=1, le=MAX_EPISODES, description="the number of episodes")
    seed: int = Field(default=0, ge=0, lt=2**31, description="the same seed gives every strategy the same episodes")
    csv: Path | None = Field(default=None, description="a new CSV file, with one row per episode")
    namespace: str = Field(default="", description="the ROS namespace, for the operator ros")
    answer_timeout_s: float = Field(
        default=60.0, gt=0, description="the timeout of a question to a human operator, in s"
    )

    @property
    def seeds(self) -> range:
        """The episode seeds. The ranges of different `seed` values are disjoint."""
        return range(self.seed * MAX_EPISODES, self.seed * MAX_EPISODES + self.episodes)
