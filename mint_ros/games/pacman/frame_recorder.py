"""Record a Pacman episode to a live window or a GIF animation."""

from mint_ros.elicit.consultant import Question
from mint_ros.elicit.messages import Reply
from mint_ros.games.minigrid.rendering import QUERY_DURATION_S, FrameRecorder
from mint_ros.games.pacman.env import FRAMES_PER_SECOND, FRAMES_PER_STEP, PacmanEnv
from mint_ros.games.pacman.rendering import render_screen

STEPS_PER_IMAGE = 2


class PacmanFrameRecorder(FrameRecorder):
    """An `agent.EpisodeObserver`. The caption keeps the last query and its reply."""

    _caption, _step_count = "", 0

    def on_env_step(self, env: PacmanEnv) -> None:
        """Record a frame of the current state, once every STEPS_PER_IMAGE steps."""
        self._env, self._step_count = env, self._step_count + 1
        if self._step_count % STEPS_PER_IMAGE == 1:
            self._add_frame(render_screen(env, self._caption), STEPS_PER_IMAGE * FRAMES_PER_STEP / FRAMES_PER_SECOND)

    def on_query(self, question: Question, reply: Reply | None) -> None:
        """Record a longer frame with a query and its reply."""
        self._caption = f"{question.claim.text}\nAnswer: {reply.value if reply else 'none'}"
        self._add_frame(render_screen(self._env, self._caption), QUERY_DURATION_S)
