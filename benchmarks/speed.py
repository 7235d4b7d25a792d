"""Run each speed benchmark against its reference implementation: python benchmarks/speed.py [NAME...] [--bag BAG]

`make benchmark` installs the references first. Without a bag, a simulated flight is recorded for the mapping
benchmarks.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

BENCHMARK_DIRECTORY = Path(__file__).parent
FLIGHT_S = 26
PLANNER_FLIGHT_S = 120


def build_commands(bag: Path, work_directory: Path) -> dict[str, list[list]]:
    """Return the Python commands of each benchmark, by name."""
    cli = ["-m", "mint_ros.cli"]
    return {
        "routes": [[BENCHMARK_DIRECTORY / "routes.py"]],
        "occupancy": [[BENCHMARK_DIRECTORY / "occupancy.py", bag]],
        "rasteriser": [
            [*cli, "map", bag, "--detector", "thermal", "--rounds", 1, "--out", work_directory / "map"],
            [BENCHMARK_DIRECTORY / "rasteriser.py", work_directory / "map"],
        ],
        "decision": [[BENCHMARK_DIRECTORY / "decision.py"]],
        "landmarks": [[BENCHMARK_DIRECTORY / "playbooks.py", "speed"]],
        "simulator": [[BENCHMARK_DIRECTORY / "simulator.py"]],
        "growth": [[BENCHMARK_DIRECTORY / "growth.py"]],
        "planner_step": [[BENCHMARK_DIRECTORY / "planner_step.py", PLANNER_FLIGHT_S]],
    }


def run_python(command: list) -> None:
    subprocess.run([sys.executable, *map(str, command)], check=True)


if __name__ == "__main__":
    names = list(build_commands(Path(), Path()))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)} (default: all)")
    parser.add_argument("--bag", type=Path, help="an RGB-D recording")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as temporary_directory:
        bag = arguments.bag or Path(temporary_directory) / "flight"
        for name in arguments.names or names:
            print(f"\n== {name}", flush=True)
            steps = build_commands(bag, Path(temporary_directory))[name]
            if any(bag in step for step in steps) and not arguments.bag and not bag.exists():
                run_python([BENCHMARK_DIRECTORY / "splats.py", "flight", bag, FLIGHT_S])
            for step in steps:
                run_python(step)
