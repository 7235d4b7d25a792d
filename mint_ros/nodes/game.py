"""A game as a standalone node. Like the drone, it publishes mint/queries and subscribes to mint/answers."""

import contextlib
import os
import sys
import time
from typing import Any

from mint_ros.errors import InputError
from mint_ros.games.live import LiveGame
from mint_ros.nodes import environment, interfaces
from mint_ros.nodes.shutdown_signal import ShutdownSignal

DISCOVERY_WAIT_S = 1.0  # to discover a mission in the same domain
DELIVERY_WAIT_S = 0.3  # for the last query's closed state to reach the operator


def play_on_ros(name: str, game: LiveGame, namespace: str = "") -> Any:
    """Run the game and return its result. Without a ROS_DOMAIN_ID, reserve a free one and print it to stderr."""
    namespace = environment.normalize_namespace(namespace)
    environment.check_domain_id()
    os.environ.update(environment.get_middleware_variables())
    interfaces.load_messages()
    import domain_coordinator

    shutdown = ShutdownSignal()
    # `closing` hides exceptions from domain_id(), which would suppress some.
    with contextlib.closing(contextlib.ExitStack()) as domain_reservation:
        if not os.environ.get("ROS_DOMAIN_ID"):
            os.environ["ROS_DOMAIN_ID"] = str(domain_reservation.enter_context(domain_coordinator.domain_id()))
        answer_command = f"ROS_DOMAIN_ID={os.environ['ROS_DOMAIN_ID']} mint-ros answer --namespace {namespace}"
        print(f"Asking on mint/queries. To answer from another terminal: {answer_command}", file=sys.stderr, flush=True)
        _run_game_node(name, game, namespace, shutdown)
    if not game.result.done():
        raise KeyboardInterrupt
    return game.result.result()


def _run_game_node(name: str, game: LiveGame, namespace: str, shutdown: ShutdownSignal) -> None:
    from rosgraph_msgs.msg import Clock

    from mint_ros.nodes.component_node import ClockedNode
    from mint_ros.nodes.process import open_ros_node

    with open_ros_node(name, ["--ros-args", "-r", f"__ns:={namespace}"]) as node:
        time.sleep(DISCOVERY_WAIT_S)
        if node.count_publishers("/clock") or node.count_publishers(node.resolve_topic_name("mint/queries")):
            raise InputError(
                "ROS_DOMAIN_ID: a mission or a game is running in this domain. Choose another, or unset it"
            )
        # The operator's tools count down to a deadline on /clock.
        clock_publisher = node.create_publisher(Clock, "/clock", 1)
        node.create_timer(game.period_s, lambda: clock_publisher.publish(Clock(clock=node.get_clock().now().to_msg())))
        ClockedNode(node, game, reports_progress=False).run(lambda: shutdown() or game.result.done())
        time.sleep(DELIVERY_WAIT_S)
