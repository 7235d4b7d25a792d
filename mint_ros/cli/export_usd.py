"""Write a scenario as a USD scene for Isaac Sim.

example: mint-ros export-usd config/warehouse.yaml --out warehouse.usdz
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scenario", nargs="?", type=Path, help="a scenario file (default: the paper's warehouse)")
    parser.add_argument("--out", type=Path, help="a .usdz, .usd, .usda or .usdc file (default: NAME.usdz)")
    parser.add_argument("--seed", default="0", help="varies clothes and postures (default: 0)")
    parser.add_argument("--vehicle", help="a vehicle file, for its camera mount (default: the stabilised head)")


def run(arguments: argparse.Namespace) -> int:
    from mint_ros.core.share import get_share_directory
    from mint_ros.core.vehicle import load_mount
    from mint_ros.settings import parse_settings
    from mint_ros.sim.scenario import load_scenario
    from mint_ros.sim.usd_export import export_usd

    settings = parse_settings({"seed": arguments.seed, "vehicle": arguments.vehicle}, "the command line")
    scenario = load_scenario(arguments.scenario or get_share_directory() / "config" / "warehouse.yaml")
    output_path = arguments.out or Path(f"{scenario.name}.usdz")
    print(
        "Wrote", " and ".join(map(str, export_usd(scenario, output_path, settings.seed, load_mount(settings.vehicle))))
    )
    return 0
