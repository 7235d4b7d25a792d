"""The options of `mint-ros tables`. Quick to import."""

from typing import Annotated, Literal

from pydantic import Field

from mint_ros.core.options import CommaSeparated
from mint_ros.games.pacman.settings import MAX_FRAMES
from mint_ros.games.settings import MAX_EPISODES
from mint_ros.llm.settings import LlmSettings

Method = Literal[
    "llm", "dqn", "ppo", "never", "ask-all", "confidence", "query-a", "paper-limited", "paper", "mint", "paper-llm",
    "all-knowing",
]  # fmt: skip


class TablesSettings(LlmSettings):
    """All settings that affect the results."""

    game: Literal["both", "minigrid", "pacman"] = Field(
        default="both", description="the games to run; Table 2 needs pacman"
    )
    methods: Annotated[tuple[Method, ...], CommaSeparated] = Field(
        default=(), description="only these rows, as in mint,paper,dqn; others can be added to the directory later"
    )
    episodes: int = Field(default=500, ge=1, le=MAX_EPISODES, description="the number of episodes per MiniGrid cell")
    pacman_episodes: int = Field(
        default=100, ge=1, le=MAX_EPISODES, description="the number of episodes per Pacman row"
    )
    pacman_frames: int = Field(default=MAX_FRAMES, ge=300, description="the frame limit of a game, at 60 frames/s")
    training_seeds: int = Field(
        default=5, ge=0, le=100, description="the number of DQN and PPO training runs; 0 skips them"
    )
    oracle: Literal["neural", "exact"] = Field(default="neural", description="the value estimator for MiniGrid")
    seed: int = Field(default=0, ge=0, lt=2**31, description="the seed of the episodes, which all rows share")
