"""The server and the client of the arming service."""

import time
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.node import Node
from std_srvs.srv import Trigger

from mint_ros.messages import Stage, VehicleState
from mint_ros.nodes.topics import TOPICS

ARM_SERVICE = "vehicle/arm"
RESPONSE_TIMEOUT_S = 10.0


def create_arm_service(node: Node, request_arming: Callable[[], str]) -> None:
    """Serve ARM_SERVICE. `request_arming` returns the reason for a rejection, or "" on success."""

    def handle_request(request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        error_message = request_arming()
        response.success, response.message = not error_message, error_message or "arming"
        return response

    node.create_service(Trigger, ARM_SERVICE, handle_request)


def arm_vehicle(node: Node, is_stopped: Callable[[], bool]) -> str:
    """Call the arming service, and wait until the drone flies. Return the reason for a failure, or "" on success."""
    topic = TOPICS[VehicleState][0]
    states: list[Any] = []
    node.create_subscription(topic.type, topic.name, states.append, topic.qos)
    client = node.create_client(Trigger, ARM_SERVICE)

    def wait_until(condition: Callable[[], object]) -> bool:
        deadline = time.monotonic() + RESPONSE_TIMEOUT_S
        while not condition() and not is_stopped() and time.monotonic() < deadline:
            rclpy.spin_once(node, timeout_sec=0.1)
        return bool(condition())

    if not wait_until(lambda: states and client.service_is_ready()) or is_stopped():
        return "Not armed: no vehicle node answers. Check ROS_DOMAIN_ID and the namespace"
    timeout_message = f"The drone may have armed: its answer did not come. Look at it, and at {topic.name}"
    future = client.call_async(Trigger.Request())
    if not wait_until(future.done):
        return timeout_message
    if not future.result().success:
        return f"Not armed: {future.result().message}"
    # At most one state that was published before the call may still arrive.
    states.clear()
    while wait_until(lambda: len(states) > 1):
        state = states.pop()
        if (stage := Stage(state.stage)) is Stage.FLYING:
            return ""
        if stage not in (Stage.ARMING, Stage.TAKING_OFF):
            return f"Not flying: {state.reason}"
    return timeout_message
