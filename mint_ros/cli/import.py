"""Make a scenario from a map_server map (YAML), a mesh (PLY, STL, OBJ, GLB) or an IFC model.

example: mint-ros import office.ifc --out office.yaml --people 3
"""

import argparse
from pathlib import Path

from mint_ros.cli._options import add_options, parse_options
from mint_ros.sim.importers.options import ImportOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the map's YAML file, the mesh or the IFC model")
    parser.add_argument(
        "--out", type=Path, help="the scenario file; a mesh is written beside it (default: NAME_scenario.yaml)"
    )
    parser.add_argument(
        "--home", type=float, nargs=2, metavar=("X", "Y"), help="in the file's frame, in m (default: selected)"
    )
    add_options(parser, ImportOptions, exclude=("home",))


def run(arguments: argparse.Namespace) -> int:
    options = parse_options(arguments, ImportOptions)

    from mint_ros.sim.importers.import_file import import_file

    output_path = arguments.out or Path(f"{arguments.file.stem}_scenario.yaml")
    print(*import_file(arguments.file, output_path, options), sep="\n")
    return 0
