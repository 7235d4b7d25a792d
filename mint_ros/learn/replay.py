"""A replay buffer for synchronous vectorised environments, sampled as n-step returns."""

from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array

Observations = dict[str, Array]


@dataclass(frozen=True)
class Batch:
    """The target for each row is `reward + discount * value(next_observation)`."""

    observation: Observations
    action: Array
    reward: Array
    discount: Array
    next_observation: Observations


class ReplayBuffer:
    """A ring buffer of [time, environment] arrays. Each observation is stored once."""

    def __init__(self, capacity: int, example: Observations) -> None:
        self._num_envs = len(next(iter(example.values())))
        self._length = max(capacity // self._num_envs, 2)
        self._observations = {
            name: np.zeros((self._length, *array.shape), array.dtype) for name, array in example.items()
        }
        shape = self._length, self._num_envs
        self._action, self._reward = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        self._terminated, self._truncated = np.zeros(shape, bool), np.zeros(shape, bool)
        self._step_count = 0

    def __len__(self) -> int:
        return min(self._step_count, self._length) * self._num_envs

    def add_step(
        self, observations: Observations, action: Array, reward: Array, terminated: Array, truncated: Array
    ) -> None:
        """Append one step of every environment. Each array's first axis is the environment."""
        write_index = self._step_count % self._length
        for name, array in observations.items():
            self._observations[name][write_index] = array
        self._action[write_index], self._reward[write_index] = action, reward
        self._terminated[write_index], self._truncated[write_index] = terminated, truncated & ~terminated
        self._step_count += 1

    def sample_batch(self, batch_size: int, n_step: int, gamma: float, rng: np.random.Generator) -> Batch:
        """Sample up to `batch_size` returns of up to `n_step` rewards.

        Truncated steps have no successor and are dropped.
        """
        time = rng.integers(max(self._step_count - self._length, 0), self._step_count - 1, batch_size)
        env_index = rng.integers(self._num_envs, size=batch_size)
        is_valid = ~self._truncated[time % self._length, env_index]
        time, env_index = time[is_valid], env_index[is_valid]
        reward, discount, end_time = np.zeros(len(time), np.float32), np.ones(len(time), np.float32), time.copy()
        for _ in range(n_step):
            index = end_time % self._length, env_index
            is_active = (discount > 0) & ~self._truncated[index] & (end_time < self._step_count - 1)
            reward += is_active * discount * self._reward[index]
            discount = np.where(is_active, discount * np.float32(gamma) * ~self._terminated[index], discount)
            end_time += is_active
        start_index, end_index = (time % self._length, env_index), (end_time % self._length, env_index)
        observation, next_observation = (
            {name: array[index] for name, array in self._observations.items()} for index in (start_index, end_index)
        )
        return Batch(observation, self._action[start_index], reward, discount, next_observation)
