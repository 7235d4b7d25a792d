"""UA-DQN's training configuration. It has no slow imports, because `mint-ros train --help` loads it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mint_ros.core.options import format_flag
from mint_ros.elicit.preset import TABLE_4
from mint_ros.errors import InputError


class TrainingConfig(BaseModel):
    """All hyperparameters of a training run. The defaults are the small preset for Pacman."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    game: Literal["minigrid", "pacman", "pacman-pixels"] = "pacman"
    seed: int = Field(default=0, ge=0, lt=2**32)
    steps: int = Field(default=320_000, ge=1, description="the total number of environment steps")
    environments: int = Field(default=32, ge=1, le=1024, description="the number of parallel environments")
    batch: int = Field(default=256, ge=2, le=65_536, description="the batch size, in transitions")
    replay: int = Field(default=300_000, ge=2048, description="the replay buffer's capacity, in transitions")
    learning_rate: float = Field(default=2e-3, gt=0, description="Adam's initial learning rate")
    final_rate: float = Field(
        default=0.03, ge=0, le=1, description="the final learning rate, as a fraction of the initial one"
    )
    epsilon: float = Field(default=0.03, ge=0, le=1, description="the probability of a random action")
    gamma: float = Field(default=0.99, gt=0, le=1, description="the discount factor")
    quantiles: int = Field(default=16, ge=2, le=512, description="the number of quantiles per return distribution")
    n_step: int = Field(default=5, ge=1, le=100, description="rewards summed before bootstrapping")
    floor: float = Field(
        default=-1000.0, description="the lower bound on returns, which diverge at a blocked passage if gamma is 1"
    )
    target_every: int = Field(default=100, ge=1, description="updates between copies to the target network")
    anchor: float = Field(
        default=1e-7, ge=0, description="the regularisation of the two posterior samples toward their initial weights"
    )
    masked_replay: bool = Field(
        default=False, description="also replay each transition under a random gap (Algorithm 1)"
    )

    def format_command(self) -> str:
        """Return the command line that trains with these settings."""
        arguments, defaults = (
            ["mint-ros train", self.game, f"--seeds {self.seed}"],
            load_preset(self.game, seed=self.seed),
        )
        for name, value in self:
            if value != getattr(defaults, name):
                arguments.append(format_flag(name) if value is True else f"{format_flag(name)} {value}")
        return " ".join(arguments)


_SMALL_MINIGRID = {
    "steps": 64_000,
    "learning_rate": 5e-3,
    "final_rate": 0.002,
    "epsilon": 0.01,
    "gamma": 1.0,  # the oracle's values are plain returns
    "quantiles": 32,
    "n_step": 12,
    "floor": -4.0,
    "target_every": 10,
    "anchor": 1e-8,
}
# Table 4, which has no decay and no n-step returns. Its 5e7 "training episodes" are read as steps.
_PAPER = {
    "steps": TABLE_4.training_episodes,
    "batch": TABLE_4.batch_size,
    "replay": TABLE_4.replay_size,
    "learning_rate": TABLE_4.learning_rate,
    "final_rate": 1.0,
    "epsilon": TABLE_4.epsilon,
    "gamma": TABLE_4.discount,
    "quantiles": TABLE_4.quantiles,
    "n_step": 1,
    "masked_replay": True,
}
_SMALL: dict[str, dict[str, Any]] = {
    "minigrid": _SMALL_MINIGRID,
    "pacman-pixels": {"steps": 10_000_000, "learning_rate": 1e-4, "target_every": 1000},
}
PRESETS = ("small", "paper")


def load_preset(game: str, name: str = "small", **overrides: Any) -> TrainingConfig:
    """Return the preset `name` for `game` with `overrides` applied: `small` (the pretrained weights') or `paper`."""
    if name not in PRESETS:
        raise InputError(f"preset: {name!r} is not known. Use {' or '.join(PRESETS)}")
    try:
        return TrainingConfig(
            **{"game": game, **_SMALL.get(game, {}), **(_PAPER if name == "paper" else {}), **overrides}
        )
    except ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(f"{first_error['loc'][0]}: is {first_error['input']!r}. {first_error['msg']}") from None
