"""Runs any component as a ROS node."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from mint_msgs.msg import Progress
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, LivelinessPolicy, QoSProfile

from mint_ros.component import Component
from mint_ros.elicit.messages import Answer, Query, QueryState
from mint_ros.messages import Command, GimbalState, Odometry, Status
from mint_ros.nodes.command_server import CommandServer
from mint_ros.nodes.diagnostics import DiagnosticsPublisher
from mint_ros.nodes.message_conversion import to_ros_time
from mint_ros.nodes.pubsub import PublisherSet, SubscriptionSet
from mint_ros.nodes.transforms import HAS_TF2, TfBroadcaster

MAX_WAIT_S = 0.1  # maximum blocking time, which bounds the latency of a shutdown request
MAX_MESSAGES_PER_STEP = 500  # so that a flood of messages cannot starve the stepping
PROGRESS_TOPIC = "progress"


def make_progress_qos(depth: int) -> QoSProfile:
    """Return the progress topic's QoS. DDS renews the lease in its own thread, so a busy node does not lose it."""
    return QoSProfile(
        depth=depth,
        durability=DurabilityPolicy.TRANSIENT_LOCAL,
        liveliness=LivelinessPolicy.AUTOMATIC,
        liveliness_lease_duration=Duration(seconds=5),
    )


class WakeupTrigger(Component):
    """Forwards messages to a component, and triggers an immediate step for an answer, a command or a closed query."""

    def __init__(self, component: Component) -> None:
        self.is_triggered = False
        self.listens = component.listens  # type: ignore[misc]
        self.requires_colour = component.requires_colour
        self._component = component

    def receive(self, message: object) -> None:
        self._component.receive(message)
        is_closed_query = isinstance(message, Query) and message.state is not QueryState.OPEN
        self.is_triggered |= is_closed_query or isinstance(message, Answer | Command)

    def clear_trigger(self) -> None:
        """Reset `is_triggered`, at the start of a step."""
        self.is_triggered = False


class ComponentNode(ABC):
    """The base of all nodes: receives messages, steps the component and publishes its output."""

    def __init__(self, node: Node, component: Component, *, reliable_sensors: bool = False) -> None:
        self.node = node
        self.component = component
        self.period_ns = round(component.period_s * 1e9)
        self.publishers = PublisherSet(node, component.says)
        self.wakeup_trigger = WakeupTrigger(component)
        self.subscriptions = SubscriptionSet(node, self.wakeup_trigger, reliable_sensors)
        self._output_observers: list[CommandServer | TfBroadcaster] = []
        if Command in component.listens and Status in component.says:
            self._output_observers.append(CommandServer(node))
        if {Odometry, GimbalState} & set(component.says) and HAS_TF2:
            self._output_observers.append(TfBroadcaster(node))
        self.diagnostics = DiagnosticsPublisher(node, self.get_alarms)
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)

    @property
    def landed(self) -> bool:
        """Whether the mission is over."""
        return self.subscriptions.has_received_landed or self.publishers.has_published_landed

    def get_alarms(self) -> tuple[str, ...]:
        """Return the active alarms, for /diagnostics."""
        return self.component.alarms

    def run(self, is_stopped: Callable[[], bool]) -> None:
        """Spin until the mission is over or `is_stopped()`. The component is always closed."""
        try:
            while not (self.landed or is_stopped()):
                self.spin_once()
            self.finish_mission()
        finally:
            self.component.close()
            self._executor.shutdown()

    @abstractmethod
    def spin_once(self) -> None:
        """Wait for a message, or step the component if a step is due."""

    def finish_mission(self) -> None:
        """Receive the remaining messages, and wait until the final status is acknowledged."""
        self.drain_subscriptions()
        self.publishers.wait_for_status_ack()

    def get_receive_counters(self) -> object:
        """Return a value that changes with every received message."""
        return self.subscriptions.message_count

    def wait_for_message(self, timeout_s: float = MAX_WAIT_S) -> None:
        """Process one message, waiting up to `timeout_s` (at most MAX_WAIT_S) for it."""
        self._executor.spin_once(timeout_sec=min(max(timeout_s, 0.0), MAX_WAIT_S))

    def drain_subscriptions(self) -> None:
        """Process all queued messages. A timer would fire after one message per topic, so the backlog would grow."""
        for _ in range(MAX_MESSAGES_PER_STEP):
            previous_counters = self.get_receive_counters()
            self.wait_for_message(0.0)
            if self.get_receive_counters() == previous_counters:
                break

    def step(self, now_ns: int) -> None:
        """Step the component and publish its output."""
        start_time = time.perf_counter()
        self.wakeup_trigger.clear_trigger()
        self.subscriptions.deliver_frames()
        for message in self.component.step(now_ns / 1e9):
            self.publishers.publish_message(message)
            for observer in self._output_observers:
                observer.observe_output(message)
        self.diagnostics.record_step_duration(time.perf_counter() - start_time)


class ClockedNode(ComponentNode):
    """Steps on the node's clock. With `reports_progress`, it publishes the time of its next step to the simulator."""

    def __init__(
        self, node: Node, component: Component, *, reliable_sensors: bool = False, reports_progress: bool = True
    ) -> None:
        super().__init__(node, component, reliable_sensors=reliable_sensors)
        self._clock = node.get_clock()
        self._uses_sim_time = node.get_parameter("use_sim_time").value
        self._progress_publisher = (
            node.create_publisher(Progress, PROGRESS_TOPIC, make_progress_qos(1)) if reports_progress else None
        )
        self._schedule_next_step(0)

    def spin_once(self) -> None:
        """Step if a step is due, or immediately after an answer or a command."""
        now_ns = self._clock.now().nanoseconds
        self.diagnostics.publish_if_due(now_ns / 1e9, self.subscriptions.monitored_counts)
        if now_ns < self._due_ns and not self.wakeup_trigger.is_triggered:
            self.wait_for_message(MAX_WAIT_S if self._uses_sim_time else (self._due_ns - now_ns) / 1e9)
            return
        self.drain_subscriptions()
        if not self.landed:
            now_ns = self._clock.now().nanoseconds
            self.step(now_ns)
            self._schedule_next_step(now_ns)

    def finish_mission(self) -> None:
        """Step once more if the component subscribes to Status, so that it processes the final one."""
        super().finish_mission()
        if Status in self.component.listens:
            self.step(self._clock.now().nanoseconds)

    def get_receive_counters(self) -> object:
        """Return the message count and the simulated time, since /clock is also a subscription."""
        return self.subscriptions.message_count, self._uses_sim_time and self._clock.now().nanoseconds

    def _schedule_next_step(self, now_ns: int) -> None:
        self._due_ns = (now_ns // self.period_ns + 1) * self.period_ns
        if self._progress_publisher:
            self._progress_publisher.publish(Progress(node=self.node.get_name(), due=to_ros_time(self._due_ns / 1e9)))
