"""The command services, immediate stepping, and the TF and markers for RViz."""

import math
from itertools import pairwise

import numpy as np
import pytest
import rclpy
from mint_msgs.srv import JudgeFinding, MarkArea
from rclpy.executors import SingleThreadedExecutor
from ros_graph import wait_until
from ruamel.yaml import YAML
from scipy.spatial.transform import Rotation
from std_srvs.srv import Trigger

from mint_ros.component import Component
from mint_ros.core.geometry import Box
from mint_ros.core.share import get_share_directory
from mint_ros.core.vehicle import SIMULATED_MOUNT, Mount
from mint_ros.elicit.messages import Answer, Reply
from mint_ros.messages import Command, CommandType, Finding, GimbalState, Odometry, Phase, Status
from mint_ros.nodes import markers, message_conversion
from mint_ros.nodes.command_server import SERVICES
from mint_ros.nodes.component_node import ClockedNode
from mint_ros.nodes.pubsub import PublisherSet
from mint_ros.nodes.topics import TOPICS
from mint_ros.nodes.transforms import make_body_transforms, make_gimbal_transform

AREA = Box((1.0, 2.0, 0.0), (3.0, 4.0, 0.0))
STATUS = Status(0.0, Phase.SEARCHING, "", 0.0, (), (Finding(7, (1.0, 1.0, 0.0), 0.4, 0.0, b""),))


class MockPlanner(Component):
    listens = (Command, Answer)
    says = (Status,)

    def __init__(self):
        self.received, self.processed = [], None

    def receive(self, message):
        self.received.append(message)

    def step(self, now):
        self.processed = list(self.received)
        yield STATUS


def test_command_services_accept_valid_and_reject_invalid_requests(ros_graph):
    planner, client_node = MockPlanner(), ros_graph.create_node("caller")
    ros_graph.run(ClockedNode(ros_graph.create_node("planner", namespace="drone"), planner))
    executor = SingleThreadedExecutor(context=client_node.context)
    clients = {
        command_type: client_node.create_client(service_type, f"/drone/orders/{command_type.value}")
        for command_type, service_type in SERVICES.items()
    }
    wait_until(lambda: planner.processed is not None and all(client.service_is_ready() for client in clients.values()))

    def call_service(command_type, request):
        future = clients[command_type].call_async(request)
        rclpy.spin_until_future_complete(client_node, future, executor, timeout_sec=30)
        return future.result()

    for region in (Box(AREA.max, AREA.min), Box(AREA.min, (math.inf, 4.0, 0.0))):
        response = call_service(
            CommandType.KEEP_OUT, MarkArea.Request(region=message_conversion.encode_dataclass(region))
        )
        assert not response.success and "south-west" in response.message
    response = call_service(CommandType.REJECT, JudgeFinding.Request(id=8))
    assert not response.success and "[7]" in response.message

    requests = {
        Trigger: (Trigger.Request(), {}),
        MarkArea: (MarkArea.Request(region=message_conversion.encode_dataclass(AREA)), {"region": AREA}),
        JudgeFinding: (JudgeFinding.Request(id=7), {"track": 7}),
    }
    assert all(call_service(command_type, requests[SERVICES[command_type]][0]).success for command_type in CommandType)
    wait_until(lambda: len(planner.received) == len(CommandType))
    assert planner.received == [
        Command(command_type, **requests[SERVICES[command_type]][1]) for command_type in CommandType
    ]


@pytest.mark.slow
@pytest.mark.parametrize("message", [Answer(1, Reply.YES), Command(CommandType.HOLD)])
def test_answer_or_command_triggers_immediate_step(ros_graph, message):
    planner, publishers = MockPlanner(), PublisherSet(ros_graph.create_node("operator"), [type(message)])
    ros_graph.run(ClockedNode(ros_graph.create_node("planner", sim_time=True), planner))  # its clock never starts
    wait_until(lambda: publishers.publish_message(message) or planner.processed)
    assert planner.processed[0] == message


@pytest.mark.parametrize("mount", [SIMULATED_MOUNT, Mount(offset_m=(0.1, 0.0, -0.05), pitch_down_deg=20.0)])
def test_tf_chain_matches_mount_camera_pose(mount):
    odometry, pose = Odometry(3.0, np.array([1.0, 2.0, 1.5]), np.zeros(3), 2.0, 0.1, -0.2), np.eye(4)
    pitch = 0.6 if mount.tilts else None
    chain = make_body_transforms(odometry, mount) + (
        [make_gimbal_transform(GimbalState(3.0, pitch))] if mount.tilts else []
    )
    for stamped in chain:
        matrix, q, translation = np.eye(4), stamped.transform.rotation, stamped.transform.translation
        matrix[:3] = np.c_[
            Rotation.from_quat([q.x, q.y, q.z, q.w]).as_matrix(), [translation.x, translation.y, translation.z]
        ]
        pose = pose @ matrix
    frames = ["map", "base_link", *["gimbal_link"] * mount.tilts, "camera_optical_frame"]
    assert [(stamped.header.frame_id, stamped.child_frame_id) for stamped in chain] == list(pairwise(frames))
    assert pose == pytest.approx(mount.compute_camera_pose(odometry, pitch))


def test_markers_show_operator_areas_until_cleared():
    def get_keep_out_marker(status):
        return next(marker for marker in markers.make_status_markers(status).markers if marker.ns == "keep_out")

    area_marker = get_keep_out_marker(Status(0.0, Phase.SEARCHING, "", 0.0, (), (), keep_out=(AREA,)))
    assert {(point.x, point.y) for point in area_marker.points} == {(1, 2), (3, 2), (3, 4), (1, 4)}
    assert (area_marker.action, get_keep_out_marker(STATUS).action) == (area_marker.ADD, area_marker.DELETE)


def test_rviz_config_matches_topic_names_and_durability():
    offered = {topic.name: topic.qos.durability.name for topics in TOPICS.values() for topic in topics}
    displays = YAML(typ="safe").load(get_share_directory() / "config" / "mission.rviz")["Visualization Manager"][
        "Displays"
    ]
    requested = {
        display["Topic"]["Value"]: display["Topic"]["Durability Policy"] for display in displays if "Topic" in display
    }
    assert {"map", "plan", "markers", "odom"} <= requested.keys()
    assert {name: policy.upper().replace(" ", "_") for name, policy in requested.items()}.items() <= offered.items()
