"""GetOut or Loot as a standalone node. It publishes game/state and game/image, and can be played on game/action."""

import json
import logging
import os
from typing import Any

import numpy as np

from mint_ros.games.quests.env import FRAMES_PER_SECOND
from mint_ros.games.quests.rollout import GameConfig, make_rule_policy
from mint_ros.games.quests.run import resolve_playbook, serialize_state
from mint_ros.games.quests.settings import QuestSettings
from mint_ros.nodes import environment, interfaces
from mint_ros.nodes.shutdown_signal import ShutdownSignal

log = logging.getLogger(__name__)


class QuestNode:
    """Steps on a timer with the playbook's policy or, if `remote`, once for each received action."""

    def __init__(self, node: Any, game_config: GameConfig, settings: QuestSettings) -> None:
        from rclpy.qos import DurabilityPolicy, QoSProfile
        from sensor_msgs.msg import Image
        from std_msgs.msg import String

        self.episode_count = 0  # finished
        self._node, self._game = node, game_config.create_game(seed=settings.seed)
        self._playbook = resolve_playbook(game_config, settings.playbook)
        self._policy = make_rule_policy(self._playbook, 1)
        latched_qos = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._state_publisher = node.create_publisher(String, "game/state", latched_qos)
        self._image_publisher = node.create_publisher(Image, "game/image", latched_qos)
        if settings.remote:
            node.create_subscription(String, "game/action", lambda message: self._handle_action(message.data), 10)
        else:
            node.create_timer(1 / FRAMES_PER_SECOND, lambda: self._step_game(self._policy(self._game)[0]))
        self._publish_state(0.0)

    def _handle_action(self, action_name: str) -> None:
        if (action := action_name.strip().lower()) in self._game.actions:
            self._step_game(self._game.actions.index(action))
        else:
            log.warning("game/action: %.40r is not one of %s", action_name, ", ".join(self._game.actions))

    def _step_game(self, action: int) -> None:
        self._publish_state(float(self._game.step(np.array([action]))[0]))
        if self._game.episode_ended[0]:
            self.episode_count += 1
            self._game.reset(self._game.episode_ended)
            self._policy = make_rule_policy(self._playbook, 1)
            self._publish_state(0.0)

    def _publish_state(self, reward: float) -> None:
        self._state_publisher.publish(
            self._state_publisher.msg_type(data=json.dumps(serialize_state(self._game, reward)))
        )
        rendered_image = self._game.render_image()
        image = self._image_publisher.msg_type(
            height=rendered_image.height, width=rendered_image.width, encoding="rgb8", step=3 * rendered_image.width
        )
        image.header.stamp = self._node.get_clock().now().to_msg()
        image.data.frombytes(rendered_image.tobytes())
        self._image_publisher.publish(image)


def run_quest_node(game_config: GameConfig, settings: QuestSettings) -> int:
    """Run until stopped, or for `settings.episodes` episodes. Return the number of finished episodes."""
    namespace = environment.normalize_namespace(settings.namespace)
    environment.check_domain_id()
    os.environ.update(environment.get_middleware_variables())
    interfaces.load_messages()
    shutdown = ShutdownSignal()
    import rclpy
    from rclpy.duration import Duration

    from mint_ros.nodes.process import open_ros_node

    with open_ros_node(game_config.game, ["--ros-args", "-r", f"__ns:={namespace}"]) as node:
        quest_node = QuestNode(node, game_config, settings)
        while not shutdown() and quest_node.episode_count < settings.episodes:
            rclpy.spin_once(node, timeout_sec=0.1)
        for publisher in node.publishers:
            publisher.wait_for_all_acked(Duration(seconds=1))
    return quest_node.episode_count
