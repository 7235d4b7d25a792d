"""A reproduction of the MINT paper's Table 3: the rescue rate of each target, with and without questions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mint_ros.campaign.result import Result
from mint_ros.campaign.summary import group_results
from mint_ros.campaign.sweep import ParameterSweep, build_sweep
from mint_ros.errors import InputError
from mint_ros.llm.settings import read_api_key
from mint_ros.planning.path_validation import ValidationStatus
from mint_ros.planning.planner_client import UNANSWERED, read_proposal_counts

TABLE_FILE = "table3.md"
METHODS = {
    ("llm", "never"): "LLM",
    ("llm", "mint"): "MINT*",
    ("geometric", "never"): "Geometric",
    ("geometric", "mint"): "Geometric with MINT",
}
VALIDATION_STATUSES = (*(status.value for status in ValidationStatus), UNANSWERED)
NOTE = (
    "Targets are a scenario's people, in its order. One is rescued if it is seen and reported, and the drone gets home "
    "with no safety fault. The geometric planner flies whenever the model has no usable path: the last four columns "
    "show how much of a row is the model's."
)


def build_table_sweep(scenarios: Sequence[Path], options: Mapping[str, Any]) -> ParameterSweep:
    """Build the sweep of every method with each model. Raises InputError."""
    if reserved_options := sorted({"planner", "strategy"} & options.keys()):
        raise InputError(f"the command line: the table sets {reserved_options[0]} itself. Omit it, or use `campaign`")
    if not (options.get("llm_model") and options.get("llm_url")):
        raise InputError("the command line: the table needs a language model. Give --llm-model and --llm-url")
    sweep = build_sweep(scenarios, {"planner": "llm", "strategy": "never,mint", **options})
    for settings in sweep.variants:
        read_api_key(settings)
    geometric_variants = (
        variant.model_copy(update={"planner": "geometric", "llm_model": ""}) for variant in sweep.variants
    )
    return replace(sweep, variants=[*sweep.variants, *dict.fromkeys(geometric_variants)])


def render_table(results: Sequence[Result], directory: Path) -> str:
    """Return the table as Markdown. `directory` is the campaign's."""
    target_indices = range(max(result.people for result in results))
    headings = [
        "Method",
        "Model",
        "Missions",
        *(f"Target {n + 1}" for n in target_indices),
        "Safety faults",
        "Questions",
    ]
    rows = [
        [*headings, *map(str.capitalize, VALIDATION_STATUSES)],
        ["---"] * (len(headings) + len(VALIDATION_STATUSES)),
    ]
    for runs in group_results(results, "group").values():
        settings, scores = runs[0].settings, [run.score for run in runs if run.score]
        counts = sum((read_proposal_counts(directory / run.folder) for run in runs), Counter[str]())
        rows.append(
            [
                METHODS[settings["planner"], settings["strategy"]],
                settings["llm_model"].replace("|", r"\|") or "-",
                str(len(runs)),
                *(_format_rescue_rate(runs, target_index) for target_index in target_indices),
                str(sum(bool(score.faults) for score in scores)),
                f"{sum(score.questions for score in scores) / max(len(scores), 1):.1f}",
                *(str(counts[status]) for status in VALIDATION_STATUSES),
            ]
        )
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{NOTE}\n"


def _format_rescue_rate(runs: Sequence[Result], target_index: int) -> str:
    scores = [run.score for run in runs if run.people > target_index]
    safe_scores = [score for score in scores if score and score.at_home and not score.faults]
    return f"{sum([*score.found_at_s.values()][target_index] is not None for score in safe_scores) / len(scores):.0%}"
