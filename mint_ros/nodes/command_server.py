"""The planner node's interface for consoles and scripts: the brief's topic, and one service per command type."""

import functools
import math
from pathlib import Path
from typing import Any

from mint_msgs.srv import JudgeFinding, MarkArea
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Trigger

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Box
from mint_ros.messages import Command, CommandType, Status
from mint_ros.mission.brief import load_brief
from mint_ros.mission.command_state import MAX_AREA_COUNT
from mint_ros.nodes import message_conversion
from mint_ros.nodes.pubsub import PublisherSet
from mint_ros.nodes.topics import STATE_QOS, Topic
from mint_ros.reporting.formatting import SMOKE_RISK_TEXT

BRIEF_TOPIC = Topic(
    "brief",
    String,
    STATE_QOS,
    lambda brief: String(data=brief.model_dump_json(exclude_none=True)),
    lambda message: Brief.model_validate_json(message.data),
)
SERVICES = dict.fromkeys(CommandType, Trigger) | {
    CommandType.SEARCH_HERE: MarkArea,
    CommandType.KEEP_OUT: MarkArea,
    CommandType.CONFIRM: JudgeFinding,
    CommandType.REJECT: JudgeFinding,
}


class CommandServer:
    """Publishes each valid request on `commands`, as the console does, so that the mission log has every command."""

    def __init__(self, node: Node) -> None:
        self._status: Status | None = None  # the latest
        self._publishers = PublisherSet(node, [Command])
        for command_type, service_type in SERVICES.items():
            node.create_service(
                service_type, f"orders/{command_type.value}", functools.partial(self._handle_request, command_type)
            )
        if node.has_parameter("brief"):
            brief = load_brief(Path(node.get_parameter("brief").value))
            node.create_publisher(BRIEF_TOPIC.type, BRIEF_TOPIC.name, BRIEF_TOPIC.qos).publish(
                BRIEF_TOPIC.encode(brief)
            )

    def observe_output(self, message: object) -> None:
        """Store the latest Status that the planner publishes."""
        if isinstance(message, Status):
            self._status = message

    def _handle_request(self, command_type: CommandType, request: Any, response: Any) -> Any:
        if SERVICES[command_type] is MarkArea:
            command = Command(command_type, region=message_conversion.decode_dataclass(Box, request.region))
            response.message = self._validate_region(command)
        elif SERVICES[command_type] is JudgeFinding:
            command = Command(command_type, track=request.id)
            response.message = self._validate_finding_id(request.id)
        else:
            command = Command(command_type)
        response.success = not response.message
        if response.success:
            self._publishers.publish_message(command)
            response.message = SMOKE_RISK_TEXT if command_type is CommandType.ENTER_SMOKE else ""
        return response

    def _validate_region(self, command: Command) -> str:
        low, high = command.region.min, command.region.max
        if not (all(map(math.isfinite, (*low, *high))) and low[0] < high[0] and low[1] < high[1]):
            return "region: min must be south-west of max, and both finite"
        status, is_keep_out = self._status, command.order is CommandType.KEEP_OUT
        if status and len(status.keep_out if is_keep_out else status.search_here) >= MAX_AREA_COUNT:
            return f"there are {MAX_AREA_COUNT} areas of this kind already; call orders/clear_areas first"
        return ""

    def _validate_finding_id(self, finding_id: int) -> str:
        ids = (
            sorted(finding.id for finding in (*self._status.people, *self._status.possible_people))
            if self._status
            else []
        )
        return "" if finding_id in ids else f"id: there is no finding {finding_id}; the ids in `status` are {ids}"
