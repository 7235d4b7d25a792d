"""One node's process, started as the supervisor starts it."""

import signal
import subprocess
import sys

import pytest
from mission_process import SMALL_ROOM
from ros_graph import wait_until

from mint_ros.mission.brief import save_brief
from mint_ros.sim.scenario import load_scenario

pytestmark = pytest.mark.slow


@pytest.fixture
def start_node(ros_domain, tmp_path):
    """A factory of node processes, which log each import to stderr.txt."""
    save_brief(load_scenario(SMALL_ROOM).brief, tmp_path / "brief.yaml")
    processes = []

    def start_process(name, *parameters, module="mint_ros.bringup"):
        command = [sys.executable, "-P", "-X", "importtime", "-m", module, name, "--stopped-code=130", "--ros-args"]
        for parameter in (f"brief:={tmp_path / 'brief.yaml'}", f"out:={tmp_path}", *parameters):
            command += ["-p", parameter]
        with (tmp_path / "stderr.txt").open("w") as log_file:
            processes.append(subprocess.Popen(command, stderr=log_file))
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.parametrize("parameter", ["question_cost_s:=-1", "sead:=1"])
def test_node_rejects_invalid_parameter(start_node, parameter):
    assert start_node("mint", parameter).wait(120) == 2


def test_node_accepts_int_for_float_and_does_not_import_simulator(start_node, ros_graph, tmp_path):
    observer, process = ros_graph.create_node("observer"), start_node("mint", "question_cost_s:=1")
    wait_until(lambda: observer.count_publishers("/progress") or process.poll() is not None, 120)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    imports = (tmp_path / "stderr.txt").read_text()
    assert "mint_ros.graph" in imports
    assert "mint_ros.sim" not in imports


@pytest.mark.parametrize(("name", "module"), [("flight", "mint_ros.bringup"), ("operator", "mint_ros.console")])
def test_sigint_during_imports_prints_no_traceback(start_node, tmp_path, monkeypatch, name, module):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    process = start_node(name, module=module)
    wait_until(lambda: "filelock" in (tmp_path / "stderr.txt").read_text(), 60)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert "Traceback" not in (tmp_path / "stderr.txt").read_text()
