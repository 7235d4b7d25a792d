"""The launch file, under the real launch."""

import pytest
from mission_process import MISSION_TIMEOUT_S, SMALL_ROOM, assert_mission_succeeded

from mint_ros import graph
from mint_ros.core.share import get_share_directory
from mint_ros.settings import Settings

launch_pytest = pytest.importorskip("launch_pytest", reason="launch and launch_pytest come only with a sourced ROS 2")

from launch import LaunchDescription  # noqa: E402
from launch.actions import IncludeLaunchDescription, RegisterEventHandler  # noqa: E402
from launch.event_handlers import OnProcessExit  # noqa: E402
from ros_graph import wait_until  # noqa: E402


@pytest.fixture
def exit_codes():
    return {}


@launch_pytest.fixture
def mission(ros_domain, tmp_path, exit_codes):
    def record_exit_code(event, context):
        exit_codes[event.process_name] = event.returncode

    arguments = {
        "scenario": SMALL_ROOM,
        "detector": "thermal",
        "out": tmp_path,
        "namespace": "drone",
        "question_cost_s": 5,
    }
    return LaunchDescription(
        [
            RegisterEventHandler(OnProcessExit(on_exit=record_exit_code)),
            IncludeLaunchDescription(
                str(get_share_directory() / "launch" / "warehouse_rescue.launch.py"),
                launch_arguments=[(name, str(value)) for name, value in arguments.items()],
            ),
            launch_pytest.actions.ReadyToTest(),
        ]
    )


@pytest.mark.launch(fixture=mission)
def test_launched_mission_finds_person_and_all_nodes_exit(tmp_path, exit_codes):
    wait_until(lambda: len(exit_codes) == len(graph.get_node_specs(Settings())), MISSION_TIMEOUT_S)
    assert set(exit_codes.values()) == {0}, exit_codes
    assert_mission_succeeded(tmp_path)
