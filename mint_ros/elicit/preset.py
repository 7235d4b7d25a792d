"""The hyperparameters published in the MINT paper."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PaperHyperparameters:
    """The rows of the paper's Table 4."""

    learning_rate: float = 1e-4
    epsilon: float = 0.05
    batch_size: int = 256
    discount: float = 0.99
    quantiles: int = 50
    replay_size: int = 1_000_000
    spread_weight: float = 1.0  # lambda
    depth_limit: int = 5
    max_questions: int = 5  # K
    llm_temperature: float = 0.5
    episode_length: int = 400  # moves in MiniGrid
    training_episodes: int = 50_000_000


TABLE_4 = PaperHyperparameters()
