"""Builds a node of the graph from its ROS parameters, and runs it."""

import logging
import math
import time
from pathlib import Path
from typing import Any

from mint_ros import graph
from mint_ros.bringup.bootstrap import NodeProcess
from mint_ros.component import Component
from mint_ros.core import node_names
from mint_ros.core.vehicle import load_vehicle
from mint_ros.errors import InputError
from mint_ros.mission.brief import load_brief
from mint_ros.nodes.component_node import ClockedNode, ComponentNode
from mint_ros.nodes.onboard.arming import create_arm_service
from mint_ros.nodes.onboard.driver_nodes import AutopilotNode, CameraNode
from mint_ros.nodes.onboard.map_compression import start_map_compression
from mint_ros.nodes.process import get_parameter_values, open_ros_node
from mint_ros.nodes.shutdown_signal import BAD_INPUT, FAILED_TO_START
from mint_ros.nodes.simulator_node import SimulatorNode, TimeLimitError
from mint_ros.settings import parse_settings

# The parameters that are not Settings.
NODE_PARAMETERS = {"brief", "scenario", "reliable_sensors", "time_limit_s", "max_lag_s", "started_s"}
ROS_PARAMETERS = {"use_sim_time", "start_type_description_service"}
DISCOVERY_WAIT_S = 0.5  # for new subscriptions to match their publishers, and the recorder to save earlier messages

log = logging.getLogger(__name__)


def run_node(process: NodeProcess) -> int:
    """Run one node of the graph, and return its exit code: `stopped_code` if it was stopped before the landing."""
    with open_ros_node(process.name, process.ros_arguments) as node:
        try:
            component_node = _build_node(process.name, node)
        except InputError as error:
            log.error("%s", error)
            return BAD_INPUT
        except Exception:
            log.exception("Could not start")
            return FAILED_TO_START
        process.shutdown.disable_immediate_exit()
        try:
            component_node.run(process.shutdown)
        except TimeLimitError as error:
            log.error("%s", error)
            return 1
        return 0 if component_node.landed else process.stopped_code


def _build_node(name: str, node: Any) -> ComponentNode:
    """Construct the component that the parameters of the rclpy `node` select, and connect it to that node."""
    values = get_parameter_values(node)
    setting_values = {
        key: value for key, value in values.items() if key.split(".")[0] not in NODE_PARAMETERS | ROS_PARAMETERS
    }
    settings = parse_settings(setting_values | {"journal": True}, f"the parameters of {name}")
    spec = graph.get_node_spec(name, settings)
    component: Any = spec.build_component(_load_source(spec, values), settings, restore_state=False)
    if name == node_names.SIMULATOR:
        return SimulatorNode(
            node,
            component,
            max_lag_s=get_parameter_values(node, "max_lag_s"),
            real_time=settings.real_time,
            time_limit_s=values.get("time_limit_s", math.inf),
        )
    if name == node_names.VEHICLE:
        create_arm_service(node, component.request_arming)
    if name == node_names.VIDEO:
        start_map_compression(node)
    if settings.sim == "none" and name in (node_names.VEHICLE, node_names.CAMERA):
        assert settings.vehicle
        vehicle = load_vehicle(settings.vehicle)
        if name == node_names.VEHICLE:
            return AutopilotNode(node, component, vehicle, values["started_s"])
        cameras = vehicle.cameras if settings.thermal else vehicle.cameras.model_copy(update={"thermal": None})
        return CameraNode(node, component, cameras, values["started_s"])
    clocked_node = ClockedNode(node, component, reliable_sensors=values.get("reliable_sensors", False))
    if component.recalls:
        _restore_state(component, settings.out)
    return clocked_node


def _load_source(spec: graph.NodeSpec, values: dict[str, Any]) -> Any:
    """Load the scenario if the node uses the ground truth, and otherwise the brief."""
    parameter = "scenario" if spec.uses_ground_truth else "brief"
    if parameter not in values:
        raise InputError(f"the parameters of {spec.name}: `{parameter}` is missing. Set it to the path of the file")
    if not spec.uses_ground_truth:
        return load_brief(values[parameter])
    from mint_ros.sim.scenario import load_scenario  # the drone's processes must not import the simulator

    return load_scenario(Path(values[parameter]))


def _restore_state(component: Component, output_directory: Path) -> None:
    """Replay the mission log once the subscriptions have matched, so that no message is missed between the two."""
    from mint_ros.nodes.mission_log.replay import restore_component  # the other nodes need not load the readers

    time.sleep(DISCOVERY_WAIT_S)
    restore_component(component, output_directory)
