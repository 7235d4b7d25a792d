"""Regret against questions for every strategy across its settings, and `mint` against `paper` on paired episodes.

python benchmarks/minigrid.py DIR, which resumes a stopped run and gets regret.png.
"""

import argparse
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from mint_ros.games.minigrid.settings import QUESTION_COST
from mint_ros.games.results import estimate_field_mean, estimate_mean
from mint_ros.games.tables.markdown_report import format_markdown_table
from mint_ros.games.tables.rows import run_minigrid_batch
from mint_ros.games.tables.store import run_batches

SEED = 100  # settings are chosen on seeds below 10
# Each condition is a list of runs among which its episodes are divided.
CONDITIONS = {
    "three objects": [{"layout": "three"}],
    "five objects": [{"layout": "five"}],
    "10 generated layouts": [{"layout": f"generated:{3 + n % 3}:{SEED + n}", "seed": SEED + n} for n in range(10)],
    "three objects, wrong prior": [{"layout": "three", "world": (1, 4, 4, 1)}],
    "three objects, fallible": [{"layout": "three", "operator": "fallible"}],
    "five objects, fallible": [{"layout": "five", "operator": "fallible"}],
}
PLOTTED_CONDITIONS = list(CONDITIONS)[:4]
CURVES = {  # each point is a strategy and the cost of a question, which only mint and confidence use
    "mint": [("mint", cost) for cost in (0.015, QUESTION_COST, 0.045, 0.07, 0.12)],
    "mint, one object a question": [("mint@pairs=false", cost) for cost in (QUESTION_COST, 0.07)],
    "paper": [(name, QUESTION_COST) for name in ("paper@spread_weight=0.25", "paper@spread_weight=0.5", "paper")],
    "paper, no boundary stop": [("paper@boundary_stop=false", QUESTION_COST)],
    "paper, Limited": [(name, QUESTION_COST) for name in ("paper-limited@per_gap=1", "paper-limited")],
    "confidence": [(f"confidence@miss={miss}", QUESTION_COST) for miss in (0.05, 0.1, 0.25)],
    "query-a": [(f"query-a@variance={variance}", QUESTION_COST) for variance in (0.05, 0.2, 0.5)],
    "ask-all": [(f"ask-all@settled={settled}", QUESTION_COST) for settled in (0.1, 0.3)],
    "never": [("never", QUESTION_COST)],
}
COMPARED_STRATEGIES = (("mint", QUESTION_COST), ("paper", QUESTION_COST))


def build_batches(condition: str, strategy: str, cost: float, episode_count: int) -> dict:
    runs = CONDITIONS[condition]
    common = {"seed": SEED, "strategy": strategy, "question_cost": cost, "episodes": max(1, episode_count // len(runs))}
    return {
        f"{condition} {strategy} {cost} {run_index}": partial(run_minigrid_batch, **common | run)
        for run_index, run in enumerate(runs)
    }


def plot_regret_curves(get_episodes, path: Path) -> None:
    figure = Figure(figsize=(10, 6.8), layout="constrained")
    panels = figure.subplots(2, 2).ravel()
    for axes, condition in zip(panels, PLOTTED_CONDITIONS, strict=True):
        for label, settings in CURVES.items():
            runs = [get_episodes(condition, *configuration) for configuration in settings]
            points = [
                (estimate_field_mean(run, "questions").value, *estimate_field_mean(run, "regret_less_luck"))
                for run in runs
            ]
            questions, regret, half_width = zip(*points, strict=True)
            axes.errorbar(questions, regret, half_width, marker="o", markersize=4, elinewidth=0.6, label=label)
        axes.set(title=condition, xlabel="questions", ylabel="regret less luck")
        axes.set_yscale("symlog", linthresh=0.02, linscale=0.4)
        axes.set_yticks(ticks := [0, 0.02, 0.05, 0.1, 0.2, 0.5, 1], map(str, ticks))
        # A query-a that seldom asks can oscillate until the episode ends, which would compress the other curves.
        max_questions = estimate_field_mean(get_episodes(condition, *CURVES["ask-all"][0]), "questions").value
        axes.set(xlim=(-0.03 * max_questions, 1.05 * max_questions), ylim=(0, 1))
        axes.grid(alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, fontsize=9)
    figure.savefig(path, dpi=85)


def format_comparison(get_episodes) -> str:
    lines = []
    for condition in CONDITIONS:
        mint, paper = (get_episodes(condition, *strategy_and_cost) for strategy_and_cost in COMPARED_STRATEGIES)
        questions = [estimate_field_mean(run, "questions") for run in (mint, paper)]
        line = [condition, f"{questions[0]:.2f}", f"{questions[1]:.2f}"]
        line += [f"{questions[0].value / questions[1].value - 1:+.0%}"]
        line += [f"{estimate_field_mean(run, 'regret'):.3f}" for run in (mint, paper)]
        lines.append([*line, f"{estimate_mean([a.regret - b.regret for a, b in zip(mint, paper, strict=True)]):.3f}"])
    header = ["", "Questions: `mint`", "`paper`", "Change", "Regret: `mint`", "`paper`", "Paired difference"]
    return format_markdown_table(header, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--no-plot", action="store_true", help="play only the comparison")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    requested = [
        (condition, *strategy_and_cost) for condition in CONDITIONS for strategy_and_cost in COMPARED_STRATEGIES
    ]
    if not arguments.no_plot:
        requested += [
            (condition, *configuration)
            for condition in PLOTTED_CONDITIONS
            for curve in CURVES.values()
            for configuration in curve
        ]
    batches = {
        name: batch
        for configuration in requested
        for name, batch in build_batches(*configuration, arguments.episodes).items()
    }
    batch_results, errors = run_batches(
        batches, arguments.directory, {"episodes": arguments.episodes}, arguments.workers
    )
    if errors:
        raise SystemExit("\n".join(errors.values()))

    def get_episodes(*setting) -> list:
        return [episode for name in build_batches(*setting, arguments.episodes) for episode in batch_results[name]]

    print(format_comparison(get_episodes))
    if not arguments.no_plot:
        plot_regret_curves(get_episodes, arguments.directory / "regret.png")


if __name__ == "__main__":
    main()
