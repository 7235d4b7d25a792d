"""The playbook as a plugin of the search planner."""

import subprocess
import sys

import pytest

from mint_ros.errors import InputError
from mint_ros.planning.site_prioritizer import load_site_prioritizer
from mint_ros.sim.scenario import load_scenario

LIST_IMPORTED_MODULES = """
import pkgutil, sys
from pathlib import Path
from mint_ros import graph
from mint_ros.bringup import preflight
from mint_ros.mission.executive import MissionExecutive
from mint_ros.settings import Settings
from mint_ros.sim.scenario import load_scenario

settings = Settings(detector="thermal")
graph.check_plugins(settings)
for node in graph.get_node_specs(settings):
    pkgutil.resolve_name(node.component)
MissionExecutive(load_scenario(Path(sys.argv[1])).brief, settings).close()
print(*sys.modules)
"""


@pytest.mark.slow
def test_mission_without_playbook_imports_no_research_package(pytestconfig):
    command = [sys.executable, "-c", LIST_IMPORTED_MODULES, pytestconfig.rootpath / "config" / "small_room.yaml"]
    modules = set(subprocess.check_output(command, text=True).split())
    assert "mint_ros.planning.site_prioritizer" in modules
    assert not modules & {"mint_ros.games", "mint_ros.learn", "mint_ros.playbook", "pyparsing"}


def test_missing_playbook_file_is_rejected(tmp_path, pytestconfig):
    brief = load_scenario(pytestconfig.rootpath / "config" / "small_room.yaml").brief
    with pytest.raises(InputError, match=r"missing\.playbook"):
        load_site_prioritizer(tmp_path / "missing.playbook", brief)
