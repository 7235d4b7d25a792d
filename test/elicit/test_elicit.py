"""The engine: claims, beliefs, the paper's tree, and every strategy on both kinds of decision."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest

from mint_ros.elicit import paper_tree, threshold_planner
from mint_ros.elicit.baselines import Confidence, compute_conformal_threshold
from mint_ros.elicit.belief import Belief
from mint_ros.elicit.choice import ASK_EXPERT, Choice, Context
from mint_ros.elicit.claims import Fact, describe_atoms, make_claim
from mint_ros.elicit.consultant import GAME_ACCURACY_PRIOR, Consultant
from mint_ros.elicit.descriptors import Descriptors, Kind, Space
from mint_ros.elicit.dialogue import Dialogue
from mint_ros.elicit.drawing import draw, sketch_query
from mint_ros.elicit.game_decision import decide
from mint_ros.elicit.messages import Answer, Decision, Proposition, Reply
from mint_ros.elicit.strategies import STRATEGIES, load_strategy
from mint_ros.elicit.value import gains
from mint_ros.errors import InputError

SPACE = Space()
ONE_GAP, TWO_GAPS = ("object 1",), ("object 1", "object 2")
BONUS, PENALTY, SHUT = (
    SPACE.make_interval_mask(Kind.BONUS),
    SPACE.make_interval_mask(Kind.PENALTY),
    SPACE.make_interval_mask(Kind.DOOR, low=1),
)
REWARD = SPACE.atoms.reward


def make_single_gap_decision(*columns, belief=None):
    """Build a decision about one object, from each option's (atoms,) or scalar value."""
    belief = belief or Belief.from_prior(SPACE, ONE_GAP)
    values = np.stack(np.broadcast_arrays(*columns), axis=1)[belief.hypotheses[0][:, 0]]
    return decide(belief, values, [f"take {n}" for n in range(len(columns))])


def select_question(strategy, decision, cost=0.01, error_rate=0.0, **context):
    reply_probability = np.ones(len(decision.propositions))
    return load_strategy(strategy, game=True).choose(decision, Context(cost, error_rate, reply_probability, **context))


def make_room_decision(weights=(0.25,) * 4, reward=100.0):
    """Build a drone-style decision over four rooms, with duplicate options and one uninformative question."""
    room, irrelevant_bit = np.divmod(np.arange(8), 2)
    values = reward * (room[:, None] == np.array([0, 1, 2, 3, 0, 0])) - 500
    masks = np.array([irrelevant_bit == 1, room == 0, room < 2, room % 2 == 0])
    texts = ("Is it raining?", "Room 0?", "Room 0 or 1?", "Room 0 or 2?")
    return Decision(
        values.astype(np.float32),
        (np.array(weights)[room] / 2).astype(np.float32),
        masks,
        tuple(Proposition(text, "person_in", text, "where") for text in texts),
        tuple(f"search room {n}" for n in (0, 1, 2, 3, 0, 0)),
    )


@pytest.mark.parametrize(
    ("mask", "expected_text"),
    [
        (SPACE.make_interval_mask(Kind.PENALTY, low=0.4) | SHUT, "a penalty of over 0.4 or a shut passage"),
        (SPACE.make_interval_mask(Kind.SLIP, 0.25, 0.5), "a slippery passage that fails 25% to 50% of tries"),
        (~BONUS, "not a bonus"),
        (~BONUS & ~SHUT, "neither a bonus nor a shut passage"),
    ],
)
def test_describe_atoms_returns_exact_text(mask, expected_text):
    assert describe_atoms(SPACE, mask) == expected_text


def test_discretisation_preserves_threshold_comparisons():
    samples = SPACE.sample_descriptors(np.random.default_rng(0), 2000)
    for low in (0.1, 0.375, 0.8):
        ground_truth = (samples.kind == Kind.SLIP) & (samples.w > low)
        assert (SPACE.make_interval_mask(Kind.SLIP, low=low)[SPACE.index(samples)] == ground_truth).all()


@pytest.mark.parametrize("seed", range(8))
def test_sampled_posterior_matches_enumeration(seed):
    rng, error_rate = np.random.default_rng(seed), 0.1 * (seed % 2)
    joint_atoms = np.stack(np.indices((len(SPACE),) * 2), axis=-1)
    belief, exact_posterior = Belief.from_prior(SPACE, TWO_GAPS, error_rate), np.outer(SPACE.prior, SPACE.prior)
    ground_truth = SPACE.index(SPACE.sample_descriptors(rng, 2))
    for _ in range(3):
        facts = [
            Fact.from_mask(gap, rng.uniform(-0.5, 0.5) < REWARD) for gap in rng.permutation(2)[: rng.integers(1, 3)]
        ]
        asked_claim = make_claim(SPACE, TWO_GAPS, *facts, either=bool(rng.integers(2)))
        is_yes = bool(asked_claim.holds(ground_truth))
        belief, exact_posterior = (
            belief.apply_answer(asked_claim, is_yes),
            exact_posterior * np.where(asked_claim.holds(joint_atoms) == is_yes, 1 - error_rate, error_rate),
        )
    atoms, weights = belief.hypotheses
    assert weights @ REWARD[atoms] == pytest.approx(np.average(REWARD[joint_atoms], (0, 1), exact_posterior), abs=0.02)


def test_observation_overrides_pruning_answer():
    belief = (
        Belief.from_prior(SPACE, TWO_GAPS)
        .apply_answer(make_claim(SPACE, TWO_GAPS, Fact.from_mask(0, BONUS)), True)
        .apply_observation(0, SHUT)
    )
    assert SHUT[belief.hypotheses[0][:, 0]].all()
    assert belief.compute_agreement() == pytest.approx([1, 0])


def test_one_detected_error_raises_modal_error_rate():
    assert GAME_ACCURACY_PRIOR.update_from_agreement(np.array([0, 0, 1.0])).modal_error_rate == pytest.approx(0.001)
    assert GAME_ACCURACY_PRIOR.update_from_agreement(np.array([0, 1.0, 0])).modal_error_rate == pytest.approx(0.1)


def test_paper_tree_splits_by_type_subtype_and_value_then_merges():
    (root,) = paper_tree.build_gap_trees(make_single_gap_decision(REWARD - SHUT, -0.5), spread_weight=100)
    assert [str(node.conditions[0]) for child in root.children for node in (child, *child.children)] == [
        *("reward", "bonus", "penalty", "transition", "door", "slip")
    ]
    assert "penalty 0.375 to 0.5" in {str(leaf.conditions[0]) for leaf in root.iter_leaves()}  # the depth limit is 5
    collapsed_leaves = {str(leaf.conditions[0]): leaf.best for leaf in paper_tree.collapse_subtrees(root).iter_leaves()}
    assert collapsed_leaves == {
        "bonus": 0,
        "penalty 0 to 0.5": 0,
        "penalty 0.5 to 1": 1,
        "open door": 0,
        "shut door": 1,
        "slip": 0,
    }
    curator = paper_tree.ExactCurator()
    merged = curator.merge_tree(root)
    assert [node.probability for node in merged.children] == pytest.approx([0.75, 0.25])
    yes_atoms = curator.select_question(merged)
    assert describe_atoms(SPACE, yes_atoms) == "a penalty of over 0.5 or a shut passage"
    assert paper_tree.compute_information_gain(merged, yes_atoms) == pytest.approx(0.811, abs=1e-3)
    assert {leaf.best for leaf in curator.prune_tree(root, "object 1", yes_atoms).iter_leaves()} == {1}


def test_paper_expansion_rule_ignores_variance_of_second_best_option():
    decision = make_single_gap_decision(0.1, np.where(BONUS | PENALTY, 1.0, -1.0))
    assert decision.expected_regret == pytest.approx(0.45)
    assert select_question("paper", decision) is None
    assert (
        decision.propositions[select_question("mint", decision).proposition].text == "Is object 1 a bonus or a penalty?"
    )


def test_boundary_agreement_stops_paper_but_not_mint():
    belief, w = Belief.from_prior(SPACE, ONE_GAP).apply_observation(0, BONUS), SPACE.atoms.w
    decision = make_single_gap_decision(np.maximum(0, 4 * w - 2.8), 1.5 * w - 0.6, belief=belief)
    assert select_question("paper@spread_weight=10", decision) is None
    assert select_question("paper@spread_weight=10@boundary_stop=false", decision)
    assert select_question("mint", decision)


def test_paper_strategy_respects_question_and_depth_limits():
    decision, asked_proposition = make_single_gap_decision(REWARD, -0.1), Proposition("k", "object_is", "?", "object 1")
    assert select_question("paper", decision, asked=(asked_proposition,) * 9, asked_now=4)
    assert select_question("paper", decision, asked_now=5) is None
    assert select_question(
        "paper-limited", decision, asked=(asked_proposition, replace(asked_proposition, gap="object 2"))
    )
    assert select_question("paper-limited", decision, asked=(asked_proposition, asked_proposition)) is None
    assert select_question("paper@depth=1", make_single_gap_decision(REWARD, -0.1)) is None


def test_query_a_asks_expert_when_best_move_has_high_variance():
    assert select_question("query-a", make_single_gap_decision(REWARD, -0.1)) == ASK_EXPERT
    assert select_question("query-a", make_single_gap_decision(REWARD, 0.1)) is None


def test_conformal_threshold_covers_held_out_samples():
    rng = np.random.default_rng(0)
    scores = rng.dirichlet(np.ones(30))
    calibration, held_out = (scores[rng.choice(30, 4000, p=scores)] for _ in range(2))
    assert 0.89 <= (held_out >= compute_conformal_threshold(calibration, np.ones(4000), 0.1)).mean() <= 0.94


@pytest.mark.parametrize(("max_probability", "should_ask"), [(0.85, True), (0.94, False)])
def test_confidence_asks_unless_prediction_set_has_one_option(max_probability, should_ask):
    decision = make_room_decision((max_probability, *[(1 - max_probability) / 3] * 3))
    assert bool(Confidence(0.1).choose(decision, Context(1.0, 0.0, np.ones(4)))) == should_ask


@pytest.mark.parametrize("name", ["mint", "paper", "paper-limited", "confidence"])
def test_strategy_asks_informative_question_and_stops_when_certain(name):
    dialogue = Dialogue(load_strategy(name), cost=5.0, timeout_s=20.0)
    query = dialogue.consider([make_room_decision()], 0.0)
    assert query.proposition.text.startswith("Room") and query.if_yes != query.if_no
    assert "Expected regret: 75 now" in query.why
    dialogue.hear(Answer(query.id, Reply.YES), 1.0)
    assert dialogue.consider([replace(make_room_decision((1.0, 0, 0, 0)), replies_heard=2)], 2.0) is None


@pytest.mark.slow
@pytest.mark.parametrize("error_rate", [0.0, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_threshold_planner_matches_brute_force(seed, error_rate, monkeypatch):
    monkeypatch.setattr(threshold_planner, "KNEE", 1e6)  # so that the cost-to-go estimate equals the loss
    rng, names, ranks = np.random.default_rng(seed), ("a", "b", "c"), np.digitize(REWARD, [-0.5, -0.01, 0.01, 0.5])
    belief = Belief.from_prior(SPACE, names)
    values = rng.normal(size=(3, 5, 6))[np.arange(3), ranks[belief.hypotheses[0]]].sum(axis=1)
    decision = decide(belief, values, "uvwxyz", rungs=ranks)
    single_masks = [*decision.masks, *~decision.masks]
    gaps = [proposition.gap for proposition in decision.propositions] * 2
    pair_masks = [
        single_masks[i] & single_masks[j]
        for i, j in itertools.combinations(range(len(single_masks)), 2)
        if gaps[i] != gaps[j]
    ]

    def compute_max_gain(masks):
        return gains(decision.values, decision.weights, np.where(masks, 1 - error_rate, error_rate)).max()

    for allow_pairs, masks in ((True, single_masks + pair_masks), (False, single_masks)):
        plan = threshold_planner.plan_questions(
            decision, cost=1e-4, error_rate=error_rate, depth=1, candidate_count=3, allow_pairs=allow_pairs
        )
        assert plan.net_value == pytest.approx(compute_max_gain(masks), abs=1e-3)
        assert compute_max_gain([plan.first_question.holds(decision.atoms)]) == pytest.approx(
            compute_max_gain(masks), abs=1e-3
        )


@pytest.mark.parametrize("name", ["mint", "paper", "confidence", "ask-all"])
def test_unresponsive_operator_gets_at_most_three_questions(name):
    conversation = Consultant(load_strategy(name), cost=0.001).begin(SPACE, ONE_GAP, lambda question: None)
    for _ in range(5):
        assert conversation.next_move(lambda belief: make_single_gap_decision(REWARD, -0.1, belief=belief)) == 0
    assert 1 <= conversation.questions <= 3


def test_trap_kind_has_own_branch_and_question_text():
    space = Space(tuple(Kind), reward_scale=10)
    ground_truth, question_texts = space.index(Descriptors(np.array([Kind.TRAP]), np.array([0.9]))), []

    def build_decision(belief):
        atoms = space.atoms[belief.hypotheses[0][:, 0]]
        return decide(belief, np.stack([-atoms.w * (atoms.kind == Kind.TRAP), np.full(len(atoms), -0.3)], 1), "ab")

    def answer_question(question):
        question_texts.append(question.claim.text)
        return Reply.YES if question.claim.holds(ground_truth) else Reply.NO

    assert (
        Consultant(load_strategy("mint"), cost=0.01).begin(space, ("it",), answer_question).next_move(build_decision)
        == 1
    )
    assert question_texts == ["Is it a trap that springs on over 30% of entries?"]
    (root,) = paper_tree.build_gap_trees(build_decision(Belief.from_prior(space, ("it",))), spread_weight=100)
    assert [str(node.conditions[0]) for node in root.children[1].children] == ["door", "slip", "trap"]


def test_query_tree_is_saved_as_png(tmp_path):
    query = Dialogue(load_strategy("mint"), cost=5.0, timeout_s=20.0).consider([make_room_decision()], 0.0)
    plot_root = sketch_query(query)
    assert plot_root.text == query.proposition.text
    assert len({leaf.text for child in plot_root.children for leaf in child.children}) == 4
    draw(replace(plot_root, text=r"Is it $\nonsense$?"), tmp_path / "tree.png")
    assert (tmp_path / "tree.png").read_bytes().startswith(b"\x89PNG")


@dataclass
class ThresholdStrategy:
    """A strategy with a required setting, no base class and no optional members."""

    threshold: int

    def __post_init__(self):
        if self.threshold < 0:
            raise ValueError("threshold is negative")

    def choose(self, decision, context):
        return Choice(0) if context.asked_now < self.threshold else None


def test_entry_point_strategy_with_only_choose_runs_with_default_traits(tmp_path, monkeypatch):
    (metadata_directory := tmp_path / "site_strategies-1.dist-info").mkdir()
    (metadata_directory / "METADATA").write_text("Name: site-strategies\nVersion: 1\n")
    (metadata_directory / "entry_points.txt").write_text(
        f"[mint_ros.strategies]\nthreshold = {__name__}:ThresholdStrategy\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    consultant = Consultant(load_strategy("threshold@threshold=2"), cost=0.01)
    conversation = consultant.begin(SPACE, ONE_GAP, lambda question: Reply.YES)
    conversation.next_move(lambda belief: make_single_gap_decision(REWARD, -0.1, belief=belief))
    assert conversation.questions == 2
    assert conversation.belief.error_rate > 0  # `prunes` defaults to False


@pytest.mark.parametrize(
    ("spec", "expected_message"),
    [
        ("papr", "is not known. Use " + ", ".join(STRATEGIES)),
        ("paper@deep=3", "no setting 'deep'. It has spread_weight, depth"),
        ("paper@depth=0", "depth is '0'"),
        ("confidence@miss=lots", "miss is 'lots'"),
        ("query-a", "only the games have"),
        ("fractions:Fraction", "no method choose"),
        ("missing_module:Strategy", "cannot load .*ModuleNotFoundError"),
        (f"{__name__}:ThresholdStrategy", "cannot load .*threshold"),
        (f"{__name__}:ThresholdStrategy@threshold=-1", "(?s)cannot load .*threshold is negative"),
    ],
)
def test_invalid_strategy_spec_raises_input_error(spec, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_strategy(spec)
