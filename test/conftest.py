"""Restrict the tests' ROS traffic to this machine, with a separate domain for each test."""

import contextlib
import os

import domain_coordinator
import pytest

from mint_ros.nodes import environment, interfaces

os.environ.pop(environment.DISCOVERY_RANGE, None)
os.environ.update(environment.get_middleware_variables())
interfaces.load_messages()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run each file in one worker. Each test in bringup/ starts a whole ROS graph, so those share a worker."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("bringup" if item.path.parent.name == "bringup" else item.path.stem))


@pytest.fixture
def ros_domain(monkeypatch, tmp_path_factory):
    """A free ROS_DOMAIN_ID, set for this process and those that it starts."""
    with domain_coordinator.domain_id() as domain:
        monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
        monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path_factory.mktemp("ros_log")))
        yield domain


@pytest.fixture
def ros_graph(ros_domain):
    """A factory of nodes in this test's domain, which are destroyed at teardown."""
    from ros_graph import Graph  # needs mint_msgs

    with contextlib.closing(Graph()) as graph:
        yield graph
