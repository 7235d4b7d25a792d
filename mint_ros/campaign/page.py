"""A campaign's HTML page. It needs no network and no scripts."""

import base64
import io
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mint_ros.campaign.result import Result
from mint_ros.campaign.summary import Estimate, SummaryRow, group_results

STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "svg.hashsalt": "mint"}
MARKERS, LINE_STYLES = "osD^v", ("-", "--", "-.", ":")


def render_page(rows: Sequence[SummaryRow], results: Sequence[Result], directory: Path) -> str:
    """Return the HTML page, with links relative to the campaign's `directory`."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        name=directory.resolve().name,
        rows=[row.format_cells() for row in rows],
        results=results,
        failed=[result for result in results if result.failures],
        has_file=lambda result, file: (directory / result.folder / file).exists(),
        charts=_render_charts(rows, results),
    )


def _render_charts(rows: Sequence[SummaryRow], results: Sequence[Result]) -> str:
    """Return the charts as a base64-encoded SVG image."""
    with rc_context(STYLE):
        figure = Figure((11, 4 + 0.08 * len(rows)), layout="constrained")
        success_axes, found_axes = figure.subplots(1, 2)
        groups = group_results(results, "group")
        for index, row in enumerate(rows):
            colour, marker, line_style = (
                f"C{index}",
                MARKERS[index % len(MARKERS)],
                LINE_STYLES[index // 10 % len(LINE_STYLES)],
            )
            if row.mean_questions.value is not None:
                x, y = row.mean_questions, row.success_rate
                success_axes.errorbar(
                    [x.value],
                    [y.value],
                    _compute_error_bar(y),
                    _compute_error_bar(x),
                    marker,
                    c=colour,
                    capsize=3,
                    lw=1,
                )
            _plot_found_fraction(found_axes, groups[row.group], color=colour, linestyle=line_style, label=row.group)
        success_axes.set(
            title="Success against questions", xlabel="questions per mission", ylabel="missions that succeed"
        )
        found_axes.set(
            title="Time to each person", xlabel="seconds from the start", ylabel="people found", xlim=(0, None)
        )
        for axes in (success_axes, found_axes):
            axes.set_ylim(-0.03, 1.03)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(alpha=0.25)
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(buffer.getvalue()).decode()


def _plot_found_fraction(axes: Axes, results: list[Result], **style: str) -> None:
    times = sorted(time_s for result in results for time_s in result.found_times_s)
    fractions = np.arange(len(times) + 1) / max(sum(result.people for result in results), 1)
    end_s = max([*times, *(result.score.flight_s for result in results if result.score)], default=0)
    axes.plot([0, *times, end_s], [*fractions, fractions[-1]], drawstyle="steps-post", **style)  # type: ignore[arg-type]


def _compute_error_bar(estimate: Estimate) -> list[list[float]] | None:
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return None
    return [[estimate.value - estimate.low], [estimate.high - estimate.value]]
