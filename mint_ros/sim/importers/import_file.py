"""The whole import: selects a reader by the file's suffix, builds the mission and writes the scenario."""

import math
import pkgutil
import re
import tempfile
from pathlib import Path

from trimesh.exchange.ply import export_ply

from mint_ros.core.options import format_flag
from mint_ros.errors import InputError
from mint_ros.sim.buildings.output import create_files, serialize_scenario
from mint_ros.sim.importers.building import Building
from mint_ros.sim.importers.mission import build_mission
from mint_ros.sim.importers.options import ImportOptions
from mint_ros.sim.scenario import Mesh, load_scenario

MESH_OPTIONS = ("ground_z", "margin_m")
# Suffixes, the reader, and the options that not every reader has. Imported on use: IfcOpenShell is large.
READERS = (
    ((".yaml", ".yml"), "occupancy_map:read_map", ("unknown",)),
    ((".ply", ".stl", ".obj", ".glb"), "mesh_model:read_mesh", ("units", "up", *MESH_OPTIONS)),
    ((".ifc",), "ifc_model:read_ifc", MESH_OPTIONS),
)


def import_file(path: Path, output_path: Path, options: ImportOptions) -> list[str]:
    """Write the scenario of a file, with any mesh beside it, and return a summary as lines. Raises InputError."""
    if output_path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--out: {output_path} does not end in .yaml; give the path of the scenario file")
    building = read_building(path, options)
    name = re.sub(r"\W+", "_", output_path.stem)[:60]
    scenario, notes = build_mission(path, name, building, options)
    contents = {}
    if building.mesh is not None:
        mesh_path = output_path.with_suffix(".mesh.ply")
        contents[mesh_path] = export_ply(building.mesh)
        scenario = scenario.model_copy(update={"meshes": (Mesh.model_construct(file=mesh_path.name),)})
    contents[output_path] = serialize_scenario(scenario)
    _validate_output(path, contents, output_path)
    create_files(contents)
    placement = building.scenario_from_source
    x, y = placement.transform_points((0.0, 0.0)).round(3) + 0.0
    rotation = f", and its x axis at {math.degrees(placement.angle):g} degrees" if placement.angle else ""
    return [
        *building.notes,
        f"The scenario measures {' x '.join(f'{side:g}' for side in scenario.size)} m. "
        f"The file's origin is at [{x:.10g}, {y:.10g}]{rotation}.",
        *notes,
        f"Home is at {list(scenario.home.at)}, and the battery lasts {scenario.battery_s:g} s.",
        *(f"{person.id} is {person.pose} at {[*person.at, person.base_z]}." for person in scenario.people),
        f"Wrote {' and '.join(map(str, reversed(contents)))}",
    ]


def read_building(path: Path, options: ImportOptions) -> Building:
    """Return the geometry of a file. Raises InputError."""
    if not path.is_file():
        raise InputError(f"{path}: is not a file; give the path of a map_server YAML file, a mesh or an IFC model")
    specific_options = {name for _, _, names in READERS for name in names}
    for suffixes, reader, names in READERS:
        if path.suffix.lower() in suffixes:
            for name, value in options:
                if value is not None and name in specific_options and name not in names:
                    raise InputError(f"{path}: {format_flag(name)}: does not apply to this file type; remove it")
            return pkgutil.resolve_name(f"{__package__}.{reader}")(path, options)
    known = ", ".join(suffix for suffixes, _, _ in READERS for suffix in suffixes)
    raise InputError(f"{path}: suffix {path.suffix!r} is not supported; use {known}. For a map, give its YAML file")


def _validate_output(path: Path, contents: dict[Path, bytes], output_path: Path) -> None:
    """Load a temporary copy as `fly` would, so that a scenario beyond the format's limits is never written."""
    with tempfile.TemporaryDirectory() as directory:
        create_files({Path(directory, file.name): content for file, content in contents.items()})
        try:
            load_scenario(Path(directory, output_path.name))
        except InputError as error:
            raise InputError(f"{path}: gives an invalid scenario: {str(error).replace(f'{directory}/', '')}") from None
