"""CPU time for each flown second, and memory, at the usual floor area and at ten times it."""

import contextlib
import io
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from mint_ros.bringup.jit_warmup import precompile_kernels
from mint_ros.campaign import lockstep
from mint_ros.campaign.score import read_ground_truth
from mint_ros.settings import Settings
from mint_ros.sim.buildings.generator import generate_scenario

SEEDS = (1000, 1001, 1002)  # one building of each kind
BATTERY_S = 120.0


def measure_flight(scenario):
    """Return the CPU time (ms) per second of flight, and the increase (MB) in the process's peak resident memory."""
    precompile_kernels()
    initial_peak_kb, start_s = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    with tempfile.TemporaryDirectory() as run_directory, contextlib.redirect_stdout(io.StringIO()):
        lockstep.run_mission(scenario, Settings(out=Path(run_directory), detector="thermal"))
        cpu_ms = 1000 * (time.process_time() - start_s) / read_ground_truth(Path(run_directory))[-1, 0]
    return cpu_ms, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - initial_peak_kb) / 1024


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for scale in (1, 10):
            scenarios = [
                generate_scenario(seed, scale=scale).model_copy(update={"battery_s": BATTERY_S}) for seed in SEEDS
            ]
            ms, megabytes = np.mean(list(pool.map(measure_flight, scenarios)), axis=0)
            print(
                f"{700 * scale} m²: {ms:.0f} ms of CPU a flown second ({1000 / ms:.0f}x real time), {megabytes:.0f} MB"
            )
