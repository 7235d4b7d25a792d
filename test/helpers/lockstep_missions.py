"""Runs scenarios in lockstep, and injects messages during the flight."""

import json
from dataclasses import dataclass

import numpy as np

from mint_ros.campaign import lockstep
from mint_ros.campaign.score import Score, read_ground_truth, score_run
from mint_ros.core.share import get_share_directory
from mint_ros.settings import Settings
from mint_ros.sim.scenario import Scenario, load_scenario

SMALL_ROOM = load_scenario(get_share_directory() / "config" / "small_room.yaml")
WAREHOUSE = load_scenario(get_share_directory() / "config" / "warehouse.yaml")


def override_scenario(scenario, **overrides):
    return Scenario(**(scenario.model_dump(mode="json") | overrides))


def add_solids(scenario, *boxes):
    extra_solids = [{"kind": "crate", "min": box_min, "max": box_max} for box_min, box_max in boxes]
    return override_scenario(scenario, solids=[*scenario.model_dump(mode="json")["solids"], *extra_solids])


@dataclass
class MissionResult:
    score: Score
    report: dict
    ground_truth: np.ndarray  # t, x, y, z, yaw
    last_messages: dict  # the last message of each type

    def get_positions(self, start_s, end_s=np.inf):
        return self.ground_truth[(start_s <= self.ground_truth[:, 0]) & (self.ground_truth[:, 0] <= end_s), 1:4]


def run_mission(output_directory, scenario, timed_messages=(), on_message=None, **options):
    """Run a mission, injecting the (time, message) pairs `timed_messages`. `on_message` observes every message."""
    pending, last_messages = list(timed_messages), {}

    def record_message(message):
        last_messages[type(message)] = message
        if pending and getattr(message, "t", 0) >= pending[0][0]:
            return [pending.pop(0)[1]]
        return on_message and on_message(message)

    settings = Settings(out=output_directory, **({"detector": "thermal"} | options))
    lockstep.run_mission(scenario, settings, record_message)
    return MissionResult(
        score_run(scenario, output_directory, settings.radius_m),
        json.loads((output_directory / "report.json").read_text()),
        read_ground_truth(output_directory),
        last_messages,
    )
