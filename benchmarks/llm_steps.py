"""Measure an LLM's accuracy on each of its tasks, on trees and questions from MiniGrid episodes."""

import argparse
import itertools
from dataclasses import dataclass, field

import numpy as np

from mint_ros.elicit.messages import Reply
from mint_ros.elicit.paper import Paper
from mint_ros.elicit.paper_tree import ExactCurator
from mint_ros.games.minigrid.agent import Agent
from mint_ros.games.minigrid.layout import Layout, read_layout
from mint_ros.games.minigrid.rules import SPACE, MazeState
from mint_ros.llm.client import LlmClient
from mint_ros.llm.curator import LlmCurator
from mint_ros.llm.operator import LlmOperator, describe_objects
from mint_ros.llm.player import play_alone
from mint_ros.llm.settings import LlmSettings
from mint_ros.llm.tally import Tally
from mint_ros.llm.wording import reword

JOBS = ("merge", "ask", "prune", "wording", "operator", "player")
CURATOR_METHODS = {"merge": "merge_tree", "ask": "select_question", "prune": "prune_tree"}


@dataclass
class RecordingCurator(ExactCurator):
    """Records the arguments of each pruning call, which suffice to replay all three curation steps."""

    prunings: list = field(default_factory=list)

    def prune_tree(self, root, name, consistent_atoms):
        self.prunings.append((root, name, consistent_atoms))
        return ExactCurator().prune_tree(root, name, consistent_atoms)


def collect_cases(layout: Layout, count: int, depth: int) -> tuple[list, list]:
    """Collect the first `count` prunings and questions of the `paper` strategy with a truthful
    operator, from seed 0.
    """
    strategy, questions = Paper(depth=depth), []
    strategy.set_curator(recorder := RecordingCurator())

    def make_operator(ground_truth):
        def answer_question(question):
            is_true = bool(question.claim.holds(SPACE.index(ground_truth)))
            questions.append((question.claim.text, describe_objects(layout.names, ground_truth), is_true))
            return Reply.YES if is_true else Reply.NO

        return answer_question

    agent, seeds = Agent(layout, strategy), itertools.count()
    while len(questions) < count:
        agent.run_episode(next(seeds), make_operator)
    return recorder.prunings[:count], questions[:count]


def measure_job(job: str, client: LlmClient, layout: Layout, prunings: list, questions: list) -> str:
    """Run `job` on every case, and return one line of results."""
    if job == "wording":
        tally = Tally()
        changed_count = sum(reword(client, text, tally) != text for text, _, _ in questions)
        return f"{tally}; {changed_count} of the right ones differ from the exact question"
    if job == "operator":
        operator = LlmOperator(client)
        for question in questions:
            operator.answer_question(*question)
        return f"{operator.tally}; the true answer was yes {sum(is_true for _, _, is_true in questions)} times"
    if job == "player":
        mazes = [MazeState(layout, seed) for seed in range(len(questions))]
        returns = [play_alone(client, maze) for maze in mazes]
        return f"{sum(maze.won for maze in mazes)} of {len(mazes)} reached the goal; mean return {np.mean(returns):.1f}"
    curator, merged = LlmCurator(client, SPACE), [ExactCurator().merge_tree(root) for root, _, _ in prunings]
    for (root, name, consistent_atoms), tree in zip(prunings, merged, strict=True):
        getattr(curator, CURATOR_METHODS[job])(
            *{"merge": (root, name), "ask": (tree, name), "prune": (root, name, consistent_atoms)}[job]
        )
    two_branch_note = (
        f"; {sum(len(tree.children) == 2 for tree in merged)} trees had only two branches" if job == "ask" else ""
    )
    return f"{curator.tallies[job]}{two_branch_note}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm-model", required=True)
    parser.add_argument("--llm-url", required=True)
    parser.add_argument("--cases", type=int, default=12, help="for each job")
    parser.add_argument("--depth", type=int, choices=range(2, 9), default=5, help="of the trees; less is quicker")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    arguments = parser.parse_args()
    layout = read_layout("three")
    cases = collect_cases(layout, arguments.cases, arguments.depth)
    with LlmClient(LlmSettings(llm_model=arguments.llm_model, llm_url=arguments.llm_url, llm_timeout_s=300)) as client:
        for job in arguments.jobs:
            print(f"{job}: {measure_job(job, client, layout, *cases)}", flush=True)


if __name__ == "__main__":
    main()
