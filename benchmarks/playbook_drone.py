"""Flies unseen buildings with and without a playbook, and compares the pairs.

usage: python benchmarks/playbook_drone.py PLAYBOOK DIR [BUILDINGS]

The buildings are those of `mint-ros generate --seed 6000`. The same DIR resumes.
"""

import json
import sys
from pathlib import Path

from mint_ros.campaign.result import RESULT_FILE, Result
from mint_ros.campaign.sweep import MissionSpec
from mint_ros.campaign.worker import run_and_score_mission
from mint_ros.games.results import estimate_mean
from mint_ros.jobs import run_jobs
from mint_ros.settings import Settings
from mint_ros.sim.buildings.generator import generate_scenario

FIRST_SEED = 6000


def run_mission_pair(job: tuple[int, Path]) -> str:
    """Run the mission without and with the playbook in one process, so that both use the same code."""
    seed, playbook = job
    settings = (Settings(detector="thermal", stop_at_count=True, playbook=option) for option in (None, playbook))
    return json.dumps(
        [
            run_and_score_mission(MissionSpec(generate_scenario(seed), option, "", ""))[RESULT_FILE].decode()
            for option in settings
        ]
    )


def main(playbook: Path, output_directory: Path, building_count: int) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    files = {seed: output_directory / f"{seed}.json" for seed in range(FIRST_SEED, FIRST_SEED + building_count)}
    for job in run_jobs(run_mission_pair, [(seed, playbook) for seed, file in files.items() if not file.exists()]):
        files[job.item[0]].write_text(job.value or sys.exit(job.error))
    pairs = [
        [Result.model_validate_json(result_json) for result_json in json.loads(file.read_text())]
        for file in files.values()
    ]
    print(f"{len(pairs)} buildings: without, with, and the paired change with its 95% interval")
    for name, metric in {
        "successes, %": lambda result: 100 * (not result.failures),
        "safety faults": lambda result: len(result.score.faults),
        "last person, s": lambda result: result.last_person_s,
        "questions": lambda result: result.score.questions,
    }.items():
        # An empty building has no last person.
        baseline, with_playbook = (
            [metric(pair[pair_index]) for pair in pairs if metric(pair[0]) is not None] for pair_index in (0, 1)
        )
        change = estimate_mean(
            [
                playbook_value - baseline_value
                for baseline_value, playbook_value in zip(baseline, with_playbook, strict=True)
            ]
        )
        print(
            f"  {name:16}{estimate_mean(baseline).value:8.1f}{estimate_mean(with_playbook).value:8.1f}   {change:.1f}, "
            f"n = {len(baseline)}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 30)
