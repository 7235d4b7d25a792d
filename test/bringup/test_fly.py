"""Whole missions over real DDS, each node in its own process."""

import contextlib
import json
import signal
import subprocess
import time

import psutil
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from mission_process import MINT_ROS, SMALL_ROOM, WAREHOUSE, MissionProcess, assert_mission_succeeded, read_report
from ros_graph import wait_until

from mint_ros import graph
from mint_ros.campaign.score import score_run
from mint_ros.messages import Odometry
from mint_ros.settings import Settings
from mint_ros.sim.scenario import load_scenario

NODE_NAMES = [node.name for node in graph.get_node_specs(Settings())]


@pytest.fixture
def flight_factory(tmp_path, ros_domain):
    with contextlib.ExitStack() as stack:
        yield lambda *options, **keyword_options: stack.enter_context(
            contextlib.closing(MissionProcess(tmp_path, *options, **keyword_options))
        )


@pytest.mark.slow
def test_mission_finds_person_and_lands(flight_factory, ros_graph):
    odometry = ros_graph.collect_messages(Odometry, "/drone_2")
    diagnostics = ros_graph.collect_topic(DiagnosticArray, "/diagnostics")
    flight = flight_factory("--namespace", "drone_2")
    flight.wait_for_take_off()
    assert flight.wait_for_exit() == 0, flight.output

    assert_mission_succeeded(flight.run_directory)
    assert "Landed" in flight.output
    assert "stopped" not in flight.output
    assert odometry
    statuses = [status for message in diagnostics for status in message.status]
    assert {status.name for status in statuses} == {f"/drone_2/{name}" for name in NODE_NAMES}
    assert all(status.level != DiagnosticStatus.ERROR for status in statuses)

    parameters = json.loads((flight.run_directory / "parameters.yaml").read_text())
    ground_truth_nodes = {node for node, section in parameters.items() if "scenario" in section["ros__parameters"]}
    assert ground_truth_nodes == {"/**/simulator", "/**/operator"}
    assert "people" not in (flight.run_directory / "brief.yaml").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    "signals",
    [[signal.SIGINT, signal.SIGINT], [signal.SIGTERM], [signal.SIGKILL]],
    ids=["ctrl-c twice", "term", "kill"],
)
def test_interrupted_mission_writes_report_and_leaves_no_process(flight_factory, signals):
    flight = flight_factory("--real-time")
    flight.wait_for_take_off()
    assert len(flight.nodes) >= len(NODE_NAMES)
    for signal_number in signals:
        flight.send_signal(signal_number)
        time.sleep(0.15)
    assert flight.wait_for_exit() == (-signal.SIGKILL if signal.SIGKILL in signals else 130)
    assert read_report(flight.run_directory)["outcome"] == "interrupted"
    assert (flight.run_directory / "flight.png").exists()


@pytest.mark.slow
def test_sigint_during_startup_exits_cleanly(flight_factory):
    flight = flight_factory()
    flight.wait_for_condition(lambda: len(psutil.Process(flight.process.pid).children()) == len(NODE_NAMES))
    time.sleep(1)
    flight.send_signal(signal.SIGINT)
    assert flight.wait_for_exit() == 130


@pytest.mark.slow
def test_killed_nodes_restart_and_finish_mission(flight_factory):
    flight = flight_factory()
    flight.wait_for_take_off()
    for node in [flight.find_node("mint"), flight.find_node("planner")]:
        node.kill()
    assert flight.wait_for_exit() == 0, flight.output
    assert flight.output.count("Starting it again") == 2
    assert not score_run(load_scenario(SMALL_ROOM), flight.run_directory).faults
    # The latter if a restart is slow
    assert read_report(flight.run_directory)["outcome"] in ("searched_all_it_could", "failsafe")


@pytest.mark.slow
def test_invalid_node_input_ends_mission(flight_factory, tmp_path):
    (tmp_path / "no_model").mkdir()
    flight = flight_factory("--detector", "neural", "--detector-model", tmp_path / "no_model")
    assert flight.wait_for_exit() == 2
    assert flight.output.count("detector_model") == 1


@pytest.mark.slow
def test_concurrent_missions_use_different_domain_ids(tmp_path, monkeypatch):
    monkeypatch.delenv("ROS_DOMAIN_ID", raising=False)
    with contextlib.ExitStack() as stack:
        flights = []
        for name in ("first", "second"):
            (tmp_path / name).mkdir()
            flights.append(stack.enter_context(contextlib.closing(MissionProcess(tmp_path / name))))
            flights[-1].wait_for_condition(lambda: "ROS_DOMAIN_ID=" in flights[-1].output)
        first_domain_id, second_domain_id = (
            flight.output.split("ROS_DOMAIN_ID=")[1].split(".")[0] for flight in flights
        )
    assert first_domain_id != second_domain_id


@pytest.mark.slow
def test_operator_answers_from_prompt_and_second_terminal(flight_factory, tmp_path):
    flight = flight_factory("--operator", "terminal", "--strategy", "ask-all", scenario=WAREHOUSE)
    flight.wait_for_condition(lambda: "Question 1:" in flight.output)
    flight.process.stdin.write(b"?\n")
    flight.process.stdin.flush()
    flight.wait_for_condition(lambda: "Question 2:" in flight.output)

    output_path = tmp_path / "second.txt"
    with output_path.open("w") as output:
        answer_process = subprocess.Popen([*MINT_ROS, "answer"], stdin=subprocess.PIPE, stdout=output, stderr=output)
    try:
        wait_until(lambda: "Question 2:" in output_path.read_text(), 60)
        answer_process.stdin.write(b"y\n")
        answer_process.stdin.flush()
        flight.wait_for_condition(
            lambda: (
                [question["answer"] for question in read_report(flight.run_directory)["questions"]][:2]
                == ["unsure", "yes"]
            )
        )
    finally:
        answer_process.send_signal(signal.SIGINT)
        answer_process.communicate(timeout=30)
    assert answer_process.returncode == 0
    assert "Question 1:" not in output_path.read_text()
