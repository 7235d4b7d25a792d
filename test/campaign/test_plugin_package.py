"""A detector and a planner from a separately installed package fly a mission, selected by entry point."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from lockstep_missions import SMALL_ROOM

from mint_ros.campaign.score import read_ground_truth, score_run

PYPROJECT = """
[project]
name = "rescue-plugins"
version = "1.0"
entry-points."mint_ros.detectors".body-heat = "rescue_plugins.new_detector:BodyHeatDetector"
entry-points."mint_ros.planners".nearest-frontier = "rescue_plugins.new_planner:NearestFrontierPlanner"
"""
EXAMPLE_PROBABILITY = 0.95  # that new_detector.py gives to a region at body temperature


def install_example_package(examples_directory, build_directory, target_directory):
    package_directory = build_directory / "rescue_plugins"
    package_directory.mkdir(parents=True)
    (build_directory / "pyproject.toml").write_text(PYPROJECT)
    (package_directory / "__init__.py").touch()
    for name in ("new_detector.py", "new_planner.py"):
        shutil.copy(examples_directory / name, package_directory)
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", *options, "--target", target_directory, build_directory]
    subprocess.run(command, check=True)


@pytest.mark.slow
def test_installed_detector_and_planner_find_person_without_faults(tmp_path, pytestconfig):
    site_directory, output_directory = tmp_path / "site", tmp_path / "campaign"
    install_example_package(pytestconfig.rootpath / "examples", tmp_path / "build", site_directory)
    python_path = os.pathsep.join(filter(None, [str(site_directory), os.environ.get("PYTHONPATH")]))
    options = "--detector body-heat --planner nearest-frontier --strategy never --seed 0 --workers 1"
    scenario_path = pytestconfig.rootpath / "config" / "small_room.yaml"
    subprocess.run(
        [sys.executable, "-m", "mint_ros.cli", "campaign", scenario_path, *options.split(), "--out", output_directory],
        check=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": python_path},
    )

    (report_path,) = output_directory.rglob("report.json")
    run_directory = report_path.parent
    assert not score_run(SMALL_ROOM, run_directory).failures
    # The confidence is the mean of the plugin's probabilities and a weak prior. The built-in detectors give 0.99.
    (person,) = json.loads(report_path.read_text())["people"]
    assert 0.9 <= person["confidence"] <= EXAMPLE_PROBABILITY
    proposals = map(json.loads, (run_directory / "proposals.jsonl").read_text().splitlines())
    accepted_proposals = [proposal for proposal in proposals if proposal["verdict"] == "accepted"]
    assert all(proposal["reason"].startswith("Nearest frontier") for proposal in accepted_proposals)
    trajectory = read_ground_truth(run_directory)[:, 1:3]
    distances_m = [np.linalg.norm(trajectory - proposal["path"][-1], axis=1).min() for proposal in accepted_proposals]
    assert sum(distance_m < 0.75 for distance_m in distances_m) >= 2
