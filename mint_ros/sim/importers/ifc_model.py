"""Triangulates an IFC model with IfcOpenShell. Doorways are open; windows are solid."""

from pathlib import Path
from typing import Any

import ifcopenshell
import ifcopenshell.geom
import numpy as np

from mint_ros.errors import InputError
from mint_ros.sim.importers.building import Building
from mint_ros.sim.importers.mesh_layout import convert_mesh_to_building
from mint_ros.sim.importers.options import ImportOptions

# Only IfcElement is physical, which leaves out spaces, zones, grids, annotations and the site's terrain.
EXCLUDED_TYPES = ("IfcDoor", "IfcFeatureElementSubtraction", "IfcVirtualElement")


def read_ifc(path: Path, options: ImportOptions) -> Building:
    """Return the model as a building. Raises InputError."""
    try:
        model = ifcopenshell.open(path, format=".ifc")
    except (ifcopenshell.Error, OSError, RuntimeError) as error:
        raise InputError(f"{path}: cannot parse it as IFC ({error}); export it again as IFC2X3 or IFC4") from None
    # IfcOpenShell returns no error for a truncated file, only the entities before the cut.
    if b"END-ISO-10303-21" not in path.read_bytes():
        raise InputError(f"{path}: is truncated, with no END-ISO-10303-21 line; copy or export it again")
    elements: list[Any] = [
        element
        for element in model.by_type("IfcElement")
        if element.Representation and not any(element.is_a(name) for name in EXCLUDED_TYPES)
    ]
    settings = ifcopenshell.geom.settings()
    settings.set("use-world-coords", True)  # and metres, whatever the model's units
    shapes: Any = ifcopenshell.geom.iterate(settings, model, include=elements) if elements else ()
    parts = {
        shape.id: np.reshape(shape.geometry.verts, (-1, 3))[np.reshape(shape.geometry.faces, (-1, 3)).astype(int)]
        for shape in shapes
    }
    if not any(len(part) for part in parts.values()):
        raise InputError(
            f"{path}: holds no IfcElement with 3D geometry; export the architectural model with its bodies"
        )
    notes = [f"Read {len(parts)} elements, and left out {len(model.by_type('IfcDoor'))} doors."]
    if missing := [element for element in elements if element.id() not in parts]:
        notes.append(f"{len(missing)} elements gave no 3D geometry, such as {missing[0].is_a()} #{missing[0].id()}.")
    return convert_mesh_to_building(path, np.concatenate([parts[key] for key in sorted(parts)]), options, notes)
