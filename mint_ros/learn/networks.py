"""The quantile networks. Each maps (state, descriptor) to (batch, moves, quantiles); one state may be broadcast."""

import torch
from torch import Tensor, nn

from mint_ros.games.pacman.features import (
    ENTERING,
    FEATURE_COUNT,
    IS_LEGAL,
    RECTANGLE_AHEAD,
    REWARD_PENDING,
    SCAN_FEATURE_COUNT,
)
from mint_ros.learn.encoding import ENCODING_SIZE

HIDDEN_SIZE = 64
PACMAN_SCALE = 10.0  # points for an output of 1


def _make_mlp(input_size: int, hidden_size: int = HIDDEN_SIZE) -> nn.Sequential:
    return nn.Sequential(nn.Linear(input_size, hidden_size), nn.ReLU(), nn.Linear(hidden_size, hidden_size), nn.ReLU())


class SegmentNetwork(nn.Module):
    """MiniGrid: the path cost plus the reward for entering the target. The state is from `compute_segment_features`.

    The path cost is linear in the features, so it extrapolates to mazes far larger than those in training.
    """

    def __init__(self, quantiles: int) -> None:
        super().__init__()
        self.walk = nn.Linear(2, 1, bias=False)
        # An initial policy that moves away from the target drives the lowest quantiles down, and they recover very
        # slowly.
        nn.init.uniform_(self.walk.weight, -0.5, 0)
        self.entry = nn.Sequential(_make_mlp(ENCODING_SIZE), nn.Linear(HIDDEN_SIZE, quantiles))

    def forward(self, state: Tensor, descriptor: Tensor) -> Tensor:
        return self.walk(state) + self.entry(4 * descriptor)[:, None]


class DuelingQuantileNetwork(nn.Module):
    """Pacman from `features`: a dueling network with weights shared by the four directions and a max-pooled value head.

    The descriptor only sets how much the rectangle acts as a wall, and the effect of moving toward it. It therefore
    cannot change the value of an unrelated move, which would cause unnecessary questions.
    """

    def __init__(self, quantiles: int) -> None:
        super().__init__()
        self.wall = nn.Linear(ENCODING_SIZE, SCAN_FEATURE_COUNT)
        self.way = _make_mlp(FEATURE_COUNT - SCAN_FEATURE_COUNT + 2 * ENCODING_SIZE)
        self.value, self.advantage = nn.Linear(HIDDEN_SIZE, quantiles), nn.Linear(HIDDEN_SIZE, quantiles)
        self.register_buffer("once", torch.tensor([True, True, False, False] * 2), persistent=False)

    def forward(self, state: Tensor, descriptor: Tensor) -> Tensor:
        state = state.expand(len(descriptor), -1, -1)
        effects = torch.where(self.once, state[..., REWARD_PENDING, None].amax(dim=1), 1.0) * descriptor * 4
        distance_features = torch.lerp(
            state[..., :SCAN_FEATURE_COUNT],
            state[..., SCAN_FEATURE_COUNT : 2 * SCAN_FEATURE_COUNT],
            self.wall(effects).sigmoid()[:, None],
        )
        rectangle_features = (state[..., RECTANGLE_AHEAD : ENTERING + 1, None] * effects[:, None, None]).flatten(2)
        direction_features = (
            self.way(torch.cat([distance_features, state[..., 2 * SCAN_FEATURE_COUNT :], rectangle_features], dim=-1))
            * state[..., IS_LEGAL, None]
        )
        return PACMAN_SCALE * (
            self.value(direction_features.amax(dim=1, keepdim=True)) + self.advantage(direction_features)
        )


class PixelNetwork(nn.Module):
    """Pacman from four 84 by 84 screens, with the convolutions of Mnih et al. (2015). It needs a GPU."""

    def __init__(self, quantiles: int) -> None:
        super().__init__()
        shapes = ((4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1))
        self.see = nn.Sequential(*(layer for shape in shapes for layer in (nn.Conv2d(*shape), nn.ReLU())), nn.Flatten())
        self.head = nn.Sequential(_make_mlp(64 * 7 * 7 + ENCODING_SIZE, 512), nn.Linear(512, 4 * quantiles))

    def forward(self, state: Tensor, descriptor: Tensor) -> Tensor:
        image_features = self.see(state / 255).expand(len(descriptor), -1)
        return PACMAN_SCALE * self.head(torch.cat([image_features, descriptor], dim=-1)).unflatten(-1, (4, -1))


NETWORKS = {"minigrid": SegmentNetwork, "pacman": DuelingQuantileNetwork, "pacman-pixels": PixelNetwork}
