"""The Pacman training environment: short episodes, each with a new rectangle whose descriptor is in the observation."""

from typing import Any

import gymnasium
import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.descriptors import Descriptors, Kind
from mint_ros.games.pacman.env import SPACE, PacmanEnv
from mint_ros.games.pacman.features import FOOD_DISTANCE, FOOD_DISTANCE_SCALE, IS_LEGAL, SCAN_FEATURE_COUNT
from mint_ros.learn.encoding import to_row

MAX_EPISODE_STEPS = 120
CANDIDATE_SITE_COUNT = 4  # the rectangle is placed near the agent, which would otherwise rarely reach it
PROGRESS_REWARD = 0.3  # shaping reward per node closer to food; without it the last pellets are too distant to collect
LIFE_COST = 40.0  # points, beyond those that the life would have earned within the discount's horizon


def needs_detour(descriptors: Descriptors) -> Array:
    """Return (n,) integers: 1 where progress is measured around the rectangle, and 0 where it is
    measured through it.
    """
    return (np.isin(descriptors.kind, (Kind.DOOR, Kind.TRAP)) & (descriptors.w > 0)).astype(int)


def compute_food_distances(direction_features: Array) -> Array:
    """Return the (2,) distances in nodes to the nearest food, through and around the rectangle, from
    (4, n) features.
    """
    return FOOD_DISTANCE_SCALE * direction_features[
        direction_features[:, IS_LEGAL] > 0, FOOD_DISTANCE : 2 * SCAN_FEATURE_COUNT : SCAN_FEATURE_COUNT
    ].min(axis=0)


class ShortEpisodeEnv(gymnasium.Wrapper):
    """An episode ends on a lost life or after MAX_EPISODE_STEPS; the game continues.

    `info["score"]` is set at game over.
    """

    env: PacmanEnv

    def __init__(self, *, pixels: bool = False) -> None:
        super().__init__(PacmanEnv(pixels=pixels))
        self._game_over = True

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if self._game_over or seed is not None:
            self.env.reset(seed=seed)
            self._score = 0
        rng, site_distances = self.env.np_random, self.env.get_site_distances()
        nearest_sites = np.argsort(np.where(site_distances > 1, site_distances, site_distances.max()), kind="stable")[
            :CANDIDATE_SITE_COUNT
        ]
        self.env.set_rectangle(SPACE.sample_descriptors(rng, 1), int(rng.choice(nearest_sites)))
        self._descriptor, self._detour_flag, self._steps = (
            to_row(self.env.ground_truth),
            needs_detour(self.env.ground_truth)[0],
            0,
        )
        return self._add_descriptor(self.env.get_observation()), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        previous_distance = self._get_food_distance()
        observation, reward, game_terminated, game_truncated, info = self.env.step(action)
        if info["died"]:
            reward -= LIFE_COST
        elif not info["clipped"]:
            reward += PROGRESS_REWARD * np.clip(previous_distance - self._get_food_distance(), -1, 1)
        self._game_over, self._steps, self._score = (
            game_terminated or game_truncated,
            self._steps + 1,
            self._score + info["clipped"],
        )
        truncated = game_truncated or self._steps >= MAX_EPISODE_STEPS
        episode_info = {"score": self._score} if self._game_over else {}
        return (
            self._add_descriptor(observation),
            float(reward),
            info["died"] or game_terminated,
            truncated,
            episode_info,
        )

    def _get_food_distance(self) -> float:
        return compute_food_distances(self.env.features)[self._detour_flag]

    def _add_descriptor(self, observation: dict[str, Array]) -> dict[str, Array]:
        return {**observation, "descriptor": self._descriptor}
