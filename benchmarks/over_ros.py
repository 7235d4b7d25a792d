"""Flies scenarios with `mint-ros fly`, on the ROS graph, and scores them as a campaign would.

python benchmarks/over_ros.py SCENARIOS OUT COUNT [options of fly]

It takes the first COUNT scenarios, by seed, whose briefing has a count. Those already in OUT are only scored.
"""

import subprocess
import sys
from pathlib import Path

from mint_ros.campaign.score import score_run
from mint_ros.sim.scenario import load_scenario


def main(scenario_directory, output_directory, count, options):
    files = sorted(scenario_directory.glob("*.yaml"), key=lambda file: file.stem.rpartition("_")[2])
    scores = []
    for file in files:
        scenario = load_scenario(file)
        if len(scores) == count or not scenario.briefing.missing:
            continue
        if not (run_directory := output_directory / scenario.name).exists():
            command = [sys.executable, "-m", "mint_ros.cli", "fly", file, "--out", run_directory, *options]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        scores.append(score := score_run(scenario, run_directory))
        print(f"{scenario.name}: {'; '.join(score.failures) or 'success'}, {score.flight_s} s", flush=True)
    success_count, fault_count = (
        sum(not mission_score.failures for mission_score in scores),
        sum(bool(mission_score.faults) for mission_score in scores),
    )
    mean_questions = sum(mission_score.questions for mission_score in scores) / len(scores)
    print(
        f"{success_count} of {len(scores)} succeeded, {fault_count} had a safety fault; {mean_questions:.1f} questions "
        f"a mission"
    )


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
