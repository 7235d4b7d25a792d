"""The options of `mint-ros minigrid`. Quick to import."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from mint_ros.core.options import CommaSeparated
from mint_ros.games.settings import GameSettings

QUESTION_COST = 0.03  # about a third of a step's cost
RelativeWeight = Annotated[float, Field(ge=0, le=1e6)]


class MiniGridSettings(GameSettings):
    """One run of episodes on one layout."""

    layout: str = Field(default="three", description="a file; none, one, three or five; or generated:OBJECTS:SEED")
    oracle: Literal["exact", "neural"] = Field(default="exact", description="the value estimator for route segments")
    weights: Path | None = Field(
        default=None, description="the neural oracle's weights file (default: the shipped seeds in rotation)"
    )
    question_cost: float = Field(
        default=QUESTION_COST, ge=0, description="the minimum expected gain in reward that justifies a question"
    )
    world: Annotated[tuple[RelativeWeight, ...], Field(min_length=4, max_length=4), CommaSeparated] = Field(
        default=(1, 1, 1, 1),
        description="the true relative frequencies of bonus, penalty, door and slip; the agent assumes equal ones",
    )
    watch: bool = Field(default=False, description="show the first episodes in a window")
    animation: Path | None = Field(default=None, description="a new GIF of the first episodes")
    trees: Path | None = Field(default=None, description="a new directory for the query tree of each question shown")
    shown: int = Field(
        default=3, ge=1, le=100, description="the number of episodes for --watch, --animation and --trees"
    )

    @field_validator("world")
    @classmethod
    def _validate_world(cls, kind_weights: tuple[float, ...]) -> tuple[float, ...]:
        if not any(kind_weights):
            raise ValueError("give at least one kind odds above 0")
        return kind_weights
