"""Fly a 20,000 m² hall in lockstep, and report the planner's step time, the CPU per flown second and the memory."""

import argparse
import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from mint_ros.campaign import lockstep
from mint_ros.mission.executive import MissionExecutive
from mint_ros.settings import Settings
from mint_ros.sim.scenario import Scenario

SIZE_M, WARM_UP_SIZE_M = (200.0, 100.0, 6.0), (30.0, 20.0, 6.0)
WARM_UP_S = 40.0
BAY_M = 10.0  # the edge of a square that holds one rack or crate
BAYS_PER_WALL, DOOR_WIDTH_M = 5, 3.0
PERSON_COUNT = 3


def build_hall(size_m: tuple[float, float, float], seed: int) -> Scenario:
    """Return a hall with a rack or a crate in each bay, and cross walls that have a door in every second bay."""
    rng, (east_m, north_m, height_m) = np.random.default_rng(seed), size_m
    bays = [(x, y) for x in np.arange(0, east_m, BAY_M) for y in np.arange(0, north_m, BAY_M)][1:]  # the pad's is empty
    boxes = []
    for x, y in bays:
        is_rack = rng.random() < 0.7
        extent = (*rng.permutation([1.2, 6.0]), 4.0) if is_rack else rng.uniform(0.8, 2.0, 3)
        low = np.array([*(np.add((x, y), 2.0) + rng.random(2) * (BAY_M - 4.0 - np.array(extent[:2]))), 0.0])
        boxes.append(("rack" if is_rack else "crate", low, low + extent))
        if x and x % (BAYS_PER_WALL * BAY_M) == 0:
            door_m = DOOR_WIDTH_M if y % (2 * BAY_M) == 0 else 0.0
            boxes.append(("wall", np.array([x, y + door_m, 0]), np.array([x + 0.2, y + BAY_M, height_m])))
    people = [
        {"id": f"person_{index}", "at": np.add(bay, (BAY_M / 2, 1.0)).tolist()}
        for index, bay in enumerate(rng.choice(bays, PERSON_COUNT, replace=False))
    ]
    return Scenario.model_validate(
        {
            "format": 1,
            "name": "hall",
            "size": size_m,
            "home": {"at": [3.0, 3.0]},
            "battery_s": 7200.0,
            "briefing": {"missing": PERSON_COUNT},
            "solids": [{"kind": kind, "min": low.tolist(), "max": high.tolist()} for kind, low, high in boxes],
            "people": people,
        }
    )


class FlightTimeElapsed(Exception):
    """Ends a lockstep flight early."""


def measure_flight(scenario: Scenario, duration_s: float) -> np.ndarray:
    """Fly for `duration_s`, or until the landing, and return a row for each call of `Executive.step`.

    The columns are the mission time (s), the step's CPU time (s), whether it published anything, the process's CPU
    time (s) and its resident memory (MB). A step includes the `receive` calls since the previous one.
    """
    rows, process, step, receive, receive_s = [], psutil.Process(), MissionExecutive.step, MissionExecutive.receive, 0.0

    def time_receive(executive: MissionExecutive, message: object) -> None:
        nonlocal receive_s
        start_s = time.process_time()
        receive(executive, message)
        receive_s += time.process_time() - start_s

    def time_step(executive: MissionExecutive, now: float) -> list[object]:
        nonlocal receive_s
        if now > duration_s + 1e-6:
            raise FlightTimeElapsed
        start_s = time.process_time()
        messages = list(step(executive, now))
        end_s = time.process_time()
        rows.append((now, end_s - start_s + receive_s, bool(messages), end_s, process.memory_info().rss / 1e6))
        receive_s = 0.0
        return messages

    MissionExecutive.step, MissionExecutive.receive = time_step, time_receive
    try:
        with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
            lockstep.run_mission(scenario, Settings(out=Path(directory), detector="thermal"))
    except FlightTimeElapsed:
        pass
    finally:
        MissionExecutive.step, MissionExecutive.receive = step, receive
    return np.array(rows)


def format_row(label: str, rows: np.ndarray) -> str:
    """Summarise rows of `measure_flight`. The mean is over the steps that published something."""
    now, step_s, has_published, cpu_s, resident_mb = rows.T
    mean_ms, cpu_ms = 1000 * step_s.sum() / has_published.sum(), 1000 * np.ptp(cpu_s) / np.ptp(now)
    max_step_text = f"{1000 * step_s.max():12.1f}{now[step_s.argmax()]:8.1f}"
    return f"{label:>10}{max_step_text}{mean_ms:10.1f}{cpu_ms:17.1f}{resident_mb[-1]:13.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, help="the flight time")
    parser.add_argument("--interval-s", type=float, default=30.0, help="the flight time that each row covers")
    parser.add_argument("--seed", type=int, default=0, help="of the hall")
    arguments = parser.parse_args()
    if min(arguments.seconds, arguments.interval_s) < 1:
        parser.error("seconds and --interval-s must be at least 1")
    measure_flight(build_hall(WARM_UP_SIZE_M, 0), WARM_UP_S)  # loads the kernels
    print(f"{psutil.Process().memory_info().rss / 1e6:.0f} MB resident before the flight. Times are CPU time.")
    rows = measure_flight(build_hall(SIZE_M, arguments.seed), arguments.seconds)
    print(f"{'until s':>10}{'longest ms':>12}{'at s':>8}{'mean ms':>10}{'ms per flown s':>17}{'resident MB':>13}")
    for interval in np.array_split(rows, max(round(rows[-1, 0] / arguments.interval_s), 1)):
        print(format_row(f"{interval[-1, 0]:.0f}", interval))
    print(format_row("all", rows))


if __name__ == "__main__":
    main()
