"""The rows of the tables, and the episode batches of each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from mint_ros.games.minigrid.agent import Episode, run_full_information_episode
from mint_ros.games.minigrid.full_information_agent import FullInformationAgent
from mint_ros.games.minigrid.layout import read_layout
from mint_ros.games.minigrid.rules import MazeState
from mint_ros.games.minigrid.run import run_episodes
from mint_ros.games.minigrid.settings import MiniGridSettings
from mint_ros.games.pacman.settings import split_seeds
from mint_ros.games.settings import GameSettings
from mint_ros.games.tables.settings import TablesSettings
from mint_ros.games.tables.store import Batch
from mint_ros.llm.client import LlmClient
from mint_ros.llm.player import play_alone
from mint_ros.llm.settings import LlmSettings

LAYOUTS = {"none": "No objects", "one": "1 object", "three": "3 objects", "five": "5 objects"}
STRATEGIES = ("never", "ask-all", "confidence", "query-a", "paper-limited", "paper", "mint")
LABELS = {
    "llm": "LLM alone",
    "dqn": "DQN",
    "ppo": "PPO",
    "never": "`never`",
    "ask-all": "`ask-all`",
    "confidence": "`confidence`",
    "query-a": "Query-A",
    "paper-limited": "`paper`, Limited",
    "paper": "`paper`, Standard",
    "mint": "`mint`",
    "paper-llm": "`paper`, LLM curating and answering",
    "all-knowing": "Knows everything",
}
NO_MODEL_REASON = "no model is named"


@dataclass(frozen=True)
class Row:
    """One method on one layout, or on Pacman. Its episodes are those of all its batches."""

    method: str
    batches: dict[str, Batch]
    skip_reason: str = ""  # empty if the row is run


def build_minigrid_rows(settings: TablesSettings, layout: str) -> list[Row]:
    """Build the rows of Table 1 for the column of `layout`."""
    seeds = GameSettings(seed=settings.seed, episodes=settings.episodes).seeds
    llm_settings = settings.model_dump(include=set(LlmSettings.model_fields))
    common_settings = {
        "layout": layout,
        "oracle": settings.oracle,
        "episodes": settings.episodes,
        "seed": settings.seed,
    }
    llm_skip_reason = "" if settings.llm_model else NO_MODEL_REASON
    llm_batch = partial(run_minigrid_batch, **common_settings, **llm_settings, strategy="paper", operator="llm")
    rows = [
        Row(
            "llm",
            {f"{layout}-llm": partial(_run_llm_batch, LlmSettings(**llm_settings), layout, seeds)},
            llm_skip_reason,
        ),
        *_build_baseline_rows(settings, layout, seeds),
        *(
            Row(name, {f"{layout}-{name}": partial(run_minigrid_batch, **common_settings, strategy=name)})
            for name in STRATEGIES
        ),
        Row("paper-llm", {f"{layout}-paper-llm": llm_batch}, llm_skip_reason),
        Row("all-knowing", {f"{layout}-all-knowing": partial(_run_full_information_batch, layout, seeds)}),
    ]
    return _filter_methods(settings, rows)


def build_pacman_rows(settings: TablesSettings) -> list[Row]:
    """Build the rows of Table 2."""
    seeds = GameSettings(seed=settings.seed, episodes=settings.pacman_episodes).seeds
    run_batch = partial(_run_pacman_batch, max_frames=settings.pacman_frames)
    rows = _build_baseline_rows(settings, "pacman", seeds)
    rows += [
        Row(
            name,
            {
                f"pacman-{name}-{batch_index}": partial(run_batch, name, seed_batch)
                for batch_index, seed_batch in enumerate(split_seeds(seeds))
            },
        )
        for name in (*STRATEGIES, "all-knowing")
    ]
    if not find_spec("ale_py"):
        return [replace(row, skip_reason="ale-py is not installed") for row in rows]
    return _filter_methods(settings, rows)


def run_minigrid_batch(**settings: Any) -> list[Episode]:
    """Run the episodes specified by the MiniGridSettings fields in `settings`."""
    return run_episodes(MiniGridSettings(**settings))[0]


def _filter_methods(settings: TablesSettings, rows: list[Row]) -> list[Row]:
    requested_methods = settings.methods or LABELS
    return [
        row if row.method in requested_methods else replace(row, skip_reason="--methods leaves them out")
        for row in rows
    ]


def _build_baseline_rows(settings: TablesSettings, environment_name: str, seeds: range) -> list[Row]:
    """Build the DQN and PPO rows, with the episode `seeds` partitioned among the training seeds."""
    training_seed_count = min(settings.training_seeds, len(seeds))
    dependency_error = "" if find_spec("stable_baselines3") else "Stable-Baselines3 is not installed"
    return [
        Row(
            name,
            {
                f"{environment_name}-{name}-{batch_index}": partial(
                    _run_baseline_batch,
                    settings,
                    name,
                    environment_name,
                    seeds[batch_index::training_seed_count],
                    batch_index,
                )
                for batch_index in range(training_seed_count)
            },
            dependency_error if training_seed_count else "no training seeds",
        )
        for name in ("dqn", "ppo")
    ]


def _run_baseline_batch(
    settings: TablesSettings, algorithm: str, environment_name: str, seeds: range, training_seed: int
) -> Sequence[Any]:
    from mint_ros.learn import baselines  # torch is slow to import

    if environment_name == "pacman":
        return baselines.play_pacman(algorithm, seeds, training_seed=training_seed, max_frames=settings.pacman_frames)
    return baselines.play_minigrid(algorithm, read_layout(environment_name), seeds, training_seed=training_seed)


def _run_pacman_batch(method: str, seeds: range, *, max_frames: int) -> Sequence[Any]:
    from mint_ros.games.pacman import evaluate  # ale-py is optional

    if method == "all-knowing":
        return evaluate.run_full_information_episodes(seeds, max_frames=max_frames)
    return evaluate.play_games(method, seeds, workers=1, max_frames=max_frames)


def _run_full_information_batch(layout_name: str, seeds: range) -> list[Episode]:
    layout = read_layout(layout_name)
    return [run_full_information_episode(layout, seed) for seed in seeds]


def _run_llm_batch(llm_settings: LlmSettings, layout_name: str, seeds: range) -> list[Episode]:
    layout, episodes = read_layout(layout_name), []
    with LlmClient(llm_settings) as client:
        for seed in seeds:
            maze = MazeState(layout, seed)
            optimal_return, total_reward = FullInformationAgent(maze).expected_return, play_alone(client, maze)
            episodes.append(
                Episode(
                    seed,
                    maze.won,
                    total_reward,
                    optimal_return - total_reward,
                    optimal_return - total_reward,
                    0,
                    maze.step_count,
                )
            )
    return episodes
