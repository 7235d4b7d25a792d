"""Time the simulator in the default warehouse, and in twelve copies of it side by side."""

import tempfile
import time
from pathlib import Path

import numpy as np

from mint_ros.messages import Setpoint
from mint_ros.settings import Settings
from mint_ros.sim.scenario import Scenario, load_scenario
from mint_ros.sim.simulator import Simulator


def tile_scenario(scenario: Scenario, column_count: int, row_count: int) -> Scenario:
    """Return a building made of `column_count` by `row_count` copies of `scenario`."""
    entries, (width, depth, height) = scenario.model_dump(), scenario.size
    offsets = [(i * width, j * depth, 0.0) for i in range(column_count) for j in range(row_count)]

    def translate_entry(entry: dict, offset: tuple) -> dict:
        coordinates = {
            key: np.add(entry[key], offset[: len(entry[key])]).tolist() for key in entry.keys() & {"at", "min", "max"}
        }
        return entry | coordinates | ({"id": f"{entry['id']} {offset}"} if "id" in entry else {})

    for key in ("solids", "smoke", "fires", "people", "decoys"):
        entries[key] = [translate_entry(entry, offset) for offset in offsets for entry in entries[key]]
    return Scenario(**entries | {"size": (column_count * width, row_count * depth, height)})


def measure_cpu_ms_per_second(scenario: Scenario, *, colour: bool, duration_s: int = 30) -> float:
    """Measure the CPU time of a take-off and a rotation in place, excluding the first second, which loads kernels."""
    with tempfile.TemporaryDirectory() as output_directory:
        simulator = Simulator(scenario, Settings(out=Path(output_directory)))
        simulator.colour_wanted = colour
        for now in np.arange(0, duration_s + 1, simulator.period_s).tolist():
            if now <= 1:
                start = time.process_time()
            simulator.receive(Setpoint(now, np.array([0, 0, float(now < 1.4)]), 1.0))
            simulator.step(now)
        cpu_time_s = time.process_time() - start
        simulator.close()
    return 1000 * cpu_time_s / duration_s


if __name__ == "__main__":
    warehouse = load_scenario(Path(__file__).parents[1] / "config" / "warehouse.yaml")
    for building in (warehouse, tile_scenario(warehouse, 4, 3)):
        without_colour_ms, with_colour_ms = (
            measure_cpu_ms_per_second(building, colour=colour) for colour in (False, True)
        )
        print(
            f"{building.size} m: {without_colour_ms:.1f} ms of CPU per simulated second, "
            f"{with_colour_ms:.0f} ms with colour"
        )
