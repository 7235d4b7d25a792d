"""GetOut and Loot: their rules, Gymnasium environments, commands and node."""

import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image

from mint_ros.cli import main
from mint_ros.games.quests import getout
from mint_ros.games.quests.rollout import (
    GAMES,
    GameConfig,
    build_reference_playbook,
    make_rule_policy,
    record_rollout,
    run_rollout,
)

GAME_CONFIGS = [
    GameConfig(name, count, possession)
    for name, game in GAMES.items()
    for count in game.subtask_sequences
    for possession in (True, False)
]


@pytest.mark.parametrize("game_config", GAME_CONFIGS, ids=str)
def test_reference_rules_win_with_expected_return(game_config):
    game = game_config.create_game(100)
    result = run_rollout(game, make_rule_policy(build_reference_playbook(game), 100))
    subtask_reward, step_cost = {
        "loot": (2.5 * game_config.subtasks, 0.01),
        "getout": ({2: 30, 3: 50, 4: 60}[game_config.subtasks], 0.1),
    }[game.name]
    assert result.won.all()
    assert result.returns == pytest.approx(subtask_reward - step_cost * result.steps)
    assert any(atom.startswith("have") for atom in game.vocabulary.atoms) == game_config.possession


@pytest.mark.parametrize("name", GAMES)
def test_random_policy_rarely_wins_and_subtasks_complete_in_order(name):
    game = GameConfig(name, 4).create_game(200)
    result, traces = record_rollout(game, lambda game: game.rng.integers(len(game.actions), size=game.num_envs))
    visible = np.concatenate(traces)[
        :, [game.vocabulary.atoms.index(f"visible({object_name})") for object_name in game.subtask_objects]
    ]
    assert result.won.mean() < 0.05 and result.steps.max() <= game.max_steps
    assert not visible[:, 0].all() and (visible[:, 1:] >= visible[:, :-1]).all()


def test_enemy_contact_kills_grounded_agent_and_bounces_landing_agent():
    game = GameConfig("getout", 2).create_game(2)
    game.x[:], game.object_positions[:], game.other_coin_position[:] = 20, (1, 2, 3, 20), 1
    game.jump_phase[1] = len(getout.JUMP_HEIGHTS) - 1
    game.enemy_heading[:] = 1
    assert game.step([getout.RIGHT] * 2) == pytest.approx([-20.1, -0.1])
    assert game.dead.tolist() == [True, False]


@pytest.mark.parametrize("name", ["GetOut", "Loot"])
def test_env_conforms_to_gymnasium_api(name):
    env = gymnasium.make(f"mint_ros.games.quests.env:{name}-v0", subtasks=2, render_mode="rgb_array")
    check_env(env.unwrapped)
    assert "visible(key)" in env.reset(seed=1)[1]["atoms"]


def test_command_writes_animation_and_does_not_overwrite(tmp_path, capsys):
    command = ["loot", "--subtasks=2", "--episodes=1", "--json", f"--animation={tmp_path / 'a.gif'}"]
    assert main(command) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["success_rate"] == 1 and Image.open(tmp_path / "a.gif").n_frames == summary["mean_steps"] + 1
    assert main(command) == 2 and main(["loot", "--subtasks=3"]) == 2
    assert "give 2 or 4" in capsys.readouterr().err


@pytest.mark.slow
def test_node_reports_success_after_remote_actions(ros_graph):
    from rclpy.qos import DurabilityPolicy, QoSProfile
    from ros_graph import wait_until
    from sensor_msgs.msg import Image as ImageMessage
    from std_msgs.msg import String

    latched_qos = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    states, images = (
        ros_graph.collect_topic(String, "/game/state", latched_qos),
        ros_graph.collect_topic(ImageMessage, "/game/image", latched_qos),
    )
    action_publisher = ros_graph.create_node("player").create_publisher(String, "/game/action", latched_qos)
    game = GameConfig("loot", 2).create_game()
    policy, action_names = make_rule_policy(build_reference_playbook(game), 1), ["dance"]
    while not game.episode_ended[0]:
        game.step(action := policy(game))
        action_names.append(game.actions[action[0]])
    command = [sys.executable, "-m", "mint_ros.cli", "loot", "--subtasks=2", "--remote", "--episodes=1", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as node:
        try:
            wait_until(lambda: states and images and action_publisher.get_subscription_count(), 90)
            for action_index, action_name in enumerate(action_names):
                action_publisher.publish(String(data=action_name))
                wait_until(lambda action_index=action_index: len(states) > action_index)
            assert json.loads(node.communicate(timeout=60)[0]) == {"episodes": 1}
        finally:
            node.kill()
    assert json.loads(states[len(action_names) - 1].data)["success"]
    assert len(images[0].data) == images[0].height * images[0].step > 0
