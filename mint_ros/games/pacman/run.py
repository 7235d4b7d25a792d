"""Run Pacman episodes from their settings, and summarize the results."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mint_ros.elicit.choice import Strategy
from mint_ros.errors import InputError
from mint_ros.games import results
from mint_ros.games.live import LiveGame
from mint_ros.games.operators import OperatorSource
from mint_ros.games.pacman.agent import NAMES, Agent, Episode, EpisodeObserver, Oracle
from mint_ros.games.pacman.env import SPACE, PacmanEnv
from mint_ros.games.pacman.settings import EPISODES_PER_AGENT, PacmanSettings, split_seeds
from mint_ros.games.session import Session
from mint_ros.jobs import run_jobs
from mint_ros.learn.pacman_oracle import PacmanOracle
from mint_ros.llm.tally import Tally

MEAN_FIELDS = {
    "mean_return": "total_reward",
    "mean_clipped_return": "clipped_reward",
    "mean_estimated_regret": "estimated_regret",
    "mean_questions": "questions",
}


def run_episodes(
    settings: PacmanSettings,
    *,
    seeds: range | None = None,
    run_on_ros: Callable[[LiveGame], Any] | None = None,
    progress: bool = False,
) -> tuple[list[Episode], dict[str, Tally]]:
    """Run the episodes and write the configured output files.

    Return the episodes and the LLM's outcome counts, if any.
    """
    with Session(settings, SPACE, NAMES) as session:
        oracle = PacmanOracle(settings.weights)
        PacmanEnv()  # a missing emulator is reported once, and not by every worker
        if settings.csv and settings.animation and settings.csv.resolve() == settings.animation.resolve():
            raise InputError("csv and animation: name the same path. Give each its own")
        for name in ("csv", "animation"):
            if path := getattr(settings, name):
                results.check_output_path(path, f"--{name}")
        recorder = None
        if settings.watch or settings.animation:
            from mint_ros.games.pacman.frame_recorder import PacmanFrameRecorder  # slow to import

            recorder = PacmanFrameRecorder(show_window=settings.watch)
        episodes: list[Episode] = []
        seed_batches = split_seeds(settings.seeds if seeds is None else seeds)

        def run_all_seeds(operator: OperatorSource) -> None:
            run_batch = functools.partial(_iterate_episodes, settings, session.strategy, oracle, operator)
            # A human operator, an LLM connection and a frame recorder cannot be passed to worker processes.
            in_process_count = (
                len(seed_batches) if settings.llm_model or not isinstance(operator, str) else int(recorder is not None)
            )
            for seed_batch in seed_batches[:in_process_count]:
                for episode in run_batch(seed_batch, None if episodes else recorder):
                    episodes.append(episode)
            jobs = run_jobs(
                lambda seed_batch: list(run_batch(seed_batch)),
                seed_batches[in_process_count:],
                workers=settings.workers,
                label=f"games, by {EPISODES_PER_AGENT}",
                progress=progress,
            )
            for job_result in jobs:
                if job_result.value is None:
                    raise RuntimeError(job_result.error)
                episodes.extend(job_result.value)

        try:
            session.run(run_all_seeds, run_on_ros)
        finally:
            # Save the episodes completed before an interruption.
            sorted_episodes = sorted(episodes, key=lambda episode: episode.seed)
            if sorted_episodes and settings.csv:
                results.write_csv(settings.csv, sorted_episodes)
            if sorted_episodes and recorder and settings.animation:
                recorder.save(settings.animation)
    return sorted_episodes, session.outcome_counts


def summarize_episodes(episodes: Sequence[Episode]) -> dict[str, Any]:
    """Compute the means, and under `intervals` the 95% confidence interval of each (None for a single episode)."""
    means = {name: results.estimate_field_mean(episodes, field) for name, field in MEAN_FIELDS.items()}
    return {
        "episodes": len(episodes),
        **{name: estimate.value for name, estimate in means.items()},
        "out_of_time": sum(episode.out_of_time for episode in episodes),
        "intervals": {name: estimate.interval for name, estimate in means.items()},
    }


def _iterate_episodes(
    settings: PacmanSettings,
    strategy: Strategy,
    oracle: Oracle,
    operator: OperatorSource,
    seeds: range,
    first_observer: EpisodeObserver | None = None,
) -> Iterator[Episode]:
    agent = Agent(strategy, oracle, cost=settings.question_cost, max_frames=settings.max_frames)
    for seed in seeds:
        yield agent.run_episode(seed, operator, observer=first_observer if seed == seeds[0] else None)
