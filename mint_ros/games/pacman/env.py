"""Pacman as a Gymnasium environment: gymnasium.make("MintPacman-v0")."""

from collections import deque
from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from PIL import Image

from mint_ros.core.geometry import Array
from mint_ros.elicit.descriptors import Descriptors, Kind, Space
from mint_ros.errors import InputError
from mint_ros.games.pacman import maze, ram_addresses
from mint_ros.games.pacman.features import FEATURE_COUNT, IS_LEGAL, compute_features
from mint_ros.games.pacman.settings import MAX_FRAMES

REWARD_SCALE = 10.0  # a bonus or penalty is this times w
SPACE = Space(tuple(Kind), reward_scale=REWARD_SCALE)
FRAMES_PER_STEP, STICKY_ACTION_PROBABILITY = 4, 0.25  # as in ALE/Pacman-v5
FRAMES_PER_SECOND = 60
PIXEL_SHAPE = (4, 84, 84)


@dataclass(frozen=True)
class Contact:
    """What the agent observes when it attempts to enter the rectangle."""

    entered: bool
    died: bool = False
    reward: float | None = None  # None when a bonus or penalty would not have been due


class PacmanEnv(gymnasium.Env):
    """Four actions, sign-clipped points, and a rectangle in one of the corridors that hold no pellet.

    An observation has `state`, which is `features.compute_features` or with `pixels` the last four screens, and
    `legal`, the mask of unblocked directions. The reward is `info["clipped"]` plus the rectangle's reward. The
    rectangle's descriptor is `ground_truth`; `reset(options={"descriptors": Descriptors(kind, w), "site": 3})` sets it
    and its site. Frames that ignore input (pauses and the tunnel) are skipped within a step.
    """

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": FRAMES_PER_SECOND // FRAMES_PER_STEP}  # type: ignore[misc]

    def __init__(self, *, pixels: bool = False, max_frames: int = MAX_FRAMES, render_mode: str | None = None) -> None:
        self._ale = _create_emulator()
        self._action_set = self._ale.getMinimalActionSet()  # no-op, then maze.ACTIONS
        self._pixels, self._max_frames, self.render_mode = pixels, max_frames, render_mode
        self._initial_state = self._ale.cloneState()
        self.ram = np.zeros(128, np.uint8)
        self.action_space = spaces.Discrete(len(maze.ACTIONS))
        state = (
            spaces.Box(0, 255, PIXEL_SHAPE, np.uint8) if pixels else spaces.Box(-10, 10, (4, FEATURE_COUNT), np.float32)
        )
        self.observation_space = spaces.Dict(state=state, legal=spaces.MultiBinary(len(maze.ACTIONS)))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode. The same seed gives every agent the same rectangle, initial state and transition noise."""
        super().reset(seed=seed)
        sampled_descriptors, site = (
            SPACE.sample_descriptors(self.np_random, 1),
            int(self.np_random.integers(len(maze.SITES))),
        )
        self.set_rectangle((options or {}).get("descriptors", sampled_descriptors), (options or {}).get("site", site))
        self._contact_rng, self._sticky_action_rng = self.np_random.spawn(2)
        self._ale.restoreState(self._initial_state)
        self._last_action, self.frames = self._action_set[0], 0
        self._frame_stack: list[Array] = []
        self._recent_frames: deque[Array] = deque(maxlen=4)
        self._advance_frame(self._last_action)
        self._skip_inactive_frames()
        for _ in range(self.np_random.integers(31)):  # the ghosts are deterministic, so starts are staggered
            self._advance_frame(self._last_action)
        return self.get_observation(), {"lives": self.lives}

    def set_rendering(self, *, enabled: bool) -> None:
        """Set whether the following steps keep their frames for `render`, which slows them."""
        self.render_mode = "rgb_array" if enabled else None

    def set_rectangle(self, ground_truth: Descriptors, site: int) -> None:
        """Place a rectangle with the single descriptor `ground_truth` at `maze.SITES[site]`."""
        self.ground_truth, self.site, self._reward_pending = ground_truth, site, True
        self._x, self._top, self._bottom = maze.SITES[site].tolist()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Repeat `action` for four frames. `info["touch"]` is a `Contact` or None."""
        lives, points, contact = self.lives, 0, None
        for is_sticky in (self._sticky_action_rng.random(FRAMES_PER_STEP) < STICKY_ACTION_PROBABILITY).tolist():
            self._last_action = self._last_action if is_sticky else self._action_set[1 + int(action)]
            was_inside, y = self._is_inside_rectangle(), int(self.ram[ram_addresses.Y])
            points += self._advance_frame(self._last_action)
            if self._is_inside_rectangle() and not was_inside:
                contact = contact or self._attempt_entry()
                if not contact.entered:
                    self._write_ram(ram_addresses.Y, y)
        died = self.ram[ram_addresses.PAUSE] == ram_addresses.DYING
        points += self._skip_inactive_frames()
        died = bool(died or self.lives < lives)
        self._reward_pending |= died
        info = {"clipped": min(points, 1), "touch": contact, "died": died, "lives": self.lives}
        reward = min(points, 1) + (contact.reward or 0.0 if contact else 0.0)
        return self.get_observation(), float(reward), self._ale.game_over(), self.frames >= self._max_frames, info

    def get_observation(self) -> dict[str, Array]:
        """Return the current observation."""
        state = self.features = compute_features(self.ram, self.site, self._reward_pending)
        legal = (state[:, IS_LEGAL] > 0).astype(np.int8)
        if self._pixels:
            screen = np.asarray(
                Image.fromarray(self.render()[16:202]).convert("L").resize(PIXEL_SHAPE[1:], Image.Resampling.BOX)
            )
            self._frame_stack = [*(self._frame_stack or [screen] * PIXEL_SHAPE[0])[1:], screen]
            state = np.stack(self._frame_stack)
        return {"state": state, "legal": legal}

    def render(self) -> Any:
        """Render the (250, 160, 3) screen, with the rectangle in white.

        The game draws one ghost per frame, so with `pixels` or a `render_mode` the last four frames are max-pooled.
        """
        screen = np.max(self._recent_frames or [self._ale.getScreenRGB()], axis=0)
        screen[2 * self._top + 30 : 2 * self._bottom + 38, self._x : self._x + 8] = 255
        return screen

    @property
    def lives(self) -> int:
        """The remaining lives, including the current one."""
        return self._ale.lives()

    def get_site_distances(self) -> Array:
        """Return the (sites,) graph distance, in nodes, from the agent to each of `maze.SITES`."""
        node = maze.NEAREST_NODE[self.ram[ram_addresses.X], self.ram[ram_addresses.Y]]
        return maze.DISTANCES[node, maze.ANY_HEADING][maze.SITE_NODES].min(axis=1)

    def _is_inside_rectangle(self) -> bool:
        return bool(self.ram[ram_addresses.X] == self._x and self._top <= self.ram[ram_addresses.Y] <= self._bottom)

    def _attempt_entry(self) -> Contact:
        random_value = self._contact_rng.random()
        if random_value < self.ground_truth.failure[0]:
            return Contact(entered=False)
        rectangle_reward = REWARD_SCALE * float(self.ground_truth.reward[0]) if self._reward_pending else None
        self._reward_pending = False
        died = bool(self.ground_truth.kind[0] == Kind.TRAP and random_value < self.ground_truth.w[0])
        if died:
            self._write_ram(ram_addresses.PAUSE, ram_addresses.DYING)
            self._write_ram(ram_addresses.TIMER, ram_addresses.DYING_TICKS)
        return Contact(entered=True, died=died, reward=rectangle_reward)

    def _write_ram(self, address: int, value: int) -> None:
        self._ale.setRAM(address, value)
        self.ram[address] = value

    def _advance_frame(self, ale_action: Any) -> int:
        points = self._ale.act(ale_action)
        self._ale.getRAM(self.ram)
        self.frames += 1
        if self._pixels or self.render_mode:
            self._recent_frames.append(self._ale.getScreenRGB())
        return points

    def _skip_inactive_frames(self) -> int:
        points = 0
        while (
            self.ram[ram_addresses.PAUSE] & ram_addresses.PAUSED
            or self.ram[ram_addresses.HEADING] & ram_addresses.IN_TUNNEL
        ):
            if self._ale.game_over() or self.frames >= self._max_frames:
                break
            points += self._advance_frame(self._action_set[0])
        return points


def _create_emulator() -> Any:
    try:
        from ale_py import ALEInterface, LoggerMode, roms
    except ImportError:
        raise InputError("Pacman needs the Atari emulator. Run `pip install 'mint_ros[pacman]'`") from None
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setFloat("repeat_action_probability", 0.0)  # sticky actions are sampled in `step`, from the episode's seed
    ale.setInt("random_seed", 0)
    ale.loadROM(str(roms.get_rom_path("pacman")))
    return ale


gymnasium.register("MintPacman-v0", f"{__name__}:PacmanEnv")
