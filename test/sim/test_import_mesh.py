"""`mint-ros import` of a mesh and of an IFC model."""

import ifcopenshell.api.context
import ifcopenshell.api.feature
import ifcopenshell.api.geometry
import ifcopenshell.api.project
import ifcopenshell.api.root
import ifcopenshell.api.unit
import numpy as np
import pytest
import trimesh

from mint_ros.cli import main
from mint_ros.sim.buildings.reachability import ReachableSpace
from mint_ros.sim.buildings.scenario_plot import draw_scenario, find_storey_heights
from mint_ros.sim.buildings.stairs import Stairwell
from mint_ros.sim.buildings.surfaces import UP, Surfaces, triangulate_boxes
from mint_ros.sim.importers.import_file import read_building
from mint_ros.sim.importers.options import ImportOptions
from mint_ros.sim.scenario import load_scenario

EXPECTED_SIZE = (12.4, 10.4, 5.8)  # the house and 2 m of ground around it, up to its top ceiling


def make_house(has_stair=True):
    """Return the triangles of an 8 x 6 m house of two storeys, with footings, a door to the east and a bed upstairs."""
    stairwell = Stairwell(True, True, 1.1, 0.26, 3.0)
    width, length = stairwell.size
    boxes = [
        [(-0.2, -0.2, -1.0), (0, 6.2, 5.75)],
        [(0, -0.2, -1.0), (8, 0, 5.75)],
        [(0, 6, -1.0), (8, 6.2, 5.75)],
        [(8, -0.2, -1.0), (8.2, 2, 5.75)],
        [(8, 2.8, -1.0), (8.2, 6.2, 5.75)],
        [(8, 2, 2.03), (8.2, 2.8, 5.75)],
        [(0, 0, -0.2), (8, 6, 0)],
        [(width, 0, 2.75), (8, 6, 3)],
        [(0, length * has_stair, 2.75), (width, 6, 3)],
        [(-0.2, -0.2, 5.75), (8.2, 6.2, 6)],
        [(5.5, 4.2, 3), (7.9, 5.9, 3.5)],
        *(corners for _, corners in stairwell.build_solids(2) if has_stair),
    ]
    return triangulate_boxes(np.array(boxes))


def write_mesh(path, triangles):
    trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False).export(path)
    return path


def import_scenario(path, *options):
    output_path = path.parent / "out" / "house.yaml"
    assert main(["import", str(path), "--out", str(output_path), *options]) == 0
    return load_scenario(output_path)


def rotate_to_y_up(triangles):
    return triangles[..., [0, 2, 1]] * (1, 1, -1)


def damage_triangles(triangles):
    """Subdivide the triangles, remove 3% of them and flip half of the rest."""
    rng = np.random.default_rng(0)
    triangles = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles)).subdivide_to_size(0.7).triangles
    triangles = triangles[rng.random(len(triangles)) > 0.03]
    return np.where(rng.random((len(triangles), 1, 1)) < 0.5, triangles, triangles[:, ::-1])


@pytest.mark.slow
@pytest.mark.parametrize(
    "file_name, transform",
    [
        ("house.ply", lambda triangles: triangles),
        ("house.stl", lambda triangles: 1000 * triangles),
        ("house.OBJ", lambda triangles: triangles + np.array([500_000, 4_000_000, 120])),
        ("house.glb", rotate_to_y_up),
        ("house.obj", lambda triangles: 100 * rotate_to_y_up(damage_triangles(triangles))),
    ],
    ids=["plain", "millimetres", "georeferenced", "y_up", "holes_flipped_centimetres_y_up"],
)
def test_every_variant_gives_the_same_flyable_house(tmp_path, file_name, transform):
    scenario = import_scenario(write_mesh(tmp_path / file_name, transform(make_house())))
    assert scenario.size == pytest.approx(EXPECTED_SIZE, abs=0.011)
    surfaces, space = Surfaces(scenario.triangles), ReachableSpace(scenario)
    assert np.median(5 - surfaces.cast_rays([(x, 7.3, 5) for x in (8.1, 8.8, 9.5)], -UP)) == pytest.approx(
        3.5, abs=0.01
    )
    assert scenario.people[0].base_z in (3.0, 3.5)
    for person in scenario.people:
        assert person.base_z in (0.0, 3.0, 3.5) and len(space.find_viewpoints(person))
        assert surfaces.compute_distances(person.axis[3:]).min() > 0.14


@pytest.mark.slow
def test_import_is_deterministic_and_its_image_shows_each_storey(tmp_path):
    scenario = import_scenario(write_mesh(tmp_path / "house.ply", make_house()))
    assert import_scenario(tmp_path / "house.ply") == scenario
    assert find_storey_heights(scenario) == pytest.approx([0, 3])
    draw_scenario(scenario, tmp_path / "truth.png")


@pytest.mark.slow
def test_no_person_is_placed_on_an_unreachable_storey(tmp_path, capsys):
    scenario = import_scenario(write_mesh(tmp_path / "house.ply", make_house(has_stair=False)))
    assert {person.base_z for person in scenario.people} == {0}
    assert "z = 3 m: the drone reaches 0 of" in capsys.readouterr().out


def test_mesh_with_only_walls_is_imported(tmp_path):
    walls = make_house()[: 6 * 12].clip((-9, -9, 0), (9, 9, 2.6))
    assert import_scenario(write_mesh(tmp_path / "walls.stl", walls)).size == (12.4, 10.4, 2.6)


def test_rotated_house_on_a_large_terrain_is_cropped_to_its_walls(tmp_path):
    terrain = triangulate_boxes(np.array([[(-30, -30, -0.4), (30, 30, -0.3)]]))
    rotation = trimesh.transformations.rotation_matrix(np.pi / 4, UP)[:3, :3]
    path = write_mesh(tmp_path / "site.ply", np.concatenate([make_house() @ rotation, terrain]))
    building = read_building(path, ImportOptions())
    assert building.size == pytest.approx((14.47, 14.47, 5.8)) and building.storey_heights == (0, 3)


def test_feet_are_ambiguous_until_the_units_are_given(tmp_path, capsys):
    path = write_mesh(tmp_path / "house.ply", make_house() / 0.3048)
    assert main(["import", str(path), "--out", str(tmp_path / "out.yaml")]) == 2
    assert "give --units m or ft" in capsys.readouterr().err
    assert read_building(path, ImportOptions(units="ft")).size == pytest.approx(EXPECTED_SIZE)


def test_ground_floor_and_the_margin_can_be_set(tmp_path):
    building = read_building(write_mesh(tmp_path / "house.ply", make_house()), ImportOptions(ground_z=3, margin_m=0))
    assert building.size == pytest.approx((8.4, 6.4, 2.8)) and building.storey_heights == (0,)


@pytest.mark.parametrize(
    "file_name, content, expected",
    [
        ("a.ply", b"", "PLY"),
        ("a.glb", b"not a mesh", "GLB"),
        ("a.obj", b"v 0 0 0\nv 1 1 1\n", "no triangles"),
        ("a.obj", b"v 0 0 0\nv 9 0 0\nv 0 9 0\nf 1 2 3\n", "flat"),
        ("a.ifc", b"not a model", "IFC"),
        ("a.ifc", b"", "IFC"),
        ("a.pgm", b"P5", "give its YAML file"),
        ("a.ply", None, "is not a file"),
    ],
)
def test_invalid_file_gives_one_error_message(tmp_path, capsys, file_name, content, expected):
    if content is not None:
        (tmp_path / file_name).write_bytes(content)
    assert main(["import", str(tmp_path / file_name), "--out", str(tmp_path / "out.yaml")]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert file_name in message and expected in message


@pytest.mark.slow
@pytest.mark.parametrize("existing_name", ["out.yaml", "out.mesh.ply"])
def test_existing_file_is_preserved_and_nothing_is_written(tmp_path, capsys, existing_name):
    command = ["import", str(write_mesh(tmp_path / "out.ply", make_house())), "--out", str(tmp_path / "out.yaml")]
    (tmp_path / existing_name).write_text("mine")
    assert main(command) == 2
    assert "never overwritten" in capsys.readouterr().err and (tmp_path / existing_name).read_text() == "mine"
    assert {path.name for path in tmp_path.iterdir()} == {"out.ply", existing_name}


@pytest.fixture(scope="module")
def ifc_path(tmp_path_factory):
    """An 8 x 6 m room in millimetres, with a door and a window in its south wall, and an IfcSpace."""
    api = ifcopenshell.api
    model = api.project.create_file()
    api.root.create_entity(model, "IfcProject")
    api.unit.assign_unit(model)
    body = api.context.add_context(model, "Model", "Body", "MODEL_VIEW", parent=api.context.add_context(model, "Model"))

    def add_box(ifc_class, low, size):
        product = api.root.create_entity(model, ifc_class)
        api.geometry.edit_object_placement(model, product, trimesh.transformations.translation_matrix(low))
        shape = api.geometry.add_wall_representation(model, body, length=size[0], thickness=size[1], height=size[2])
        api.geometry.assign_representation(model, product, shape)
        return product

    south_wall = add_box("IfcWall", (0, 0, 0), (8, 0.2, 2.7))
    add_box("IfcWall", (0, 5.8, 0), (8, 0.2, 2.7))
    add_box("IfcWall", (0, 0, 0), (0.2, 6, 2.7))
    add_box("IfcWall", (7.8, 0, 0), (0.2, 6, 2.7))
    add_box("IfcSlab", (0, 0, -0.2), (8, 6, 0.2))
    add_box("IfcSpace", (0.2, 0.2, 0), (7.6, 5.6, 2.7))
    for ifc_class, x, z, height in (("IfcDoor", 1, 0, 2.03), ("IfcWindow", 5, 0.9, 1.2)):
        api.feature.add_feature(model, add_box("IfcOpeningElement", (x, -0.1, z), (0.8, 0.4, height)), south_wall)
        add_box(ifc_class, (x, 0.08, z), (0.8, 0.04, height))
    path = tmp_path_factory.mktemp("ifc") / "room.ifc"
    model.write(path)
    return path


def test_ifc_doorways_are_open_and_windows_are_solid(ifc_path):
    scenario = import_scenario(ifc_path)
    assert scenario.size == (12, 10, 2.7)
    ranges = Surfaces(scenario.triangles).cast_rays([(2 + x, 1, 1.5) for x in (1.4, 3, 5.4)], (0, 1, 0))
    assert ranges == pytest.approx([6.8, 1.0, 1.08], abs=1e-3)


def test_truncated_ifc_model_is_rejected(ifc_path, tmp_path, capsys):
    (tmp_path / "cut.ifc").write_bytes(ifc_path.read_bytes()[:-2000])
    assert main(["import", str(tmp_path / "cut.ifc"), "--out", str(tmp_path / "out.yaml")]) == 2
    assert "cut.ifc" in capsys.readouterr().err
