"""A small knowledge-gap tree for testing curators."""

from mint_ros.elicit.descriptors import Kind, Space
from mint_ros.elicit.paper_tree import Condition, ExactCurator, GapNode

SPACE, EXACT, NAME = Space(), ExactCurator(), "object 1"


def make_node(condition, best, *children):
    atoms = condition.compute_mask(SPACE)
    return GapNode((condition,), atoms, float(SPACE.prior[atoms].sum()), best, 0.0, children)


def make_branch(type_, best_option_by_kind):
    return make_node(
        Condition(type_), 0, *(make_node(Condition(type_, kind), best) for kind, best in best_option_by_kind.items())
    )


# Numbered for the model: 0 root, 1 reward, 2 transition, 3 bonus, 4 penalty, 5 door, 6 slip.
TREE = make_node(
    Condition(),
    0,
    make_branch("reward", {Kind.BONUS: 0, Kind.PENALTY: 1}),
    make_branch("transition", {Kind.DOOR: 2, Kind.SLIP: 2}),
)
# 0 root, 1 bonus, 2 penalty, 3 door or slip.
MERGED = EXACT.merge_tree(TREE)
REWARD = Condition("reward").compute_mask(SPACE)


def to_nested_tuple(tree):
    return tree.atoms.tolist(), tree.best, tree.probability, [to_nested_tuple(child) for child in tree.children]
