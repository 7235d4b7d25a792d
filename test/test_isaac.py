"""The USD export, with usd-core; and the Isaac runner and node, on a mock of Isaac Sim."""

import contextlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from mission_process import SMALL_ROOM, WAREHOUSE, assert_mission_succeeded
from pxr import Usd, UsdGeom, UsdPhysics, UsdUtils, UsdValidation

from mint_ros.campaign import lockstep
from mint_ros.cli import main
from mint_ros.core.share import get_share_directory
from mint_ros.errors import InputError
from mint_ros.messages import Frame
from mint_ros.settings import Settings
from mint_ros.sim import factory
from mint_ros.sim.scenario import load_scenario

D455 = get_share_directory() / "config" / "vehicles" / "d455.yaml"
MOCK_ISAAC_SCRIPT = Path(__file__).with_name("helpers") / "mock_isaac_sim.py"


def assert_valid_usd(path):
    stage = Usd.Stage.Open(str(path))
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert any("Physics" in validator.GetMetadata().name for validator in validators)
    assert [error.GetMessage() for error in UsdValidation.ValidationContext(validators).Validate(stage)] == []
    _, textures, unresolved = UsdUtils.ComputeAllDependencies(str(path))
    assert textures
    assert not unresolved
    return stage


@pytest.mark.slow
@pytest.mark.parametrize("name", ["scene.usdz", "a scene [2].usda", "scene.usd"])
def test_usd_export_is_valid_and_matches_scenario(tmp_path, name):
    assert main(["export-usd", str(WAREHOUSE), "--out", str(tmp_path / "new" / name)]) == 0
    moved_directory = (tmp_path / "new").rename(tmp_path / "moved")
    stage, scenario = assert_valid_usd(moved_directory / name), load_scenario(WAREHOUSE)
    bounds = UsdGeom.BBoxCache(Usd.TimeCode.Default(), ["default", "guide"])
    colliders = stage.GetPrimAtPath("/World/Colliders").GetChildren()
    assert all(prim.HasAPI(UsdPhysics.CollisionAPI) for prim in colliders)
    boxes = [bounds.ComputeWorldBound(prim).ComputeAlignedRange() for prim in colliders[6:]]
    np.testing.assert_allclose([(box.min, box.max) for box in boxes], scenario.obstacles, atol=1e-5)
    assert len(stage.GetPrimAtPath("/World/Hazards").GetChildren()) == len(scenario.fires) + len(scenario.smoke)
    assert stage.GetPrimAtPath("/World/Lights").GetChildren()


def test_bundled_warehouse_usd_is_valid():
    assert_valid_usd(get_share_directory() / "isaac_scenes" / "warehouse.usdz")


@pytest.mark.parametrize(
    ("name", "expected_message"), [("kept.usdz", "never overwritten"), ("scene.obj", "does not end in")]
)
def test_rejected_export_writes_no_files(tmp_path, capsys, name, expected_message):
    (tmp_path / "kept.usdz").write_text("mine")
    assert main(["export-usd", str(SMALL_ROOM), "--out", str(tmp_path / name)]) == 2
    assert expected_message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.fixture
def isaac_installer(tmp_path, monkeypatch):
    def install_scripts(command=f'exec "{sys.executable}" "{MOCK_ISAAC_SCRIPT}" "$@"'):
        for name, line in (("python.sh", command), ("nvidia-smi", "true")):
            (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("ISAACSIM_PYTHON", str(tmp_path / "python.sh"))
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    return install_scripts


def test_fly_reports_missing_isaac_requirements(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("ISAACSIM_PYTHON", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["fly", "--sim", "isaac", "--out", str(tmp_path / "run")]) == 2
    message = capsys.readouterr().err
    assert "ISAACSIM_PYTHON" in message
    assert "RTX" in message
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_missing_isaacsim_module_is_reported(tmp_path, isaac_installer):
    isaac_installer(f'exec "{sys.executable}" -S "$@"')
    with pytest.raises(InputError, match=r"No module named .*isaac\.log"):
        factory.create_simulator(load_scenario(SMALL_ROOM), Settings(out=tmp_path / "run", sim="isaac"))


@pytest.mark.slow
def test_usd_camera_depth_matches_ray_caster(tmp_path, isaac_installer):
    isaac_installer()
    frames = {}
    for sim in ("mujoco", "isaac"):
        settings = Settings(out=tmp_path / sim, sim=sim, vehicle=D455)
        with contextlib.closing(factory.create_simulator(load_scenario(SMALL_ROOM), settings)) as simulator:
            simulator.colour_wanted = sim == "isaac"
            (frames[sim],) = (message for message in simulator.step(0.0) if isinstance(message, Frame))
    assert np.isclose(frames["isaac"].depth.pixels, frames["mujoco"].depth.pixels, atol=0.05).mean() > 0.97
    red, green, blue = frames["isaac"].colour.pixels[100, 320]
    assert red > green > blue


@pytest.mark.slow
def test_mission_completes_on_isaac_runner(tmp_path, isaac_installer):
    isaac_installer()
    lockstep.run_mission(load_scenario(SMALL_ROOM), Settings(out=tmp_path / "run", sim="isaac", detector="thermal"))
    assert_mission_succeeded(tmp_path / "run")
    assert "Traceback" not in (tmp_path / "run" / "isaac.log").read_text()
