"""Compare multi-flight searches of generated buildings on small batteries with one flight on an unlimited battery.

    battery_swaps.py COUNT FIRST_SEED

Each building is searched twice: to completion, and to 95% of the floor that the unlimited flight searched.
`searched_twice` is floor that two flights each changed from unsearched to searched. `in_view_twice` is floor that was
within the detector's range in two flights. `unbroken` is the same for equal segments of the unlimited flight.
"""

import contextlib
import io
import json
import math
import sys
import tempfile
from pathlib import Path

import numpy as np

from mint_ros.campaign import lockstep
from mint_ros.campaign.score import REPORT_RADIUS_M, score_run
from mint_ros.jobs import run_jobs
from mint_ros.mapping.coverage import mark_searched
from mint_ros.mapping.grid import SEARCHED, CellGrid
from mint_ros.messages import Floor, FloorMap, Outcome
from mint_ros.perception.capability import assess_segmentation
from mint_ros.perception.pose_buffer import PoseBuffer
from mint_ros.perception.thermal_detection import compute_view_thresholds
from mint_ros.planning.return_to_home import RESERVE_S
from mint_ros.settings import Settings
from mint_ros.sim.buildings.generator import generate_scenario

SCALE = 2.0
# Of the baseline flight's duration, excluding the reserve, so that two batteries do not suffice
BATTERY_FRACTION = 0.49
MAX_FLIGHTS = 5


class CoverageRecorder:
    """Records at each FloorMap: the time, the searched ground floor, and the cells in view since the previous map."""

    def __init__(self, size):
        self.times, self.searched, self.in_view = [], [], []
        self._grid = CellGrid(size)
        self._is_block_changed = np.zeros(self._grid.block_shape, bool)
        self._poses = PoseBuffer()

    def __call__(self, message):
        self._poses.add_message(message)
        for view in self._poses.pop_views():
            mark_searched(self._grid, assess_segmentation(view, compute_view_thresholds(view)), self._is_block_changed)
        if isinstance(message, FloorMap):
            self.times.append(message.t)
            grid, is_seen = self._grid, message.floor[0] == Floor.SEEN
            self.searched.append(is_seen & (message.elevation[0] == 0))
            self.in_view.append(grid.flags[(*grid.floor_window, grid.get_floor_layers()[0])] & SEARCHED > 0)
            grid.flags[:] = 0


def run_flight(scenario, output_directory, resume=None):
    recorder = CoverageRecorder(scenario.size)
    with contextlib.redirect_stdout(io.StringIO()):
        lockstep.run_mission(
            scenario, Settings(out=output_directory, detector="thermal", journal=True, resume=resume), recorder
        )
    return json.loads((output_directory / "report.json").read_text()), recorder


def compute_overlap_fraction(masks, floor_mask):
    return round(float(np.mean(np.sum(masks, axis=0)[floor_mask] > 1)), 2)


def run_with_battery_swaps(scenario, baseline, target_coverage, root_directory):
    """Fly successive batteries until `target_coverage`, a fraction of the floor, or None for all searchable floor."""
    coverage = np.sum(baseline.searched, axis=(1, 2)) / baseline.searched[-1].sum()
    map_count = len(coverage) if target_coverage is None else int((coverage >= target_coverage).argmax()) + 1
    scenario = scenario.model_copy(update={"battery_s": BATTERY_FRACTION * baseline.times[map_count - 1] + RESERVE_S})
    in_view, newly_searched, progress, faults, total_flight_s = [], [], [], [], 0.0
    for flight in range(1, MAX_FLIGHTS + 1):
        report, recorder = run_flight(
            scenario, root_directory / str(flight), root_directory / str(flight - 1) if flight > 1 else None
        )
        floor, total_flight_s = recorder.searched[-1], total_flight_s + report["duration_s"]
        in_view.append(np.any(recorder.in_view, axis=0))
        newly_searched.append(floor & ~recorder.searched[0])
        progress.append(round(float(floor.sum() / baseline.searched[-1].sum()), 3))
        faults += score_run(scenario, root_directory / str(flight)).faults
        if report["outcome"] != Outcome.LOW_BATTERY or (target_coverage and progress[-1] >= target_coverage):
            break
    questions = [entry["text"] for entry in report["questions"]]
    reported_positions = [entry["position"] for entry in report["people"]]
    baseline_segments = np.array_split(baseline.in_view[:map_count], flight)
    return {
        "name": scenario.name,
        "goal": target_coverage,
        "battery_s": round(scenario.battery_s),
        "flights": flight,
        "progress": progress,
        "time_vs_endless": round(total_flight_s / baseline.times[map_count - 1], 2),
        "searched_twice": compute_overlap_fraction(newly_searched, floor),
        "in_view_twice": compute_overlap_fraction(in_view, floor),
        "unbroken": compute_overlap_fraction(
            [segment.any(axis=0) for segment in baseline_segments], baseline.searched[map_count - 1]
        ),
        "questions": len(questions),
        "repeated": len(questions) - len(set(questions)),
        "people": len(scenario.people),
        "found": sum(
            any(math.dist(p.centre, position) <= REPORT_RADIUS_M for position in reported_positions)
            for p in scenario.people
        ),
        "reported": len(reported_positions),
        "faults": faults,
    }


def evaluate_seed(seed):
    scenario = generate_scenario(seed, scale=SCALE).model_copy(update={"battery_s": 3600.0})
    with tempfile.TemporaryDirectory() as root_directory:
        _, baseline = run_flight(scenario, Path(root_directory, "endless"))
        return [
            run_with_battery_swaps(scenario, baseline, target_coverage, Path(root_directory, str(target_coverage)))
            for target_coverage in (None, 0.95)
        ]


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    count, first_seed = map(int, sys.argv[1:])
    for job in run_jobs(evaluate_seed, list(range(first_seed, first_seed + count)), progress=False):
        if job.error:
            sys.exit(f"{job.item}: {job.error}")
        print(*map(json.dumps, job.value), sep="\n", flush=True)
