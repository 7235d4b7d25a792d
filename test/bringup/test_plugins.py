"""Operator and platform plugins: the examples, entry points, and the validation before take-off."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest
from mission_process import (
    MINT_ROS,
    MISSION_TIMEOUT_S,
    SMALL_ROOM,
    MissionProcess,
    assert_mission_succeeded,
    read_report,
)
from ros_graph import wait_until

from mint_ros import cli, graph
from mint_ros.bringup.preflight import prepare_launch
from mint_ros.campaign import store
from mint_ros.campaign.code_digest import compute_plugin_digests, list_flight_sources
from mint_ros.campaign.sweep import ParameterSweep
from mint_ros.core import question_kinds
from mint_ros.core.geometry import Box
from mint_ros.core.share import get_share_directory
from mint_ros.elicit.messages import Answer, Proposition, Query, QueryState, Reply
from mint_ros.errors import InputError
from mint_ros.settings import Settings
from mint_ros.sim.scenario import load_scenario

EXAMPLE_DIRECTORY = get_share_directory() / "examples"
VEHICLE_DIRECTORY = get_share_directory() / "config" / "vehicles"
EXAMPLE_OPERATOR, EXAMPLE_PLATFORM = "new_operator:SiteRegister", "new_platform:KinematicDrone"
EXAMPLE_OPTIONS = ["--operator", EXAMPLE_OPERATOR, "--platform", EXAMPLE_PLATFORM, "--strategy", "ask-all"]
PLUGIN_SOURCE = """
from new_operator import SiteRegister
from new_platform import KinematicDrone

from mint_ros.component import Component
from mint_ros.messages import ArmOrder, Battery, Frame, Odometry, Setpoint, Stage, VehicleState
from mint_ros.mission.operator_plugin import Operator

class TruthOperator(SiteRegister):
    uses_ground_truth = True

class EmptyOperator(Operator):
    def __init__(self, brief, settings): ...

class NoBatteryDrone(KinematicDrone):
    says = tuple(item for item in KinematicDrone.says if item is not Battery)

class NoArmingDrone(KinematicDrone):
    is_simulated = False

class RealDrone(Component):
    is_simulated, armed = False, False
    listens, says = (Setpoint, ArmOrder), (Odometry, Battery, VehicleState)
    def __init__(self, brief, settings): ...
    def receive(self, message): ...
    def step(self, now): return [VehicleState(now, Stage.FLYING if self.armed else Stage.READY, "")]
    def request_arming(self):
        self.armed = True
        return ""
    def end_flight(self): self.armed = False

class RealCameraDrone(RealDrone):
    says = (*RealDrone.says, Frame)
"""


@pytest.fixture(autouse=True)
def installed_plugins(tmp_path_factory, monkeypatch):
    """Put the examples and a distribution with entry points on the import path, also of child processes."""
    directory = tmp_path_factory.mktemp("site")
    (directory / "site_plugins.py").write_text(PLUGIN_SOURCE)
    (metadata_directory := directory / "site_plugins-1.0.dist-info").mkdir()
    (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: site-plugins\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(
        f"[mint_ros.operators]\nregister = {EXAMPLE_OPERATOR}\n[mint_ros.platforms]\nkinematic = {EXAMPLE_PLATFORM}\n"
    )
    for path in (directory, EXAMPLE_DIRECTORY):
        monkeypatch.syspath_prepend(path)
        monkeypatch.setenv("PYTHONPATH", str(path), prepend=os.pathsep)
    yield directory
    sys.modules.pop("site_plugins", None)


def prepare_real_launch(output_directory, class_name):
    settings = Settings(
        out=output_directory,
        sim="none",
        platform=f"site_plugins:{class_name}",
        operator="register",
        vehicle=VEHICLE_DIRECTORY / "d455.yaml",
    )
    return prepare_launch(None, settings, brief_file=VEHICLE_DIRECTORY / "mission.yaml")


def test_example_operator_answers_each_query_once():
    settings = Settings(operator="register")
    component = graph.get_node_spec("operator", settings).build_component(load_scenario(SMALL_ROOM).brief, settings)
    queries = [
        Query(query_id, query_id, QueryState.OPEN, Proposition("", kind, "", regions=(box,)), "", "", 10.0, 30.0)
        for query_id, kind, box in [
            (1, question_kinds.IN_USE, Box((5, 0, 0), (10, 8, 3))),
            (2, question_kinds.IN_USE, Box((0, 0, 0), (5, 8, 3))),
            (3, question_kinds.PERSON_IN, Box((5, 0, 0), (10, 8, 3))),
        ]
    ]
    for query in queries:
        component.receive(query)
    assert component.step(10.1) == []
    assert component.step(12.0) == [Answer(1, Reply.YES), Answer(2, Reply.NO), Answer(3, Reply.UNSURE)]
    component.receive(queries[0])
    assert component.step(12.1) == []


@pytest.mark.parametrize(("operator", "expected"), [("register", False), ("site_plugins:TruthOperator", True)])
def test_operator_gets_scenario_only_if_it_declares_ground_truth(tmp_path, operator, expected):
    launch_config = prepare_launch(SMALL_ROOM, Settings(out=tmp_path, operator=operator))
    assert ("/**/operator" in json.loads(launch_config.parameter_file.read_text())) is expected


@pytest.mark.parametrize(
    ("platform", "expected_names"),
    [("RealDrone", ["camera", "vehicle"]), ("RealCameraDrone", ["vehicle", "perception"])],
)
def test_real_platform_needs_camera_node_only_without_frames(tmp_path, platform, expected_names):
    launch_config = prepare_real_launch(tmp_path, platform)
    assert [node.name for node in launch_config.nodes[:2]] == expected_names


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["fly", "campaign"])
@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        ("--operator truthfull", "Use console, terminal, truthful, fallible, local, contrary, silent, register or"),
        ("--operator site_plugins:EmptyOperator", "has no method answer_query(query, status, now)"),
        ("--operator missing_module:Operator", "operator: cannot load"),
        ("--platform px4", "Use auto, kinematic or module:Class"),
        ("--platform register", "platform: 'register' is not known"),
        ("--platform site_plugins:NoBatteryDrone", "has no Battery in `says`"),
        ("--platform site_plugins:RealDrone", "is a real drone"),
        ("--platform site_plugins:NoArmingDrone --sim none", "no method request_arming()"),
        ("--platform kinematic --autopilot px4", "is a simulator"),
        ("--detector site_plugins:EmptyOperator", "no method detect(image, width)"),
        ("--planner site_plugins:EmptyOperator", "no method propose_path(request)"),
        ("--strategy site_plugins:EmptyOperator", "strategy: "),
    ],
)
def test_invalid_plugin_is_rejected_before_any_output(tmp_path, capsys, verb, options, expected_error):
    assert cli.main([verb, str(SMALL_ROOM), "--out", str(tmp_path / "run"), *options.split()]) == 2
    assert expected_error in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_digests_cover_flight_code_and_plugins(installed_plugins):
    package_directory = get_share_directory() / "mint_ros"
    sources = {path.relative_to(package_directory).parts[0] for path in list_flight_sources()}
    assert {"campaign", "core", "graph.py", "llm", "platforms", "reporting", "sensors"} <= sources
    variants = [Settings(), Settings(operator="site_plugins:TruthOperator", platform="kinematic")]
    digests = compute_plugin_digests(variants)
    (installed_plugins / "site_plugins.py").write_text(PLUGIN_SOURCE + "# edited")
    assert list(digests) == ["operator=site_plugins:TruthOperator", "platform=kinematic"]
    assert [digests[key] == digest for key, digest in compute_plugin_digests(variants).items()] == [False, True]


def test_stored_campaign_without_platform_setting_has_its_default(tmp_path):
    sweep = ParameterSweep([load_scenario(SMALL_ROOM)], [Settings()])
    manifest = store.Manifest.from_sweep(sweep).model_dump()
    del manifest["settings"]["platform"]
    (tmp_path / store.MANIFEST_FILE).write_text(json.dumps(manifest))
    (tmp_path / "earlier_scenario").mkdir()
    plugin_sweep = ParameterSweep(sweep.scenarios, [Settings(platform="kinematic")])
    with pytest.raises(InputError, match="platform: was auto"), store.lock_directory(tmp_path, plugin_sweep):
        pass
    with store.lock_directory(tmp_path, sweep) as results:
        assert results == {}


@pytest.mark.slow
def test_real_platform_is_armed_through_service(tmp_path, ros_graph):
    launch_config = prepare_real_launch(tmp_path, "RealDrone")
    command = [*launch_config.build_command(graph.VEHICLE), "--ros-args", "--params-file", launch_config.parameter_file]
    observer = ros_graph.create_node("observer")
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: observer.count_publishers("/clock"), 60)
            subprocess.run([*MINT_ROS, "arm"], check=True, timeout=60)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


@pytest.mark.slow
def test_examples_fly_on_ros_graph(tmp_path, ros_domain):
    with contextlib.closing(MissionProcess(tmp_path, *EXAMPLE_OPTIONS, "--no-splats")) as flight:
        assert flight.wait_for_exit() == 0, flight.output
    assert_mission_succeeded(flight.run_directory)
    assert read_report(flight.run_directory)["questions"][0]["answer"]


@pytest.mark.slow
def test_examples_fly_in_campaign_workers_by_entry_point(tmp_path):
    options = "--operator register --platform kinematic --detector thermal --seed 0,1 --workers 2"
    command = [*MINT_ROS, "campaign", SMALL_ROOM, "--out", tmp_path, *options.split()]
    subprocess.run(command, check=True, timeout=MISSION_TIMEOUT_S)
    scores = [json.loads(path.read_text())["score"] for path in tmp_path.glob("*/*/result.json")]
    assert [(score["faults"], score["at_home"]) for score in scores] == [([], True)] * 2
    assert all(score["found_at_s"]["worker"] for score in scores)
