"""The simulator's node, which publishes /clock."""

import logging
import math
import time
from collections.abc import Mapping
from typing import Any

from mint_msgs.msg import Progress
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rosgraph_msgs.msg import Clock

from mint_ros.component import Component
from mint_ros.nodes.component_node import MAX_WAIT_S, PROGRESS_TOPIC, ComponentNode, make_progress_qos
from mint_ros.nodes.message_conversion import to_ros_time, to_seconds

MAX_CATCH_UP_S = 0.25  # in real time, the maximum delay that is recovered by running faster
PROGRESS_EXPIRY_S = 2.0  # time after a node has stopped until its last progress report is certainly stale
STALL_WARNING_DELAY_S = 30.0  # time without a step before the blocking nodes are logged

log = logging.getLogger(__name__)


class TimeLimitError(Exception):
    """The simulation has exceeded `time_limit_s`."""


class SimulatorNode(ComponentNode):
    """Advances time once all nodes are ready: as fast as `max_lag_s` allows, or with the wall clock."""

    def __init__(
        self,
        node: Node,
        component: Component,
        *,
        max_lag_s: Mapping[str, float],
        real_time: bool,
        time_limit_s: float = math.inf,
    ) -> None:
        super().__init__(node, component)
        self._max_lag_s = max_lag_s
        self._real_time = self._always_real_time = real_time
        self._node_lost_s = 0.0  # when a node last stopped
        self._time_limit_s = time_limit_s
        self._due_s = dict.fromkeys(max_lag_s, -math.inf)
        self._report_count = 0
        self._alive_count = 0
        self._has_lost_node = False
        self._step_count = 0
        self._next_step_at = self._stepped_at = self._clock_sent_at = time.monotonic()
        self._clock_publisher = node.create_publisher(Clock, "/clock", 1)
        event_callbacks = SubscriptionEventCallbacks(liveliness=self._handle_liveliness)
        node.create_subscription(
            Progress, PROGRESS_TOPIC, self._handle_progress, make_progress_qos(100), event_callbacks=event_callbacks
        )

    @property
    def now_s(self) -> float:
        """The time of the last step."""
        return max(self._step_count - 1, 0) * self.period_ns / 1e9

    def spin_once(self) -> None:
        """Step the simulation, unless a lagging node or the wall clock must be waited for."""
        if self._has_lost_node and not self._always_real_time:
            self.drain_subscriptions()  # the node may have exited because of the landing
            if self.landed:
                return
            if not self._real_time:
                log.warning("A node has stopped. The simulation goes on in real time until all are back")
            self._real_time, self._node_lost_s = True, self.now_s
        elif self._real_time and not self._always_real_time and self.now_s > self._node_lost_s + PROGRESS_EXPIRY_S:
            self._real_time = bool(self._find_lagging_nodes())
        self._has_lost_node = False
        blocking_nodes = self._find_blocking_nodes()
        self.diagnostics.publish_if_due(self.now_s, self.subscriptions.monitored_counts, blocking_nodes)
        if blocking_nodes:
            self._wait_for_nodes(blocking_nodes)
        elif self._real_time and time.monotonic() < self._next_step_at:
            self.wait_for_message(self._next_step_at - time.monotonic())
        else:
            self.drain_subscriptions()
            self._advance_simulation()

    def get_receive_counters(self) -> object:
        """Return the counts of received messages and progress reports."""
        return self.subscriptions.message_count, self._report_count

    def _find_blocking_nodes(self) -> list[str]:
        return [] if self._real_time and self._step_count else self._find_lagging_nodes()

    def _find_lagging_nodes(self) -> list[str]:
        # A tolerance of half a step makes the comparison robust to rounding.
        horizon_s = self.now_s + self.component.period_s / 2
        return [name for name, lag_s in self._max_lag_s.items() if self._due_s[name] + lag_s < horizon_s]

    def _wait_for_nodes(self, blocking_nodes: list[str]) -> None:
        self.wait_for_message()
        # Nodes subscribe to /clock best-effort, and one that missed the last tick would never report.
        if self._step_count and time.monotonic() > self._clock_sent_at + MAX_WAIT_S:
            self._publish_clock()
        if time.monotonic() > self._stepped_at + STALL_WARNING_DELAY_S:
            log.info("Waiting for %s", ", ".join(blocking_nodes))
            self._stepped_at = time.monotonic()

    def _advance_simulation(self) -> None:
        if self.now_s > self._time_limit_s:
            raise TimeLimitError(f"The drone has not landed after {self.now_s:.0f} s, long past the end of its battery")
        self.component.set_colour_enabled(self.publishers.has_colour_subscribers())
        self.step(self._step_count * self.period_ns)
        self._step_count += 1
        self._publish_clock()
        self._stepped_at = time.monotonic()
        self._next_step_at = max(self._next_step_at, self._stepped_at - MAX_CATCH_UP_S) + self.component.period_s
        if not self._real_time or self._step_count == 1:
            self._next_step_at = self._stepped_at + self.component.period_s

    def _publish_clock(self) -> None:
        self._clock_publisher.publish(Clock(clock=to_ros_time(self.now_s)))
        self._clock_sent_at = time.monotonic()

    def _handle_progress(self, progress: Progress) -> None:
        self._report_count += 1
        self._due_s[progress.node] = to_seconds(progress.due)

    def _handle_liveliness(self, event: Any) -> None:
        self._report_count += 1
        self._has_lost_node |= event.alive_count < self._alive_count
        self._alive_count = event.alive_count
