"""Run maze episodes with a query strategy and an operator."""

from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.choice import Strategy
from mint_ros.elicit.claims import Claim
from mint_ros.elicit.consultant import Consultant
from mint_ros.elicit.descriptors import Descriptors, Kind, Space
from mint_ros.games.minigrid.full_information_agent import FullInformationAgent
from mint_ros.games.minigrid.layout import Layout
from mint_ros.games.minigrid.oracle import ExactOracle, Oracle
from mint_ros.games.minigrid.planner import FAILURE_PROBABILITIES, Planner
from mint_ros.games.minigrid.rules import SPACE, STEP_COST, MazeState, StepResult
from mint_ros.games.minigrid.settings import QUESTION_COST
from mint_ros.games.operators import EpisodeOperator, OperatorSource, QueryObserver


@dataclass(frozen=True)
class Episode:
    """The result of one episode."""

    seed: int
    success: bool
    total_reward: float
    regret: float  # the full-information agent's expected return minus this episode's return
    regret_less_luck: float  # the same in expectation, with the transition noise of slippery passages removed
    questions: int
    moves: int
    expected_regret: float = 0.0  # under the agent's own belief, at its first action
    variances: tuple[float, ...] = field(default=(), repr=False)  # of the best option's value, after 0, 1... questions


class RegretTracker:
    """Applies the actions of one episode, and tracks their regret against the full-information agent."""

    def __init__(self, maze: MazeState, seed: int) -> None:
        self.maze = maze
        self.expert = FullInformationAgent(maze)
        self._seed = seed
        self._total_reward = self._transition_noise = 0.0

    def step(self, action: int) -> StepResult:
        """Apply `action`, and accumulate its reward and transition noise."""
        expected_value = self.expert.get_action_values()[action]
        outcome = self.maze.step(action)
        self._total_reward += outcome.reward
        if outcome.object_index is not None and 0 < self.maze.ground_truth.failure[outcome.object_index] < 1:
            self._transition_noise += float(outcome.reward + self.expert.get_action_values().max() - expected_value)
        return outcome

    def build_episode(
        self, question_count: int = 0, expected_regret: float = 0.0, variances: tuple[float, ...] = ()
    ) -> Episode:
        """Build the episode's result from the accumulated totals."""
        regret = self.expert.expected_return - self._total_reward
        total_reward, regret, denoised_regret = (
            round(value, 9) + 0.0 for value in (self._total_reward, regret, regret + self._transition_noise)
        )
        maze = self.maze
        return Episode(
            self._seed,
            maze.won,
            total_reward,
            regret,
            denoised_regret,
            question_count,
            maze.step_count,
            expected_regret,
            variances,
        )


def run_full_information_episode(layout: Layout, seed: int, *, true_space: Space = SPACE) -> Episode:
    """Run one episode with the agent that observes every descriptor."""
    regret_tracker = RegretTracker(MazeState(layout, seed, space=true_space), seed)
    while not regret_tracker.maze.done:
        regret_tracker.step(regret_tracker.expert.select_best_action())
    return regret_tracker.build_episode()


class EpisodeObserver(QueryObserver, Protocol):
    """Receives callbacks while an episode runs."""

    def on_step(self, maze: MazeState, direction: int) -> None:
        """Handle the start of an episode, and the state after each action."""


class Agent:
    """Keeps its operator accuracy estimate across episodes. Under every strategy, contact with an object updates the
    belief.

    With several oracles, such as networks from several training seeds, episodes use them in round-robin order.
    """

    def __init__(self, layout: Layout, strategy: Strategy, *oracles: Oracle, cost: float = QUESTION_COST) -> None:
        self.layout = layout
        self.elicitor = Consultant(strategy, cost=cost)
        self._planners = [Planner(layout, oracle) for oracle in oracles or [ExactOracle(layout)]]

    def run_episode(
        self,
        seed: int,
        operator: OperatorSource = "truthful",
        *,
        true_space: Space = SPACE,
        observer: EpisodeObserver | None = None,
    ) -> Episode:
        """Run one episode, with descriptors sampled from `true_space`; the agent's prior is always SPACE.

        `operator` is the name of a scripted operator, or a factory that takes the true descriptors.
        """
        maze, planner = MazeState(self.layout, seed, space=true_space), self._planners[seed % len(self._planners)]
        regret_tracker = RegretTracker(maze, seed)
        responder = EpisodeOperator(operator, seed, SPACE, maze.ground_truth, observer)
        single_action_only = self.elicitor.traits.next_move_only
        action, initial_expected_regret, collected_bonuses = 0, 0.0, tuple[int, ...]()

        def render_image(claim: Claim) -> bytes:
            from mint_ros.games.minigrid import rendering  # slow to import, and only human operators need images

            return rendering.render_query_jpeg(maze, action, claim)

        def query_expert() -> int | None:
            return responder.recommend_action(
                regret_tracker.expert.select_best_action(), planner.get_legal_actions(maze.cell), str(maze.cell)
            )

        elicitation = self.elicitor.begin(SPACE, self.layout.names, responder, render_image)
        if observer:
            observer.on_step(maze, action)
        while not maze.done:
            build_decision = partial(
                planner.build_action_decision if single_action_only else planner.build_route_decision,
                cell=maze.cell,
                collected_bonuses=collected_bonuses,
            )
            action = elicitation.next_move(
                build_decision, situation=(planner, maze.cell, collected_bonuses), expert=query_expert
            )
            initial_expected_regret = (
                initial_expected_regret if maze.step_count else elicitation.verdicts[-1].expected_regret
            )
            outcome = regret_tracker.step(action)
            if outcome.object_index is not None and outcome.object_index not in collected_bonuses:
                elicitation.saw(outcome.object_index, _compute_likelihood(outcome))
                collected_bonuses = (
                    tuple(sorted((*collected_bonuses, outcome.object_index)))
                    if outcome.reward > -STEP_COST
                    else collected_bonuses
                )
            if observer:
                observer.on_step(maze, action)
        elicitation.end()
        return regret_tracker.build_episode(
            elicitation.questions,
            initial_expected_regret,
            tuple(decision_result.variance for decision_result in elicitation.after_answers),
        )


def _compute_likelihood(outcome: StepResult) -> Array:
    """Compute the (atoms,) likelihood of the outcome of an attempt to enter an object."""
    if not outcome.moved:
        return FAILURE_PROBABILITIES
    object_reward = outcome.reward + STEP_COST
    if not object_reward:
        return (1 - FAILURE_PROBABILITIES) * (SPACE.atoms.reward == 0)
    observed_descriptor = Descriptors(
        np.array(Kind.BONUS if object_reward > 0 else Kind.PENALTY), np.array(abs(object_reward))
    )
    return np.arange(len(SPACE)) == SPACE.index(observed_descriptor)
