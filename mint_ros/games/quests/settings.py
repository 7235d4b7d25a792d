"""The options of `mint-ros getout` and `mint-ros loot`. Quick to import."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field


class GameConfigSettings(BaseModel):
    """The options that select a game's configuration."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    subtasks: int = Field(default=4, description="2, 3 or 4 in GetOut; 2 or 4 in Loot")
    no_possession: bool = Field(default=False, description="omit the predicates have and opened")
    seed: int = Field(default=0, ge=0, lt=2**30, description="the same seed gives the same result")


class QuestSettings(GameConfigSettings):
    """One run of episodes."""

    playbook: Path | None = Field(default=None, description="a playbook file (default: the reference playbook)")
    episodes: int = Field(default=500, ge=1, le=10_000, description="the number of episodes, run as one batch")
    animation: Path | None = Field(default=None, description="a new GIF of the first episode")
    watch: bool = Field(default=False, description="show the first episode in a window")
    past_runs: Path | None = Field(
        default=None, description="instead, write a new neural agent's first 50 successes and 500 failures here"
    )
    ros: bool = Field(default=False, description="instead, run as a ROS node, one episode after another")
    remote: bool = Field(default=False, description="as a node, take each action from game/action")
    namespace: str = Field(default="", description="the node's ROS namespace")
