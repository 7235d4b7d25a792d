"""Read run directories as predicate traces. Only the success label may come from a simulator's ground truth."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from mint_ros.campaign.result import RESULT_FILE, Result
from mint_ros.core.brief import Brief
from mint_ros.errors import InputError
from mint_ros.messages import Outcome
from mint_ros.mission.brief import BRIEF_FILE, load_run_brief
from mint_ros.playbook.site_prioritizer import get_progress_atoms
from mint_ros.playbook.traces import Run
from mint_ros.reporting.record import REPORT_FILE

LANDED, CHARGE_LEFT = "landed", "charge_left"  # known only at the end


class _ReportModel(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Person(_ReportModel):
    position: tuple[float, float, float]
    time_s: float


class _Question(_ReportModel):
    kind: str
    asked_s: float
    answer: str


class Report(_ReportModel):
    """The part of `report.json` that a debriefing needs."""

    format: Literal[1]
    name: str = ""
    outcome: str
    people: list[_Person]
    questions: list[_Question]


@dataclass(frozen=True)
class MissionTrace:
    """The inputs, report and faults of one mission."""

    run_directory: Path
    brief: Brief
    report: Report
    faults: list[str]  # empty for a success

    @property
    def times_s(self) -> list[float]:
        """The start time of each state after the first. The final state has no time."""
        return sorted(
            {event.time_s for event in self.report.people} | {event.asked_s for event in self.report.questions}
        )

    @property
    def run(self) -> Run:
        """The trace: one state per detection and per question, between the initial and final states."""
        report, states = self.report, [set[str]()]
        for time_s in self.times_s:
            replies = [(event.kind, event.answer) for event in report.questions if event.asked_s <= time_s]
            states.append(
                get_progress_atoms(self.brief, sum(event.time_s <= time_s for event in report.people), replies)
            )
        landed = report.outcome not in (Outcome.INTERRUPTED, Outcome.FORCED_LANDING)
        final_atoms = {LANDED: landed, CHARGE_LEFT: landed and report.outcome != Outcome.LOW_BATTERY}
        states.append(states[-1] | {atom for atom, holds in final_atoms.items() if holds})
        return Run(success=not self.faults, states=[sorted(state) for state in states])


def read_missions(paths: Iterable[Path], briefs: Mapping[str, Brief]) -> list[MissionTrace]:
    """Read each run directory in or under `paths` once.

    `briefs`, by name, are the fallback for runs without a brief.
    """
    reports: dict[Path, Path] = {}
    for path in paths:
        report_files = [
            file
            for file in sorted(path.rglob(REPORT_FILE))
            if not any(part.startswith(".") for part in file.relative_to(path).parts)  # a campaign's interrupted runs
        ]
        if not report_files:
            raise InputError(f"{path}: holds no {REPORT_FILE}. Give run directories, or a campaign directory")
        reports |= {file.resolve(): file for file in report_files}
    return [_read_mission(file.parent, briefs) for file in reports.values()]


def _read_mission(run_directory: Path, briefs: Mapping[str, Brief]) -> MissionTrace:
    report = _load_json_model(run_directory / REPORT_FILE, Report)
    brief = load_run_brief(run_directory, briefs.get(report.name))
    if brief is None:
        raise InputError(
            f"{run_directory}: has no {BRIEF_FILE}. Give --scenarios the file of {json.dumps(report.name)}"
        )
    if (run_directory / RESULT_FILE).exists():
        return MissionTrace(
            run_directory, brief, report, _load_json_model(run_directory / RESULT_FILE, Result).failures
        )
    # A real flight has no ground truth, so its label comes from its own report.
    too_few_found = len(report.people) < (brief.briefing.missing or 0)
    aborted = report.outcome in (Outcome.INTERRUPTED, Outcome.FORCED_LANDING)
    return MissionTrace(
        run_directory, brief, report, ["fewer found than missing"] * too_few_found + ["no proper landing"] * aborted
    )


def _load_json_model[Stored: BaseModel](path: Path, model: type[Stored]) -> Stored:
    try:
        return model.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; omit its run directory") from None
    except ValidationError as error:
        first_error = error.errors(include_input=False)[0]
        cause = ": ".join([*map(str, first_error["loc"]), first_error["msg"]])
        raise InputError(f"{path}: {cause}; omit its run directory, or rebuild it with `mint-ros report`") from None
