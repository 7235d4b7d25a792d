"""Runs `mint-ros` in a subprocess, and reads its output files."""

import contextlib
import csv
import json
import math
import os
import subprocess
import sys

import psutil
from ros_graph import wait_until

from mint_ros.core.share import get_share_directory
from mint_ros.sim.scenario import load_scenario

SMALL_ROOM = get_share_directory() / "config" / "small_room.yaml"
WAREHOUSE = get_share_directory() / "config" / "warehouse.yaml"
MINT_ROS = [sys.executable, "-P", "-m", "mint_ros.cli"]
# A first run compiles the numba kernels.
MISSION_TIMEOUT_S = 400


def read_ground_truth(run_directory):
    with (run_directory / "truth.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["yaw_deg"]]  # the last may be half written
    return [{key: float(value) for key, value in row.items()} for row in rows]


def read_report(run_directory):
    return json.loads((run_directory / "report.json").read_text())


def assert_mission_succeeded(run_directory):
    """Assert that the small room's person is reported, and that the drone took off and landed at home."""
    scenario, trajectory = load_scenario(SMALL_ROOM), read_ground_truth(run_directory)
    (person,) = read_report(run_directory)["people"]
    assert math.dist(person["position"][:2], scenario.people[0].at) < 1.5
    assert max(row["z"] for row in trajectory) > 0.8
    assert math.dist((trajectory[-1]["x"], trajectory[-1]["y"]), scenario.home.at) < 0.75
    assert trajectory[-1]["z"] < 0.3
    assert (run_directory / "flight.png").stat().st_size


def filter_running_processes(processes):
    def is_running(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if is_running(process)]


class MissionProcess:
    """`mint-ros fly` in a process group of its own, as a shell would start it."""

    def __init__(self, working_directory, *options, scenario=SMALL_ROOM):
        self.run_directory = working_directory / "run"
        self._log_path = working_directory / "output.txt"
        self.nodes = []
        with self._log_path.open("w") as log_file:
            self.process = subprocess.Popen(
                [*MINT_ROS, "fly", scenario, "--detector", "thermal", "--out", self.run_directory, *options],
                stdin=subprocess.PIPE,
                stdout=log_file,
                stderr=log_file,
                cwd=working_directory,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log_path.read_text()

    def wait_for_condition(self, condition):
        def is_condition_met():
            assert self.process.poll() is None, self.output
            return condition()

        wait_until(is_condition_met, MISSION_TIMEOUT_S)
        self.nodes = psutil.Process(self.process.pid).children(recursive=True)

    def wait_for_take_off(self):
        self.wait_for_condition(
            lambda: (
                (self.run_directory / "truth.csv").exists()
                and any(row["z"] > 0.5 for row in read_ground_truth(self.run_directory))
            )
        )

    def find_node(self, name):
        return next(node for node in self.nodes if name in node.cmdline())

    def send_signal(self, signal_number):
        os.killpg(self.process.pid, signal_number)

    def wait_for_exit(self):
        """Wait for all processes to exit, assert that none printed a traceback, and return the exit code."""
        exit_code = self.process.wait(MISSION_TIMEOUT_S)
        wait_until(lambda: not filter_running_processes(self.nodes), 60)
        assert "Traceback" not in self.output, self.output
        return exit_code

    def close(self):
        self.process.terminate()
        self.process.communicate()
