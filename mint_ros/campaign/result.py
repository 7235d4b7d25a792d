"""`result.json`: the campaign's record of a mission, stored in its run directory."""

from typing import Any, Literal

from pydantic import BaseModel

from mint_ros.campaign.score import Score
from mint_ros.campaign.sweep import MissionSpec

RESULT_FILE = "result.json"


class Result(BaseModel):
    """A mission that completed has a `score`. One that raised an exception has an `error`."""

    format: Literal[1] = 1
    scenario: str
    folder: str
    group: str
    settings: dict[str, Any]
    people: int
    battery_s: float
    score: Score | None = None
    error: str | None = None
    cpu_s: float = 0.0

    @classmethod
    def from_mission(cls, mission: MissionSpec, **outcome_fields: Any) -> "Result":
        return cls(
            scenario=mission.scenario.name,
            folder=mission.run_directory,
            group=mission.group,
            settings=mission.settings.model_dump(mode="json", exclude={"out"}),
            people=len(mission.scenario.people),
            battery_s=mission.scenario.battery_s,
            **outcome_fields,
        )

    @property
    def failures(self) -> list[str]:
        """The reasons why the mission failed; empty if it succeeded."""
        if self.score:
            return self.score.failures
        return ["error: " + (self.error or "").strip().rpartition("\n")[2]]

    @property
    def found_times_s(self) -> list[float]:
        """The times at which people were found, ascending."""
        return sorted(time_s for time_s in self.score.found_at_s.values() if time_s is not None) if self.score else []

    @property
    def last_person_s(self) -> float | None:
        """The time to find the last person: `battery_s` if one was missed, and None if the scenario has no people."""
        if not self.people:
            return None
        return self.found_times_s[-1] if len(self.found_times_s) == self.people else self.battery_s
