"""Plot the decision tree that led to a question."""

import re
import textwrap
from dataclasses import dataclass, field, replace
from pathlib import Path

from matplotlib.figure import Figure

from mint_ros.elicit import paper_tree
from mint_ros.elicit.choice import Strategy, StrategyTraits
from mint_ros.elicit.consultant import Consultant, Question
from mint_ros.elicit.messages import Query
from mint_ros.elicit.paper import Paper
from mint_ros.elicit.value import chance_of_yes, select_best_option

WRAP_WIDTH = 34  # characters
COLUMN_WIDTH_IN, LINE_HEIGHT_IN = 3.1, 0.145
QUESTION_COLOUR, LEAF_COLOUR = "#fff2c2", "#dcecfa"


@dataclass
class PlotNode:
    """A node to draw. `edge` labels the line from its parent."""

    text: str
    edge: str = ""
    children: list["PlotNode"] = field(default_factory=list)

    def add_child(self, child: "PlotNode") -> None:
        self.children.append(child)


def sketch_query(query: Query) -> PlotNode:
    """Parse the tree in `query.why`. It supports any query, including the drone's."""
    root_line, *branch_lines = query.why.splitlines() or [query.proposition.text]
    ancestors = [PlotNode(root_line)]
    for line in branch_lines:
        if branch := re.fullmatch(r"( +)(\w+ \(\d+%\)): (.*)", line):
            del ancestors[len(branch[1]) // 2 :]
            ancestors[-1].add_child(child := PlotNode(branch[3], branch[2]))
            ancestors.append(child)
    return ancestors[0]


def sketch_question(question: Question, strategy: Strategy, depth: int = 3) -> PlotNode:
    """Build the plot tree: for `paper`, the gap tree after the first merge; otherwise, the follow-up questions."""
    decision = question.decide(question.belief)
    if isinstance(strategy, Paper):
        trees = paper_tree.build_gap_trees(decision, depth=strategy.depth, spread_weight=strategy.spread_weight)
        root = _convert_gap_node(paper_tree.collapse_subtrees(trees[question.claim.facts[0].gap]), decision.options)
        return PlotNode(question.claim.text, children=root.children)
    if not StrategyTraits.from_strategy(strategy).repeatable:
        return sketch_query(question.query)  # hypothetical calls could change a stateful strategy's behaviour
    context = question.context
    context = replace(context, asked=(*context.asked, question.claim), asked_now=context.asked_now + 1)
    yes_probability = float(chance_of_yes(question.claim.holds(decision.atoms), context.error_rate) @ decision.weights)
    root = PlotNode(question.claim.text)
    for is_yes, edge in ((True, f"Yes ({yes_probability:.0%})"), (False, f"No ({1 - yes_probability:.0%})")):
        belief = question.belief.apply_answer(question.claim, is_yes)
        result = Consultant(strategy, cost=context.cost).evaluate_decision(belief, question.decide, context)
        if result.claim and depth > 1:
            next_question = replace(question, claim=result.claim, belief=belief, context=context)
            child = sketch_question(next_question, strategy, depth - 1)
        else:
            next_decision = question.decide(belief)
            action_text = (
                "Ask again"
                if result.claim
                else f"I will {next_decision.options[select_best_option(next_decision.weights @ next_decision.values)]}"
            )
            child = PlotNode(f"{action_text}. Expected regret {result.expected_regret:.2f}")
        root.add_child(replace(child, edge=edge))
    return root


def _convert_gap_node(node: paper_tree.GapNode, options: tuple[str, ...]) -> PlotNode:
    text = str(node.conditions[0]) + ("" if node.children else f": {options[node.best]}")
    return PlotNode(text, f"{node.probability:.0%}", [_convert_gap_node(child, options) for child in node.children])


def draw(root: PlotNode, path: Path | str) -> None:
    """Save a plot of the tree, with the root on the left, in the format given by the suffix of `path`."""
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
    bottom, column_count = 0.0, 0

    def draw_subtree(node: PlotNode, column: int) -> tuple[float, float]:
        nonlocal bottom, column_count
        lines, top = textwrap.wrap(node.text, WRAP_WIDTH), bottom
        child_positions = [draw_subtree(child, column + 1) for child in node.children]
        height = (len(lines) + 1.6) * LINE_HEIGHT_IN
        bottom, column_count = max(bottom, top + height), max(column_count, column + 1)
        x, y = column * COLUMN_WIDTH_IN + 0.1, (top + bottom) / 2
        for child, (child_x, child_y) in zip(node.children, child_positions, strict=True):
            axes.plot([x, child_x - 0.8, child_x - 0.8, child_x], [y, y, child_y, child_y], color="0.5", linewidth=1)
            axes.text(child_x - 0.75, child_y - 0.04, child.edge, size=7, parse_math=False)
        box_style = {
            "boxstyle": "round",
            "facecolor": QUESTION_COLOUR if child_positions else LEAF_COLOUR,
            "edgecolor": "0.5",
        }
        axes.text(x, y, "\n".join(lines), size=8, va="center", bbox=box_style, parse_math=False)
        return x, y

    draw_subtree(root, 0)
    width = column_count * COLUMN_WIDTH_IN - 0.7
    axes.set(xlim=(0, width), ylim=(bottom, 0))
    figure.set_size_inches(width, bottom)
    figure.savefig(path, dpi=100)
