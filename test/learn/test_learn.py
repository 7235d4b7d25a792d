"""UA-DQN, its replay and its trainer, on problems whose answers are known."""

import gymnasium
import numpy as np
import pytest
import torch

from mint_ros.elicit.descriptors import Descriptors, Kind, Space
from mint_ros.elicit.preset import TABLE_4
from mint_ros.learn.encoding import ENCODING_SIZE, DescriptorMasker, encode_descriptors, encode_gap
from mint_ros.learn.replay import ReplayBuffer
from mint_ros.learn.settings import TrainingConfig, load_preset
from mint_ros.learn.trainer import Trainer
from mint_ros.learn.uadqn import compute_quantile_loss, compute_uncertainties

REWARD_SPACE = Space((Kind.BONUS, Kind.PENALTY))
UNIT_DESCRIPTORS = Descriptors(np.array([Kind.BONUS, Kind.PENALTY]), np.ones(2))
PASS, TAKE, GAMBLE = range(3)


class BanditEnv(gymnasium.Env):
    """A one-step task: PASS pays 0.1, TAKE pays +1 or -1 by descriptor, and GAMBLE pays 0 or -2 at random."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.kind = self.np_random.integers(2)
        return {"state": np.zeros(1, np.float32), "legal": np.ones(3), "descriptor": np.array([self.kind, 1.0])}, {}

    def step(self, action):
        return None, (0.1, 1 - 2 * self.kind, -2 * self.np_random.integers(2))[action], True, False, {}


class SmallNetwork(torch.nn.Module):
    def __init__(self, quantiles):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(ENCODING_SIZE, 32), torch.nn.Tanh(), torch.nn.Linear(32, 3 * quantiles)
        )

    def forward(self, state, descriptor):
        return self.layers(descriptor).unflatten(-1, (3, -1))


@pytest.fixture(scope="module")
def bandit_agent():
    settings = TrainingConfig(steps=4000, environments=8, batch=64, learning_rate=0.03, epsilon=0.3, masked_replay=True)
    trainer = Trainer(settings, SmallNetwork, [BanditEnv() for _ in range(8)], REWARD_SPACE)
    while trainer.steps < settings.steps:
        trainer.run_iteration()
    return trainer.agent.requires_grad_(False)


@pytest.mark.slow
def test_values_depend_on_descriptor_and_reward_noise_is_aleatoric(bandit_agent):
    estimate = bandit_agent.estimate_values(None, torch.from_numpy(encode_descriptors(UNIT_DESCRIPTORS)))
    assert estimate.mean[:, TAKE] == pytest.approx([1, -1], abs=0.1)
    assert estimate.mean[:, PASS] == pytest.approx([0.1, 0.1], abs=0.05)
    assert estimate.aleatoric[:, GAMBLE].sqrt() == pytest.approx([1, 1], abs=0.15)
    assert estimate.aleatoric[:, :GAMBLE].max() < 0.02


def test_unseen_descriptor_has_high_epistemic_variance(bandit_agent):
    in_distribution = bandit_agent.estimate_values(None, torch.from_numpy(encode_descriptors(UNIT_DESCRIPTORS)))
    out_of_distribution = bandit_agent.estimate_values(
        None, torch.from_numpy(encode_descriptors(Descriptors(np.array([Kind.TRAP]), np.ones(1))))
    )
    assert out_of_distribution.epistemic[0, PASS] > 10 * in_distribution.epistemic[:, PASS].max()


def test_masked_replay_overestimates_gap_value(bandit_agent):
    # The object's mean reward is 0, but the behaviour policy observes the descriptor and rarely takes a penalty.
    root_encoding = encode_gap(REWARD_SPACE, np.ones(len(REWARD_SPACE), bool))
    assert bandit_agent(None, torch.from_numpy(root_encoding[None]))[0, TAKE] > 0.5


def test_masker_returns_ancestor_gaps_of_descriptor():
    space, rng = Space(tuple(Kind)), np.random.default_rng(0)
    slips = Descriptors(np.full(300, Kind.SLIP), np.full(300, 0.3))
    gaps = np.unique(DescriptorMasker(space)(slips, rng), axis=0)
    # Anything, a transition, a slip, then 0 to 0.5, 0.25 to 0.5 and 0.25 to 0.375.
    assert sorted(gaps[:, 2]) == pytest.approx(sorted([0.2, 1 / 3, 0.5, 0.25, 0.375, 0.3125]))


@pytest.mark.parametrize("seed", range(5))
def test_quantile_loss_and_gradient_match_pairwise_pinball_loss(seed):
    generator = torch.Generator().manual_seed(seed)
    predicted = torch.randn(3, 7, 5, generator=generator, requires_grad=True)
    target = torch.randn(7, 6, generator=generator)
    error = target[:, None, :] - predicted[..., None]
    expected_loss = (error * (((torch.arange(5) + 0.5) / 5)[:, None] - (error < 0).float())).mean()
    actual_loss = compute_quantile_loss(predicted, target)
    torch.testing.assert_close(actual_loss, expected_loss)
    torch.testing.assert_close(
        torch.autograd.grad(actual_loss, predicted), torch.autograd.grad(expected_loss, predicted)
    )


def test_deterministic_returns_have_zero_aleatoric_variance():
    constant_quantiles = torch.tensor([[0.0, 0.0], [5.0, 5.0]])
    epistemic, aleatoric = compute_uncertainties(constant_quantiles, constant_quantiles + 2)
    assert (epistemic.tolist(), aleatoric.tolist()) == ([2, 2], [0, 0])


def test_n_step_return_stops_at_termination_truncation_and_newest_step():
    replay = ReplayBuffer(8, {"time": np.zeros(1)})
    for time in range(11):  # the ring buffer keeps steps 3 to 10
        replay.add_step(
            {"time": np.array([time])}, np.zeros(1), np.ones(1), np.array([time == 4]), np.array([time == 7])
        )
    batch = replay.sample_batch(500, 3, 0.5, np.random.default_rng(0))
    rows = set(
        zip(batch.observation["time"], batch.reward, batch.discount, batch.next_observation["time"], strict=True)
    )
    assert rows == {
        (3, 1.5, 0, 5),
        (4, 1, 0, 5),
        (5, 1.5, 0.25, 7),
        (6, 1, 0.5, 7),
        (8, 1.5, 0.25, 10),
        (9, 1, 0.5, 10),
    }


def test_paper_preset_matches_table_4():
    settings = load_preset("pacman", "paper")
    assert (settings.learning_rate, settings.final_rate, settings.epsilon) == (1e-4, 1, 0.05)
    assert (settings.batch, settings.gamma, settings.quantiles, settings.replay) == (256, 0.99, 50, 10**6)
    assert (settings.steps, settings.masked_replay) == (TABLE_4.training_episodes, True)
