"""A campaign on a real Ray cluster, which stays on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest
from campaign_runs import ROOM, read_flight_files, run_campaign_command

# Stalls the first mission that loads it, so that the test can remove that mission's Ray node.
STALLING_STRATEGY_SOURCE = """
import os, time
from mint_ros.elicit.strategies import load_strategy

class Stalling:
    def __init__(self):
        self.choose = load_strategy("mint").choose
        if marker := os.environ.get("STALL_MARKER"):
            open(marker, "w").close()
            time.sleep(600)
"""


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A head node that runs no jobs."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_REPORT_URL", "")  # or the head node reports that reporting is off
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on every system, this means loopback only
    # Without this file a head node asks the clouds' metadata servers where it is, even with usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    cluster = pytest.importorskip("ray.cluster_utils").Cluster(shutdown_at_exit=False)
    try:
        add_node(cluster, core_count=0, include_dashboard=False)
        yield cluster
    finally:
        cluster.shutdown()


def add_node(cluster, core_count, **options):
    return cluster.add_node(wait=False, num_cpus=core_count, object_store_memory=80 * 2**20, **options)


@pytest.mark.slow
def test_campaign_completes_after_ray_node_loss(cluster, tmp_path):
    (tmp_path / "stalling.py").write_text(STALLING_STRATEGY_SOURCE)
    marker_path, output_directory = tmp_path / "stalled", tmp_path / "on_ray"
    stalling_node = add_node(cluster, core_count=1, env_vars={"STALL_MARKER": str(marker_path)})
    options = ["--detector=thermal", "--seed=0-1", "--strategy=stalling:Stalling", f"--address={cluster.address}"]
    command = [sys.executable, "-m", "mint_ros.cli", "campaign", ROOM, *options, "--json", f"--out={output_directory}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as driver:
        try:
            deadline = time.monotonic() + 300
            while not marker_path.exists():
                assert driver.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            cluster.remove_node(stalling_node)
            add_node(cluster, core_count=1)
            (row,) = json.loads(driver.communicate(timeout=300)[0])["rows"]
        finally:
            driver.kill()
    assert (row["missions"], row["errors"]) == (2, 0)
    assert run_campaign_command(tmp_path / "here", "--seed=0-1") == 0
    assert read_flight_files(output_directory) == read_flight_files(tmp_path / "here")


def test_address_without_cluster_is_rejected(tmp_path, capsys):
    pytest.importorskip("ray")
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        for address in ("local", f"127.0.0.1:{unlistening_socket.getsockname()[1]}"):
            assert run_campaign_command(tmp_path, f"--address={address}") == 2
            assert f"cannot join Ray at {address}" in capsys.readouterr().err
