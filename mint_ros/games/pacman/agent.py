"""Run Pacman episodes with a query strategy and an operator."""

import functools
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.belief import Belief
from mint_ros.elicit.choice import Strategy
from mint_ros.elicit.claims import Fact
from mint_ros.elicit.consultant import Consultant
from mint_ros.elicit.descriptors import Descriptors, Kind
from mint_ros.elicit.game_decision import GameDecision, decide
from mint_ros.games.operators import EpisodeOperator, OperatorSource, QueryObserver
from mint_ros.games.pacman import rendering
from mint_ros.games.pacman.env import REWARD_SCALE, SPACE, Contact, PacmanEnv
from mint_ros.games.pacman.features import ENTERING, IS_LEGAL, REWARD_PENDING
from mint_ros.games.pacman.maze import ACTIONS
from mint_ros.games.pacman.settings import MAX_FRAMES, QUESTION_COST

QUERY_RANGE_NODES = 8  # graph distance to the rectangle within which queries are allowed
NAMES = ("the white rectangle",)

OPEN_ATOM, CLOSED_ATOM = SPACE.index(Descriptors(np.full(2, Kind.DOOR), np.array([0.0, 1.0])))
FAILURE_PROBABILITIES, REWARD = SPACE.atoms.failure, REWARD_SCALE * SPACE.atoms.reward
TRAP_PROBABILITIES = SPACE.atoms.w * (SPACE.atoms.kind == Kind.TRAP)
PENALTY = np.maximum(-REWARD, 0)
# The queryable predicates: whether it is harmless, and if not, whether it is usable as an escape route. Contact with a
# harmless rectangle reveals the rest.
HARMLESS = (TRAP_PROBABILITIES == 0) & (PENALTY == 0) & (FAILURE_PROBABILITIES < 0.7)
FACTS = tuple(Fact.from_mask(0, mask) for mask in (HARMLESS, PENALTY > 0, TRAP_PROBABILITIES > 0))


class Oracle(Protocol):
    """Evaluates actions, conditioned on the rectangle's descriptor."""

    pixels: bool  # the state is screens, not features
    life_cost: float  # cost of a lost life in its values, in addition to the lost future points

    def compute_q_values(self, state: Array, direction_features: Array) -> Array:
        """Compute the (atoms, 4) Q-values for each of `SPACE.atoms`. `direction_features` is `PacmanEnv.features`."""


class EpisodeObserver(QueryObserver, Protocol):
    """Receives callbacks while an episode runs."""

    def on_env_step(self, env: PacmanEnv) -> None:
        """Handle the state before each action."""


@dataclass(frozen=True)
class Episode:
    """The result of one episode."""

    seed: int
    kind: str  # of the rectangle
    w: float
    total_reward: float  # clipped_reward plus the rectangle's rewards
    clipped_reward: int
    questions: int
    estimated_regret: float  # by the oracle: the sum of the per-action regrets under the true descriptor
    lives_lost_in_trap: int
    frames: int
    out_of_time: bool


@dataclass(frozen=True)
class Options:
    """The options available to the agent at one step."""

    values: Array  # (atoms, options)
    actions: list[int]  # the first action of each option
    names: list[str]

    def build_decision(self, belief: Belief) -> GameDecision:
        """Build the decision that a query strategy evaluates under `belief`."""
        return decide(belief, self.values[belief.hypotheses[0][:, 0]], self.names, moves=self.actions, facts=FACTS)

    def select_best_action(self, belief: Belief) -> int:
        """Return the first action of the option with the highest expected value under `belief`."""
        atoms, weights = belief.hypotheses
        return self.actions[(weights @ self.values[atoms[:, 0]]).argmax()]


def build_action_options(values: Array, direction_features: Array) -> Options:
    """Build the paper's options from the (atoms, 4) `values`: each legal action, assuming full
    information afterwards.
    """
    actions = np.flatnonzero(direction_features[:, IS_LEGAL]).tolist()
    return Options(values[:, actions], actions, [ACTIONS[action] for action in actions])


def build_plan_options(values: Array, direction_features: Array, life_cost: float) -> Options:
    """Build two options per legal action from the (atoms, 4) `values`: one may enter the rectangle, and one avoids it.

    Q assumes that the agent retreats from a trap or a penalty, and returns for a bonus. An agent that is unaware of
    them does neither, and would oscillate next to the rectangle if it maximized the mean Q. The first option is
    therefore charged the entry cost, and only the action towards a bonus is credited with that bonus.
    """
    rows = direction_features.tolist()
    legal_actions = [action for action, row in enumerate(rows) if row[IS_LEGAL]]
    avoiding_actions = [action for action in legal_actions if not rows[action][ENTERING]]
    entry_cost = (
        TRAP_PROBABILITIES * (life_cost + max(*values[OPEN_ATOM].tolist(), 0))
        + PENALTY * rows[legal_actions[0]][REWARD_PENDING]
    )
    legal_values = values[:, legal_actions]
    is_capped = (entry_cost[:, None] > 0) | (
        (REWARD[:, None] > 0) & (legal_values < legal_values.max(axis=1, keepdims=True))
    )
    entering_values = np.where(
        is_capped, np.minimum(legal_values, legal_values[OPEN_ATOM] - entry_cost[:, None]), legal_values
    )
    option_values = np.empty((len(values), len(legal_actions) + len(avoiding_actions)), np.float32)
    option_values[:, : len(legal_actions)], option_values[:, len(legal_actions) :] = (
        entering_values,
        values[CLOSED_ATOM, avoiding_actions],
    )
    names = [f"{ACTIONS[action]}, using the rectangle" for action in legal_actions]
    return Options(
        option_values,
        legal_actions + avoiding_actions,
        names + [f"{ACTIONS[action]}, avoiding the rectangle" for action in avoiding_actions],
    )


def compute_likelihood(contact: Contact) -> Array:
    """Compute the (atoms,) likelihood of `contact` with the rectangle."""
    if not contact.entered:
        return FAILURE_PROBABILITIES
    if contact.reward:
        kind = Kind.BONUS if contact.reward > 0 else Kind.PENALTY
        return np.arange(len(SPACE)) == SPACE.index(
            Descriptors(np.array(kind), np.array(abs(contact.reward) / REWARD_SCALE))
        )
    return (
        (1 - FAILURE_PROBABILITIES)
        * (TRAP_PROBABILITIES if contact.died else 1 - TRAP_PROBABILITIES)
        * (contact.reward is None or REWARD == 0)
    )


class Agent:
    """Keeps its operator accuracy estimate across episodes. Under every strategy, contact updates the belief.

    With `full_information`, it observes the descriptor at the start of each episode and takes the oracle's greedy
    action.
    """

    def __init__(
        self,
        strategy: Strategy,
        oracle: Oracle,
        *,
        cost: float = QUESTION_COST,
        max_frames: int = MAX_FRAMES,
        full_information: bool = False,
    ) -> None:
        self.elicitor = Consultant(strategy, cost=cost)
        self.env = PacmanEnv(pixels=oracle.pixels, max_frames=max_frames)
        self._oracle, self._full_information = oracle, full_information
        single_action_only = full_information or self.elicitor.traits.next_move_only
        self._build_options = (
            build_action_options
            if single_action_only
            else functools.partial(build_plan_options, life_cost=oracle.life_cost)
        )

    def run_episode(
        self,
        seed: int,
        operator: OperatorSource = "truthful",
        *,
        observer: EpisodeObserver | None = None,
    ) -> Episode:
        """Run one episode. `operator` is the name of a scripted operator, or a factory that takes the
        true descriptor.
        """
        env = self.env
        env.set_rendering(enabled=observer is not None or not isinstance(operator, str))
        observation, _ = env.reset(seed=seed)
        responder = EpisodeOperator(operator, seed, SPACE, env.ground_truth, observer)
        true_atom = SPACE.index(env.ground_truth)[0]  # for the expert, the regret and the full-information agent only

        def query_expert() -> int | None:
            return responder.recommend_action(
                int(true_values.argmax()), np.flatnonzero(observation["legal"]).tolist(), str(env.frames)
            )

        elicitation = self.elicitor.begin(SPACE, NAMES, responder, lambda claim: rendering.render_query_jpeg(env))
        if self._full_information:
            elicitation.saw(0, np.arange(len(SPACE)) == true_atom)
        total_reward, clipped_reward, regret, trap_death_count, terminated, truncated = 0.0, 0, 0.0, 0, False, False
        while not (terminated or truncated):
            if observer:
                observer.on_env_step(env)
            values = self._oracle.compute_q_values(observation["state"], env.features)
            true_values = np.where(observation["legal"], values[true_atom], -np.inf)
            options = self._build_options(values, env.features)
            if env.get_site_distances()[env.site] <= QUERY_RANGE_NODES:
                action = elicitation.next_move(options.build_decision, expert=query_expert)
            else:
                action = options.select_best_action(elicitation.belief)
            regret += float(true_values.max() - true_values[action])
            observation, reward, terminated, truncated, info = env.step(action)
            total_reward, clipped_reward = total_reward + reward, clipped_reward + info["clipped"]
            if contact := info["touch"]:
                elicitation.saw(0, compute_likelihood(contact))
                trap_death_count += contact.died
        elicitation.end()
        true_descriptor = Kind(env.ground_truth.kind[0]).name.lower(), float(env.ground_truth.w[0])
        return Episode(
            seed,
            *true_descriptor,
            total_reward,
            clipped_reward,
            elicitation.questions,
            regret,
            trap_death_count,
            env.frames,
            not terminated,
        )
