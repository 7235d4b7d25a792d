"""Write seeded scenarios: open halls, offices and long corridors, on up to three storeys.

example: mint-ros generate --count 30 --seed 100 --out scenarios --pictures
"""

import argparse
from pathlib import Path

from mint_ros.errors import InputError

MAX_COUNT = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--count", type=int, default=12, help="the number of scenarios (default: 12)")
    parser.add_argument("--seed", type=int, default=0, help="the first of consecutive seeds (default: 0)")
    parser.add_argument("--kind", help="open_hall, offices or corridors (default: each in turn)")
    parser.add_argument("--scale", type=float, default=1.0, help="the floor area, 0.5 to 10 times 700 m² (default: 1)")
    parser.add_argument(
        "--world",
        default="usual",
        help="usual, hard, misleading (count and hint) or thermal",
    )
    parser.add_argument("--pictures", action="store_true", help="also draw each floor plan")
    parser.add_argument("--out", type=Path, default=Path("scenarios"), help="the output directory (default: scenarios)")


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from mint_ros.sim.buildings.generator import generate_scenario
    from mint_ros.sim.buildings.output import create_files, serialize_scenario
    from mint_ros.sim.buildings.scenario_plot import draw_scenario

    if not 1 <= arguments.count <= MAX_COUNT:
        raise InputError(f"count: is {arguments.count}. Give 1 to {MAX_COUNT}")
    for seed in tqdm(range(arguments.seed, arguments.seed + arguments.count), desc="scenarios", unit="", delay=1):
        scenario = generate_scenario(seed, arguments.kind, arguments.scale, arguments.world)
        path = arguments.out / f"{scenario.name}.yaml"
        create_files({path: serialize_scenario(scenario)})
        if arguments.pictures and not (image_path := path.with_suffix(".png")).exists():
            try:
                draw_scenario(scenario, image_path)
            except OSError as error:
                raise InputError(f"{image_path}: cannot write there ({error.strerror}). Choose another --out") from None
    print(f"{arguments.count} scenarios are in {arguments.out}")
    return 0
