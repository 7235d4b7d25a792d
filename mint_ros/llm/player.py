"""The paper's LLM-only MiniGrid baseline: the model observes the whole maze, asks no questions and plans once."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Protocol

from pydantic import Field, create_model

from mint_ros.llm.client import BadReply, LlmClient

TASK_TEMPLATE = (
    "Plan every move from the start to the goal of a maze, for the highest total reward. The maze is given row by row: "
    "# is a wall, . floor, S the start, G the goal, and a digit an unknown object. Places are [row, column] from 0. "
    "North lowers the row and east raises the column. "
    "Each move costs {step_cost:g}, and reaching the goal pays {goal_reward:g}. "
    "With w uniform from 0 to 1, an unknown object is equally likely to be: a bonus of w, paid once; a penalty of w on "
    "each entry; a passage that is open or shut with equal odds; or a passage where each try fails with probability w. "
    "A move that fails is repeated until it works, so a move into a wall or a shut passage loses the game."
)


class MazeLayout(Protocol):
    """The part of a maze that the model observes. Cells are (row, column)."""

    @property
    def rows(self) -> Sequence[str]: ...
    @property
    def digits(self) -> str: ...
    @property
    def objects(self) -> Sequence[tuple[int, int]]: ...
    @property
    def start(self) -> tuple[int, int]: ...
    @property
    def goal(self) -> tuple[int, int]: ...


class MoveOutcome(Protocol):
    """The result of one action."""

    @property
    def reward(self) -> float: ...
    @property
    def moved(self) -> bool: ...


class Maze(Protocol):
    """One episode and its rules. `games.minigrid.rules.MazeState` implements it."""

    actions: tuple[str, ...]  # the direction of each action index
    step_cost: float
    goal_reward: float
    max_steps: int
    step_count: int

    @property
    def layout(self) -> MazeLayout: ...
    @property
    def won(self) -> bool: ...
    @property
    def done(self) -> bool: ...
    def step(self, action: int) -> MoveOutcome: ...


def plan_moves(client: LlmClient, maze: Maze) -> list[int]:
    """Request a plan, as indices into `maze.actions`; empty if the reply is malformed. LlmUnavailable propagates."""
    layout, task = maze.layout, TASK_TEMPLATE.format(step_cost=maze.step_cost, goal_reward=maze.goal_reward)
    # Two moves per cell suffice to visit every cell, and the limit stops a small model from generating indefinitely.
    max_length = min(maze.max_steps, 2 * sum(symbol != "#" for row in layout.rows for symbol in row))
    moves_type = list[Literal["east", "south", "west", "north"]]
    plan_schema: Any = create_model("Plan", moves=(moves_type, Field(max_length=max_length)))
    objects = dict(zip(layout.digits, layout.objects, strict=True))
    data = {"maze": layout.rows, "start": layout.start, "goal": layout.goal, "unknown_objects": objects}
    try:
        # Reasoning models use many tokens on mazes.
        return [maze.actions.index(move) for move in client.ask(task, data, plan_schema, max_tokens=16_000).moves]
    except BadReply:
        return []


def execute_plan(maze: Maze, moves: Iterable[int]) -> float:
    """Execute `moves`, and return the episode's return; `maze.won` holds the outcome.

    A plan that ends before the goal is charged for the remaining moves, like any agent that never reaches it.
    """
    episode_return = 0.0
    for move in moves:
        while not maze.done:
            outcome = maze.step(move)
            episode_return += outcome.reward
            if outcome.moved:
                break
    return episode_return if maze.won else episode_return - maze.step_cost * (maze.max_steps - maze.step_count)


def play_alone(client: LlmClient, maze: Maze) -> float:
    """Run one episode from a single request, and return the episode's return."""
    return execute_plan(maze, plan_moves(client, maze))
