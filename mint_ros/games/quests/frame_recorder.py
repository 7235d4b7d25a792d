"""Record a GetOut or Loot episode to a live window or a GIF animation."""

from mint_ros.games.minigrid.rendering import END_DURATION_S, FrameRecorder
from mint_ros.games.quests.env import FRAMES_PER_SECOND
from mint_ros.games.quests.vectorized_game import VectorizedGame


class QuestFrameRecorder(FrameRecorder):
    """Records the environment at index 0."""

    _ended = False

    def on_env_step(self, game: VectorizedGame) -> None:
        """Record a frame of the current state, until the episode ends."""
        if not self._ended:
            self._ended = bool(game.episode_ended[0])
            self._add_frame(game.render_image(), END_DURATION_S if self._ended else 1 / FRAMES_PER_SECOND)
