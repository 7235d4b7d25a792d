"""Our versions of the landmark paper's Tables 1 and 2 and its precision and recall figure."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from matplotlib.figure import Figure

from mint_ros.games.quests.rollout import GAMES, GameConfig, RolloutResult, make_rule_policy, run_rollout
from mint_ros.games.tables.store import Batch, run_batches
from mint_ros.playbook import experiments
from mint_ros.playbook.settings import StudySettings

GAME_CONFIGS = [
    GameConfig(name, count, possession)
    for name, game in GAMES.items()
    for possession in (False, True)
    for count in game.subtask_sequences
]
DISCOVERY_CONFIGS = GameConfig("getout", 4), GameConfig("loot", 4)
METHODS = {"network": "Paper's network\n(states)", "paper": "Paper's network\nand search", "exact": "Exact\n(default)"}


def make_tables(settings: StudySettings, output_directory: Path, workers: int | None) -> tuple[str, dict[str, str]]:
    """Write tables.md. Return its text, and the error of each failed batch.

    An existing `output_directory` is resumed.
    """
    seeds, batches = range(settings.seed, settings.seed + settings.seeds), dict[str, Batch]()
    for game_config in (entry for entry in GAME_CONFIGS if entry.possession):
        batches[_format_batch_name("playbooks", game_config)] = functools.partial(
            experiments.run_learning_experiment, game_config, seeds
        )
    for game_config, seed in product(DISCOVERY_CONFIGS, seeds):
        batches[_format_batch_name(f"landmarks-{seed}", game_config)] = functools.partial(
            experiments.run_discovery_experiment, game_config, seed
        )
    rows, errors = run_batches(batches, output_directory, {"study": "playbooks", **settings.model_dump()}, workers)
    if errors:
        return "", errors
    discovery_results = {
        entry: [row for seed in seeds for row in rows[_format_batch_name(f"landmarks-{seed}", entry)]]
        for entry in DISCOVERY_CONFIGS
    }
    learning_results = {
        entry: rows[_format_batch_name("playbooks", replace(entry, possession=True))][entry.possession]
        for entry in GAME_CONFIGS
    }
    for game_config, entry in learning_results.items():
        (output_directory / f"{_format_batch_name('learned', game_config)}.playbook").write_text(
            entry.text, encoding="utf-8"
        )
    _plot_precision_recall(discovery_results).savefig(output_directory / "landmarks.png", dpi=80)
    text = "\n".join([*_format_score_tables(learning_results, settings), *_format_discovery_table(discovery_results)])
    (output_directory / "tables.md").write_text(text, encoding="utf-8")
    return text, {}


def _format_batch_name(prefix: str, game_config: GameConfig) -> str:
    return f"{prefix}-{game_config.game}-{game_config.subtasks}" + "-no-possession" * (not game_config.possession)


def _format_score_tables(learning_results: dict[GameConfig, SimpleNamespace], settings: StudySettings) -> Iterator[str]:
    @functools.cache
    def evaluate_playbook(game_config: GameConfig, text: str | None) -> RolloutResult:
        game = game_config.create_game(settings.episodes, settings.seed + experiments.EVALUATION_SEED_OFFSET + 1)
        return run_rollout(
            game, make_rule_policy(experiments.parse_playbook_or_reference(game_config, text), settings.episodes)
        )

    def format_return(game: GameConfig, subtasks: int, learned_subtasks: int) -> str:
        """Format the return on `subtasks` subtasks of the playbook that was learned on `learned_subtasks`."""
        if learned_subtasks > subtasks or subtasks not in GAMES[game.game].subtask_sequences:
            return ""
        returns = evaluate_playbook(
            replace(game, subtasks=subtasks), learning_results[replace(game, subtasks=learned_subtasks)].text
        ).returns
        return f"{returns.mean():.2f} ± {returns.std():.2f}"

    counts = (4, 3, 2)
    yield from _format_table(
        "Table 1. Return of learned playbooks, mean ± sd; * is without the possession predicates",
        ["Game", *(f"{count} subtasks" for count in counts)],
        (
            [str(game).partition("/")[0], *(format_return(game, n, n) for n in counts)]
            for game in GAME_CONFIGS
            if game.subtasks == 2
        ),
    )
    yield from _format_table(
        "Table 2. Return when the playbook knows too few subtasks",
        ["Game", *(f"{count} learned" for count in counts)],
        (
            [str(game), *(format_return(game, game.subtasks, count) for count in counts)]
            for game in (GameConfig("getout", 4, False), GameConfig("getout", 3, False))
        ),
    )
    yield from _format_table(
        f"Wins and steps in {settings.episodes} episodes, learned / reference. "
        f"Environment steps to 90% wins: median (range) of {settings.seeds} seeds",
        ["Game", "Wins", "Steps", "Rules to 90%", "PPO to 90%", "Past runs", "Tidying"],
        (
            [
                str(game),
                " / ".join(f"{evaluate_playbook(game, text).won.mean():.1%}" for text in (result.text, None)),
                " / ".join(f"{evaluate_playbook(game, text).steps.mean():.2f}" for text in (result.text, None)),
                _format_median_and_range(result.steps_to_target),
                _format_median_and_range(result.neural_steps_to_target),
                _format_thousands(result.past_steps),
                _format_thousands(result.tidying_steps),
            ]
            for game, result in learning_results.items()
        ),
    )


def _format_thousands(steps: float) -> str:
    return "never" if np.isinf(steps) else f"{steps / 1000:,.0f}k"


def _format_median_and_range(counts: list[int | None]) -> str:
    steps = np.array([np.inf if step_count is None else step_count for step_count in counts])
    return (
        f"{_format_thousands(float(np.median(steps)))} ({_format_thousands(steps.min())} "
        f"to {_format_thousands(steps.max())})"
    )


def _summarize_method(rows: Sequence[SimpleNamespace], method: str) -> tuple[float, float, float]:
    """Return precision, recall and the median CPU time in s. The median excludes the first call's import time."""
    parts = [(row.proposed, row.right, row.wanted, row.cpu_s) for row in rows if row.method == method]
    proposed_count, correct_count, expected_count, _ = np.sum(parts, axis=0)
    return (
        correct_count / proposed_count if proposed_count else 0.0,
        correct_count / expected_count,
        np.median(parts, axis=0)[-1],
    )


def _format_discovery_table(discovery_results: dict[GameConfig, list[SimpleNamespace]]) -> Iterator[str]:
    cells = (
        [str(game), method, f"{precision:.1%}", f"{recall:.1%}", f"{cpu_s * 1000:,.0f}" if cpu_s else ""]
        for game, rows in discovery_results.items()
        for method in dict.fromkeys(row.method for row in rows)
        for precision, recall, cpu_s in [_summarize_method(rows, method)]
    )
    return _format_table("Landmarks", ["Game", "Method", "Precision", "Recall", "CPU ms"], cells)


def _format_table(title: str, header: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    yield f"## {title}\n"
    for row in (header, ["---"] * len(header), *rows):
        yield f"| {' | '.join(row)} |".replace("*", r"\*")
    yield ""


def _plot_precision_recall(discovery_results: dict[GameConfig, list[SimpleNamespace]]) -> Figure:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (game, rows) in zip(
        figure.subplots(1, len(discovery_results), sharey=True), discovery_results.items(), strict=True
    ):
        percentages = 100 * np.array([_summarize_method(rows, method)[:2] for method in METHODS])
        for bar_index, label in enumerate(("Precision", "Recall")):
            bars = axes.bar(
                np.arange(len(METHODS)) + 0.4 * bar_index - 0.2, percentages[:, bar_index], 0.38, label=label
            )
            axes.bar_label(bars, fmt="%.0f%%")
        axes.set(title=str(game), xticks=range(len(METHODS)), xticklabels=METHODS.values(), yticks=[], ylim=(0, 112))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return figure
