"""A mission's nodes bind only to loopback, unless the user sets a discovery range."""

import os
import subprocess
import sys

import psutil
import pytest
from ros_graph import wait_until
from std_msgs.msg import Empty

from mint_ros import graph
from mint_ros.bringup.preflight import LaunchConfig
from mint_ros.cli import main
from mint_ros.nodes import environment, network
from mint_ros.settings import Settings

PUBLISHER_SCRIPT = """
import os, time
from mint_ros.nodes import environment
os.environ.update(environment.get_middleware_variables())
import rclpy, std_msgs.msg
rclpy.init()
publisher = rclpy.create_node("talker").create_publisher(std_msgs.msg.Empty, "hello", 1)
for _ in range(600):
    publisher.publish(std_msgs.msg.Empty())
    time.sleep(0.1)
"""


@pytest.mark.slow
def test_node_publishes_locally_and_binds_only_to_loopback(ros_graph):
    received = ros_graph.collect_topic(Empty, "hello")
    variables = LaunchConfig(Settings(), (), "/").build_environment(graph.FLIGHT)
    with subprocess.Popen([sys.executable, "-c", PUBLISHER_SCRIPT], env=os.environ | variables) as node:
        try:
            wait_until(lambda: received, 60)
            addresses = {connection.laddr.ip for connection in psutil.Process(node.pid).net_connections()}
        finally:
            node.kill()
    assert addresses == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (environment.DISCOVERY_RANGE, "SUBNET"),
        (environment.DDS_PROFILE, "mine.xml"),
        ("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp"),  # to which SYSTEM_DEFAULT would mean the whole subnet
    ],
)
def test_user_middleware_settings_disable_loopback_binding(monkeypatch, name, value):
    assert network.get_loopback_variables()
    monkeypatch.setenv(name, value)
    assert not network.get_loopback_variables()


@pytest.mark.parametrize(
    ("variables", "expected_error"),
    [
        ({environment.DISCOVERY_RANGE: "subnet"}, "one of LOCALHOST, SUBNET"),
        ({network.SECURITY: "1", "ROS_SECURITY_STRATEGY": "Enforce"}, "Set it to true"),
        ({network.SECURITY: "true"}, "to Enforce"),
        ({network.SECURITY: "true", "ROS_SECURITY_STRATEGY": "Enforce"}, "cannot make a secure node"),
    ],
)
def test_invalid_discovery_or_security_settings_are_rejected(
    tmp_path, monkeypatch, capsys, ros_domain, variables, expected_error
):
    for name, value in (variables | {"ROS_SECURITY_KEYSTORE": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    assert main(["fly", "--out", str(tmp_path / "run")]) == 2
    assert expected_error in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
