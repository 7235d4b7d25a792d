"""Publish a node's status on /diagnostics, including the topics that have timed out."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from mint_ros.nodes.message_conversion import make_header

REPORT_PERIOD_S = 1.0  # on the wall clock, so that reports continue when the mission clock stops
TOPIC_TIMEOUT_S = 3.0  # on the mission clock

log = logging.getLogger(__name__)


class DiagnosticsPublisher:
    """Publishes one DiagnosticStatus a second."""

    def __init__(self, node: Node, get_alarms: Callable[[], Sequence[str]]) -> None:
        self._get_alarms = get_alarms
        self._name = node.get_fully_qualified_name()
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._next_report_s = 0.0
        self._last_now: float | None = None
        self._last_received: dict[str, tuple[int, float]] = {}
        self._timed_out_topics: list[str] = []
        self._max_step_duration_s = 0.0

    def record_step_duration(self, duration_s: float) -> None:
        """Record the duration of one step of the component."""
        self._max_step_duration_s = max(self._max_step_duration_s, duration_s)

    def publish_if_due(
        self, now: float, message_counts: Mapping[str, int], waiting_for: Sequence[str] = ("/clock",)
    ) -> None:
        """Publish once per REPORT_PERIOD_S. `message_counts` holds the total received on each monitored topic."""
        if time.monotonic() < self._next_report_s:
            return
        self._next_report_s = time.monotonic() + REPORT_PERIOD_S
        timed_out_topics = [
            topic
            for topic, message_count in message_counts.items()
            if self._update_message_age_s(topic, message_count, now) > TOPIC_TIMEOUT_S
        ]
        if timed_out_topics:
            level, text = DiagnosticStatus.ERROR, f"Nothing heard on {', '.join(timed_out_topics)}"
            if timed_out_topics != self._timed_out_topics:
                log.warning(text)
        elif now == self._last_now:
            level, text = DiagnosticStatus.WARN, f"Waiting for {', '.join(waiting_for)}"
        else:
            level, text = DiagnosticStatus.OK, "Running"
        if alarms := list(self._get_alarms()):
            level, text = DiagnosticStatus.ERROR, "; ".join([*alarms, text] if timed_out_topics else alarms)
        values = [KeyValue(key="slowest_step_ms", value=f"{self._max_step_duration_s * 1000:.1f}")]
        status = DiagnosticStatus(level=level, name=self._name, message=text, values=values)
        self._publisher.publish(DiagnosticArray(header=make_header(now, ""), status=[status]))
        self._timed_out_topics, self._last_now, self._max_step_duration_s = timed_out_topics, now, 0.0

    def _update_message_age_s(self, topic: str, message_count: int, now: float) -> float:
        if topic not in self._last_received or self._last_received[topic][0] != message_count or not self._last_now:
            self._last_received[topic] = (message_count, now)
        return now - self._last_received[topic][1]
