"""The options of `mint-ros pacman`. Quick to import."""

from pathlib import Path

from pydantic import Field

from mint_ros.games.settings import MAX_EPISODES, GameSettings

QUESTION_COST = 0.3
MAX_FRAMES = 108_000  # as in ALE/Pacman-v5: half an hour
EPISODES_PER_AGENT = 5


def split_seeds(seeds: range) -> list[range]:
    """Split `seeds` into one batch per agent.

    An agent learns its operator's accuracy across episodes, so the batches must not depend on the worker count.
    """
    return [
        seeds[start_index : start_index + EPISODES_PER_AGENT]
        for start_index in range(0, len(seeds), EPISODES_PER_AGENT)
    ]


class PacmanSettings(GameSettings):
    """One run of games."""

    episodes: int = Field(default=10, ge=1, le=MAX_EPISODES, description="the number of games")
    weights: Path | None = Field(
        default=None, description="a weights file from `mint-ros train` (default: the shipped one)"
    )
    question_cost: float = Field(
        default=QUESTION_COST, ge=0, description="the minimum expected gain in points that justifies a question"
    )
    max_frames: int = Field(default=MAX_FRAMES, ge=300, description="the frame limit of a game, at 60 frames/s")
    workers: int | None = Field(
        default=None, ge=1, description="the number of worker processes (default: one per core)"
    )
    watch: bool = Field(default=False, description="show the first game in a window")
    animation: Path | None = Field(default=None, description="a new GIF of the first game's first minute")
