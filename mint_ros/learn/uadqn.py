"""UA-DQN (Clements et al., 2019): three quantile networks that separate epistemic from aleatoric uncertainty.

Two differences from its reference code: the aleatoric covariance is centred for each action, and the quantile loss has
no Huber zone, which would shrink the learned variance.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector


class Estimate(NamedTuple):
    """Each is (batch, actions)."""

    mean: Tensor
    epistemic: Tensor  # variance that more training would remove
    aleatoric: Tensor  # variance of the return itself


class UADQN(nn.Module):
    """`network()` builds a module that maps (state, descriptor) to (batch, actions, quantiles) returns."""

    def __init__(self, network: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.main, self.first, self.second = network(), network(), network()

    def forward(self, state: Tensor, descriptor: Tensor) -> Tensor:
        """Return Q(state, action | descriptor) as (batch, actions)."""
        return self.main(state, descriptor).mean(dim=-1)

    def estimate_values(self, state: Tensor, descriptor: Tensor) -> Estimate:
        """Return Q and its epistemic and aleatoric variances, each (batch, actions)."""
        return Estimate(
            self(state, descriptor),
            *compute_uncertainties(self.first(state, descriptor), self.second(state, descriptor)),
        )

    def get_anchored_parameters(self) -> list[nn.Parameter]:
        """Return the parameters of the two posterior samples."""
        return [*self.first.parameters(), *self.second.parameters()]


def compute_uncertainties(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Compute the (...) epistemic and aleatoric variances from two posterior samples' (..., quantiles) outputs."""
    epistemic = (first - second).square().mean(dim=-1) / 2
    covariance = (first * second).mean(dim=-1) - first.mean(dim=-1) * second.mean(dim=-1)
    return epistemic, covariance.clamp(min=0)


def compute_quantile_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Compute the pinball loss of (..., batch, quantiles) predictions against (batch, samples) of the return."""
    quantile_count = predicted.shape[-1]
    levels = (torch.arange(quantile_count, device=predicted.device) + 0.5) / quantile_count
    # The loss is linear between samples, so ranks and running sums replace the table of all pairs.
    with torch.no_grad():
        sorted_targets = target.sort(dim=-1).values.expand(*predicted.shape[:-1], -1).contiguous()
        rank = torch.searchsorted(sorted_targets, predicted.contiguous())
        partial_means = (
            nn.functional.pad(sorted_targets.cumsum(dim=-1), (1, 0)).gather(-1, rank) / sorted_targets.shape[-1]
        )
        slope, offset = (
            rank / sorted_targets.shape[-1] - levels,
            levels * sorted_targets.mean(dim=-1, keepdim=True) - partial_means,
        )
    return (slope * predicted + offset).mean()


class AnchorRegularizer(nn.Module):
    """The prior that regularises the two posterior samples toward their initial weights."""

    def __init__(self, agent: UADQN) -> None:
        super().__init__()
        parameters = [parameter.detach() for parameter in agent.get_anchored_parameters()]
        self.register_buffer("origin", parameters_to_vector(parameters))
        # Clamp the variance: a bias has too few elements to estimate it, and a zero-initialised layer has none.
        variances = [parameter.square().mean().clamp(min=1e-3).expand(parameter.numel()) for parameter in parameters]
        self.register_buffer("precision", 1 / torch.cat(variances))

    def forward(self, agent: UADQN) -> Tensor:
        return ((parameters_to_vector(agent.get_anchored_parameters()) - self.origin).square() * self.precision).sum()
