"""Python API for evaluating strategies on Pacman."""

from typing import Any

from mint_ros.elicit.baselines import Never
from mint_ros.games.pacman.agent import Agent, Episode
from mint_ros.games.pacman.run import run_episodes
from mint_ros.games.pacman.settings import MAX_FRAMES, PacmanSettings
from mint_ros.learn.pacman_oracle import PacmanOracle


def play_games(strategy: str, seeds: range, **options: Any) -> list[Episode]:
    """Run one episode per seed, in order. `options` are those of `mint-ros pacman`, such as `operator="fallible"`."""
    return run_episodes(PacmanSettings(strategy=strategy, **options), seeds=seeds)[0]


def run_full_information_episodes(seeds: range, *, max_frames: int = MAX_FRAMES) -> list[Episode]:
    """Run one episode per seed with the pretrained network, conditioned on the rectangle's true descriptor."""
    agent = Agent(Never(), PacmanOracle(), max_frames=max_frames, full_information=True)
    return [agent.run_episode(seed) for seed in seeds]
