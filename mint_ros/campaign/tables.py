"""A campaign's results as JSON, as CSV and for the terminal."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import asdict

from rich import box
from rich.table import Table
from rich.text import Text

from mint_ros.campaign.result import Result
from mint_ros.campaign.summary import SummaryRow

FORMAT = 1


def format_summary_json(rows: Sequence[SummaryRow], results: Sequence[Result]) -> str:
    failures = [{"folder": result.folder, "why": result.failures} for result in results if result.failures]
    summary = {"format": FORMAT, "missions": len(results), "rows": [asdict(row) for row in rows], "failures": failures}
    return json.dumps(summary, indent=2)


def format_missions_csv(results: Sequence[Result]) -> str:
    """Return CSV text with a row for each mission."""
    csv_rows = [_build_csv_row(result) for result in results]
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, dict.fromkeys(key for csv_row in csv_rows for key in csv_row), lineterminator="\n")
    writer.writeheader()
    writer.writerows(csv_rows)
    return buffer.getvalue()


def build_terminal_table(rows: Sequence[SummaryRow]) -> Table:
    """Build the summary table, with each interval below its value so that it fits 80 columns."""
    table = Table(box=box.SIMPLE_HEAD, caption="95% confidence intervals in brackets", padding=0)
    for heading in rows[0].format_cells():
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell.replace(" (", "\n(")) for cell in row.format_cells().values()))
    return table


def _build_csv_row(result: Result) -> dict[str, object]:
    score = result.score
    csv_row = {
        "scenario": result.scenario,
        "folder": result.folder,
        "success": int(not result.failures),
        "failures": "; ".join(result.failures),
        "safety_faults": score and len(score.faults),
        "falsely_cleared": None if not score or score.falsely_cleared is None else len(score.falsely_cleared),
        "questions": score and score.questions,
        "people": result.people,
        "found": len(result.found_times_s),
        "last_person_s": result.last_person_s,
        "battery_s": result.battery_s,
        "flight_s": score and score.flight_s,
        "cpu_s": result.cpu_s,
    } | result.settings
    # Escape text that a spreadsheet would evaluate as a formula.
    return {
        key: f"'{cell}" if str(cell).startswith(tuple("=+-@\t\r")) and isinstance(cell, str) else cell
        for key, cell in csv_row.items()
    }
