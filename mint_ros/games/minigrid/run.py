"""Run maze episodes from their settings, and summarize the results."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mint_ros.core.statistics import compute_binomial_interval
from mint_ros.elicit.choice import Strategy
from mint_ros.elicit.consultant import Question
from mint_ros.elicit.descriptors import Space
from mint_ros.elicit.messages import Reply
from mint_ros.errors import InputError
from mint_ros.games import results
from mint_ros.games.live import LiveGame
from mint_ros.games.minigrid.agent import Agent, Episode
from mint_ros.games.minigrid.generate import generate_layout
from mint_ros.games.minigrid.layout import Layout, read_layout
from mint_ros.games.minigrid.oracle import ExactOracle, Oracle
from mint_ros.games.minigrid.rules import SPACE, MazeState
from mint_ros.games.minigrid.settings import MiniGridSettings
from mint_ros.games.operators import OperatorSource
from mint_ros.games.session import Session
from mint_ros.games.settings import HUMAN_OPERATORS
from mint_ros.llm.tally import Tally

MEAN_FIELDS = {
    "mean_return": "total_reward",
    "mean_regret": "regret",
    "mean_regret_less_luck": "regret_less_luck",
    "mean_questions": "questions",
}


def run_episodes(
    settings: MiniGridSettings, *, run_on_ros: Callable[[LiveGame], Any] | None = None, progress: bool = False
) -> tuple[list[Episode], dict[str, Tally]]:
    """Run the episodes and write the configured output files.

    Return the episodes and the LLM's outcome counts, if any.
    """
    layout, true_space = resolve_layout(settings.layout), Space(shares=settings.world)
    with Session(settings, SPACE, layout.names) as session:
        outputs = {name: path for name in ("csv", "animation", "trees") if (path := getattr(settings, name))}
        if len({path.resolve() for path in outputs.values()}) < len(outputs):
            raise InputError(f"{' and '.join(outputs)}: two of them name the same path. Give each its own")
        for name, path in outputs.items():
            results.check_output_path(path, f"--{name}")
        agent = Agent(layout, session.strategy, *create_oracles(layout, settings), cost=settings.question_cost)
        visualizer = (
            _EpisodeVisualizer(settings, session.strategy) if settings.watch or outputs.keys() - {"csv"} else None
        )
        episodes: list[Episode] = []

        def run_all_seeds(operator: OperatorSource) -> None:
            quiet = not progress or settings.operator in HUMAN_OPERATORS
            for seed in tqdm(settings.seeds, desc="episodes", unit="", delay=2, leave=False, disable=quiet or None):
                observer = visualizer if len(episodes) < settings.shown else None
                episodes.append(agent.run_episode(seed, operator, true_space=true_space, observer=observer))

        try:
            session.run(run_all_seeds, run_on_ros)
        finally:
            # Save the episodes completed before an interruption.
            if episodes and settings.csv:
                results.write_csv(settings.csv, list(episodes))
            if episodes and visualizer and settings.animation:
                visualizer.recorder.save(settings.animation)
    return episodes, session.outcome_counts


def summarize_episodes(episodes: Sequence[Episode]) -> dict[str, Any]:
    """Compute the means, and under `intervals` the 95% confidence interval of each (None for a single episode)."""
    success_count = sum(episode.success for episode in episodes)
    means = {name: results.estimate_field_mean(episodes, field) for name, field in MEAN_FIELDS.items()}
    intervals = {name: estimate.interval for name, estimate in means.items()}
    return {
        "episodes": len(episodes),
        "success_rate": success_count / len(episodes),
        **{name: estimate.value for name, estimate in means.items()},
        "intervals": {"success_rate": compute_binomial_interval(success_count, len(episodes)), **intervals},
    }


def resolve_layout(name: str) -> Layout:
    """Load the layout for `name`: a file path, a built-in layout's name, or generated:OBJECTS:SEED."""
    if not name.startswith("generated") or Path(name).is_file():
        return read_layout(name)
    if not (match := re.fullmatch(r"generated:([0-9]):([0-9]{1,9})", name)):
        raise InputError(f"layout: is {name!r}. Give 0 to 9 objects and a seed, as in generated:3:42")
    return generate_layout(int(match[2]), int(match[1]))


def create_oracles(layout: Layout, settings: MiniGridSettings) -> list[Oracle]:
    """Create the exact oracle, the user's network, or one pretrained network per training seed."""
    if settings.oracle == "exact":
        if settings.weights:
            raise InputError("weights: the exact oracle has none. Add --oracle neural")
        return [ExactOracle(layout)]

    from mint_ros.learn import weights  # torch is slow to import
    from mint_ros.learn.minigrid_oracle import NeuralOracle

    paths = [settings.weights] if settings.weights else weights.list_pretrained_weights("minigrid")
    return [NeuralOracle(layout, path) for path in paths]


class _EpisodeVisualizer:
    """Records the frames of the observed episodes, and plots the decision tree of each query."""

    def __init__(self, settings: MiniGridSettings, strategy: Strategy) -> None:
        from mint_ros.games.minigrid.rendering import FrameRecorder  # slow to import

        self.recorder = FrameRecorder(show_window=settings.watch)
        self._tree_directory, self._strategy = settings.trees, strategy
        self._episode_number = self._question_number = 0

    def on_step(self, maze: MazeState, direction: int) -> None:
        if not maze.step_count:
            self._episode_number, self._question_number = self._episode_number + 1, 0
        self.recorder.on_step(maze, direction)

    def on_query(self, question: Question, reply: Reply | None) -> None:
        self.recorder.on_query(question, reply)
        self._question_number += 1
        if self._tree_directory:
            from mint_ros.elicit.drawing import draw, sketch_question

            self._tree_directory.mkdir(exist_ok=True)
            path = self._tree_directory / f"episode-{self._episode_number}-question-{self._question_number}.png"
            draw(sketch_question(question, self._strategy), path)
