"""The options of `mint-ros learn-playbook` and `mint-ros playbook-tables`. Quick to import."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from mint_ros.games.quests.settings import GameConfigSettings
from mint_ros.llm.settings import LlmSettings

TRAINING_STEPS = 100_000


class LearningSettings(GameConfigSettings, LlmSettings):
    """How one playbook is learned."""

    out: Path | None = Field(default=None, description="a new file for the playbook (default: print it only)")
    runs: Path | None = Field(
        default=None, description="past runs as JSON Lines (default: collected from a new neural agent)"
    )
    steps: int = Field(default=TRAINING_STEPS, ge=1, le=10**8, description="environment steps to train the weights")
    refinements: int = Field(
        default=1, ge=0, le=10, description="the maximum number of LLM refinements of a subtask's rules"
    )


class StudySettings(BaseModel):
    """All settings that affect the tables."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    episodes: int = Field(default=500, ge=2, le=10_000, description="the number of episodes per score")
    seeds: int = Field(
        default=5, ge=1, le=100, description="the number of seeds for the landmark and learning-step results"
    )
    seed: int = Field(default=0, ge=0, lt=2**30, description="the first seed")
