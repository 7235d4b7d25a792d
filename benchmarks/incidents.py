"""Missions in adverse scenarios, with the thermal detector and the truthful operator.

    incidents.py misleading|hard COUNT FIRST_SEED    generated worlds of that kind
    incidents.py drift|smoke COUNT FIRST_SEED        usual worlds, with increasing drift or smoke density

Of the missed people, `overlooked` were on floor reported as searched, and `cut_off` are unreachable once the smoke has
spread. `found_with_more_charge` repeats each hard mission with a miss, on a ten-minute battery.
"""

import contextlib
import io
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from mint_ros.campaign import lockstep
from mint_ros.campaign.score import score_run
from mint_ros.jobs import run_jobs
from mint_ros.reporting.coverage import SEARCHED
from mint_ros.reporting.record import MissionRecord
from mint_ros.settings import Settings
from mint_ros.sim.buildings.generator import generate_scenario
from mint_ros.sim.buildings.reachability import ReachableSpace
from mint_ros.sim.buildings.tours import FULL_BATTERY_S
from mint_ros.sim.scenario import SensorFaults, Smoke

DRIFTS = (0.01, 0.02, 0.05, 0.1)  # of the distance flown
DENSITIES = (2.0, 2.5, 3.0, 4.0)  # per metre


def run_mission(scenario, stop_at_count):
    """Fly `scenario`, and return the score, the mission record, and the missed people."""
    record = MissionRecord(scenario.brief)
    with tempfile.TemporaryDirectory() as output_directory, contextlib.redirect_stdout(io.StringIO()):
        settings = Settings(out=Path(output_directory), detector="thermal", stop_at_count=stop_at_count)
        lockstep.run_mission(scenario, settings, record.add_message)
        score = score_run(scenario, Path(output_directory))
    return score, record, [person for person in scenario.people if score.found_at_s[person.id] is None]


def is_unreachable(scenario, person):
    def expand_smoke(box):
        growth_m = np.array([box.spread_m, box.spread_m, 0]) * (box.spread_mps > 0)
        return Smoke(min=tuple(np.maximum(box.min - growth_m, 0)), max=tuple(box.max + growth_m), density=box.density)

    space = ReachableSpace(scenario.model_copy(update={"smoke": tuple(map(expand_smoke, scenario.smoke))}))
    return not len(space.find_viewpoints(person))


def run_trial(job):
    world, level, seed = job
    scenario = generate_scenario(seed, world="usual" if level else world)
    if world == "drift":
        scenario = scenario.model_copy(update={"flaws": SensorFaults(drift=level)})
    elif world == "smoke":
        smoke = tuple(box.model_copy(update={"density": level}) for box in scenario.smoke)
        scenario = scenario.model_copy(update={"smoke": smoke})
    score, record, missed = run_mission(scenario, stop_at_count=bool(level))
    still_missed = missed
    if missed and world == "hard" and scenario.battery_s < FULL_BATTERY_S:
        *_, still_missed = run_mission(scenario.model_copy(update={"battery_s": FULL_BATTERY_S}), stop_at_count=True)
    cells = [
        (scenario.get_map_transform().transform_points(person.at) // record.map.resolution).astype(int)
        for person in missed
    ]
    if score.failures:
        print(f"  {scenario.name}: {'; '.join(score.failures)}", flush=True)
    return Counter(
        missions=1,
        successes=not score.failures,
        found_everyone=not missed,
        with_a_fault=bool(score.faults),
        people=len(scenario.people),
        found=len(scenario.people) - len(missed),
        overlooked=sum(int(record.compute_floor_states()[SEARCHED][0, i, j]) for i, j in cells),
        cut_off=sum(is_unreachable(scenario, person) for person in missed),
        found_with_more_charge=len(scenario.people) - len(still_missed),
        false_reports=score.false_reports,
        landed_away=not score.at_home,
    )


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    world, count, first_seed = sys.argv[1], *map(int, sys.argv[2:])
    for level in {"drift": DRIFTS, "smoke": DENSITIES}.get(world, [0]):
        total = Counter()
        for job in run_jobs(
            run_trial, [(world, level, seed) for seed in range(first_seed, first_seed + count)], progress=False
        ):
            if job.error:
                sys.exit(f"{job.item}: {job.error}")
            total.update(job.value)
        print(world, level or "", ", ".join(f"{name} {int(value)}" for name, value in total.items()), flush=True)
