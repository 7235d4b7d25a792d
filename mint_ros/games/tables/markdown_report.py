"""Run the episodes that the tables require, and write the tables as Markdown."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from mint_ros.games.results import estimate_field_mean, estimate_mean
from mint_ros.games.tables.rows import LABELS, LAYOUTS, Row, build_minigrid_rows, build_pacman_rows
from mint_ros.games.tables.settings import TablesSettings
from mint_ros.games.tables.store import BatchResults, run_batches
from mint_ros.llm.settings import read_api_key

MAX_QUESTIONS = 4  # in Table 6


def make_tables(
    settings: TablesSettings, output_directory: Path, workers: int | None = None
) -> tuple[str, dict[str, str]]:
    """Write tables.md in `output_directory`. Return its text, and the error of each failed batch."""
    if settings.llm_model:
        read_api_key(settings)  # a missing address or key is reported now, and not by every batch
    columns = {name: build_minigrid_rows(settings, name) for name in LAYOUTS if settings.game != "pacman"}
    pacman_table_rows = build_pacman_rows(settings) if settings.game != "minigrid" else []
    rows = [row for rows in (*columns.values(), pacman_table_rows) for row in rows if not row.skip_reason]
    rows.sort(key=lambda row: row.method in ("dqn", "ppo"))  # their training is slow, so they come last
    batches = {name: batch for row in rows for name, batch in row.batches.items()}
    # These three change no episode
    manifest_settings = settings.model_dump(exclude={"game", "methods", "llm_timeout_s"})
    batch_results, errors = run_batches(batches, output_directory, manifest_settings, workers)
    sections = ["Means, ± half of their 95% intervals. All rows play the same episodes."]
    if columns:
        sections += _format_table_1(settings, columns, batch_results)
    if pacman_table_rows:
        sections += _format_table_2(settings, pacman_table_rows, batch_results)
    if columns:
        sections += _format_table_6(batch_results)
    sections += [f"The language model is {settings.llm_model}."] if settings.llm_model else []
    text = "\n\n".join(sections) + "\n"
    (output_directory / "tables.md").write_text(text, encoding="utf-8")
    return text, errors


def format_markdown_table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """Format `header` and the rows in `lines` as a Markdown table."""
    return "\n".join("| " + " | ".join(cells) + " |" for cells in (header, ["---"] * len(header), *lines))


def _format_cell(row: Row, batch_results: BatchResults, format_episodes: Callable[[list[Any]], str]) -> str:
    if row.skip_reason:
        return "not run"
    if not row.batches.keys() <= batch_results.keys():
        return "failed"
    return format_episodes([episode for name in row.batches for episode in batch_results[name]])


def _format_skip_reasons(rows: Iterable[Row]) -> list[str]:
    reasons = dict.fromkeys(row.skip_reason for row in rows if row.skip_reason)
    return [f"Rows are not run because {', or '.join(reasons)}."] if reasons else []


def _format_table_1(settings: TablesSettings, columns: dict[str, list[Row]], batch_results: BatchResults) -> list[str]:
    def format_episodes(episodes: list[Any]) -> str:
        success, total_reward, regret, questions = (
            estimate_field_mean(episodes, field) for field in ("success", "total_reward", "regret", "questions")
        )
        return f"{success.value:.1%}, {total_reward:.2f}<br>{regret:.3f}, {questions.value:.2f}"

    lines = [
        [LABELS[rows[0].method], *(_format_cell(row, batch_results, format_episodes) for row in rows)]
        for rows in zip(*columns.values(), strict=True)
    ]
    return [
        "## Table 1: MiniGrid",
        f"Success and return, then regret and questions; {settings.episodes} episodes, {settings.oracle} oracle.",
        format_markdown_table(["Method", *LAYOUTS.values()], lines),
        *_format_skip_reasons(columns["none"]),
    ]


def _format_table_2(settings: TablesSettings, rows: list[Row], batch_results: BatchResults) -> list[str]:
    mint_episodes = {
        episode.seed: episode
        for name, episodes in batch_results.items()
        if name.startswith("pacman-mint")
        for episode in episodes
    }
    columns: dict[str, Callable[[Any], float]] = {
        "Clipped return": lambda episode: episode.clipped_reward,
        "The rectangle paid": lambda episode: episode.total_reward - episode.clipped_reward,
        "Both, less `mint`'s": lambda episode: (
            episode.total_reward - mint_episodes[episode.seed].total_reward
            if episode.seed in mint_episodes
            else math.nan
        ),
        "Estimated regret": lambda episode: episode.estimated_regret,
        "Questions": lambda episode: episode.questions,
    }

    def format_metric(row: Row, metric: Callable[[Any], float]) -> str:
        def format_episodes(episodes: list[Any]) -> str:
            result = estimate_mean([metric(episode) for episode in episodes])
            return "" if math.isnan(result.value) else f"{result:.1f}"

        return _format_cell(row, batch_results, format_episodes)

    lines = [[LABELS[row.method], *(format_metric(row, metric) for metric in columns.values())] for row in rows]
    return [
        "## Table 2: Pacman",
        f"{settings.pacman_episodes} games of at most {settings.pacman_frames:,} frames. "
        "The agents see features, where the paper's saw pixels.",
        format_markdown_table(["Method", *columns], lines),
        *_format_skip_reasons(rows),
    ]


def _format_table_6(batch_results: BatchResults) -> list[str]:
    counts = range(MAX_QUESTIONS + 1)
    lines = [
        [
            f"{LAYOUTS[layout]}, {LABELS[strategy]}",
            *(
                f"{estimate_mean([episode.variances[: count + 1][-1] for episode in batch_results[name]]):.3f}"
                for count in counts
            ),
        ]
        for layout in ("five", "three", "one")
        for strategy in ("paper", "mint")
        if (name := f"{layout}-{strategy}") in batch_results
    ]
    return [
        "## Table 6: uncertainty after each question",
        "The variance of the best option's value: a move's for `paper`, a whole route's for `mint`. "
        "An episode with fewer questions keeps its last figure.",
        format_markdown_table(["Questions", *map(str, counts)], lines),
    ]
