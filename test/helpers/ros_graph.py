"""Real rclpy nodes for tests, each spun by a thread of its own."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter

from mint_ros.nodes.topics import TOPICS


def wait_until(condition, timeout_s=30.0):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


class Graph:
    """Each node has its own DDS participant, as it would in its own process."""

    def __init__(self):
        self._stop_event = threading.Event()
        self._pool = ThreadPoolExecutor(max_workers=16)
        self._cleanup = contextlib.ExitStack()

    def create_node(self, name, *, sim_time=False, namespace=""):
        context = rclpy.Context()
        context.init(args=[])
        self._cleanup.callback(context.try_shutdown)
        overrides = [Parameter("use_sim_time", value=sim_time)]
        node = rclpy.create_node(name, context=context, namespace=namespace, parameter_overrides=overrides)
        self._cleanup.callback(node.destroy_node)
        return node

    def run(self, component_node):
        return self._pool.submit(component_node.run, self._stop_event.is_set)

    def collect_topic(self, message_type, topic, qos=100):
        """Subscribe to `topic`, and return the list to which its messages are appended."""
        node, received = self.create_node("listener"), []
        node.create_subscription(message_type, topic, received.append, qos)
        self._pool.submit(self._spin_node, node)
        return received

    def collect_messages(self, message_type, namespace=""):
        topic = TOPICS[message_type][0]
        return self.collect_topic(topic.type, f"{namespace}/{topic.name}", topic.qos)

    def close(self):
        self._stop_event.set()
        self._pool.shutdown()
        self._cleanup.close()

    def _spin_node(self, node):
        executor = SingleThreadedExecutor(context=node.context)
        executor.add_node(node)
        while not self._stop_event.is_set():
            executor.spin_once(timeout_sec=0.05)
        executor.shutdown()
