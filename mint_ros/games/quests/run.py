"""Run GetOut or Loot episodes from their settings, and summarize the results."""

from pathlib import Path
from typing import Any

import numpy as np

from mint_ros.games.quests.rollout import GameConfig, build_reference_playbook, make_rule_policy, run_rollout
from mint_ros.games.quests.settings import QuestSettings
from mint_ros.games.quests.vectorized_game import VectorizedGame
from mint_ros.games.results import check_output_path
from mint_ros.playbook.playbook_format import Playbook, read_playbook


def resolve_playbook(game_config: GameConfig, path: Path | None) -> Playbook:
    """Read the playbook at `path`, or build the reference playbook if `path` is None."""
    game = game_config.create_game()
    return read_playbook(path, game.vocabulary) if path else build_reference_playbook(game)


def run_episodes(game_config: GameConfig, settings: QuestSettings) -> dict[str, Any]:
    """Run all episodes in one batch, write the animation if configured, and return the mean metrics."""
    policy = make_rule_policy(resolve_playbook(game_config, settings.playbook), settings.episodes)
    game = game_config.create_game(settings.episodes, settings.seed)
    if settings.animation:
        check_output_path(settings.animation, "--animation")
    if settings.animation or settings.watch:
        from mint_ros.games.quests.frame_recorder import QuestFrameRecorder  # slow to import

        recorder = QuestFrameRecorder(show_window=settings.watch)
        result = run_rollout(game, policy, recorder.on_env_step)
        if settings.animation:
            recorder.save(settings.animation)
    else:
        result = run_rollout(game, policy)
    metrics = {"success_rate": result.won, "mean_return": result.returns, "mean_steps": result.steps}
    return {"episodes": settings.episodes} | {name: float(np.mean(values)) for name, values in metrics.items()}


def serialize_state(game: VectorizedGame, reward: float) -> dict[str, Any]:
    """Return the state of environment 0, in the form that the node publishes."""
    return {
        "step": int(game.steps[0]),
        "atoms": game.vocabulary.get_true_atoms(game.get_atoms()[0]),
        "reward": round(reward, 6),
        "over": bool(game.episode_ended[0]),
        "success": bool(game.won[0]),
    }
