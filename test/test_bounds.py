"""The corrected bounds hold on sparse MDPs with negative rewards, and the paper's bounds fail on counterexamples."""

import numpy as np
import pytest

from mint_ros.elicit import bounds
from mint_ros.elicit.bounds import Mdp, compute_optimal_q, compute_optimal_values, interpolate_mdps
from mint_ros.errors import InputError

TOLERANCE = 1e-8


def make_chain_mdp(p, q, reward):
    """Build a three-state chain whose transitions succeed with probabilities `p` and `q`.

    A failure ends the episode.
    """
    transitions = np.zeros((3, 1, 3))
    transitions[0, 0, 1], transitions[1, 0, 2] = p, q
    return Mdp(transitions, np.array([[0], [0], [reward]]), 0.9)


def sample_sparse_mdp_pair(rng):
    """Sample two MDPs that share some rows, with one or two successors per action and sparse rewards of either sign."""
    shape = rng.integers(2, 7), rng.integers(1, 4)

    def sample_tables():
        first_successor, second_successor = np.eye(shape[0] + 1)[rng.integers(shape[0] + 1, size=(2, *shape)), :-1]
        mixture_weight = rng.choice([0, 0, 0.3], (*shape, 1))
        return (1 - mixture_weight) * first_successor + mixture_weight * second_successor, rng.uniform(-1, 1, shape) * (
            rng.random(shape) < 0.4
        )

    (transitions, rewards), (new_transitions, new_rewards) = sample_tables(), sample_tables()
    has_new_transition, has_new_reward = rng.random((2, *shape)) < rng.choice([0.1, 0.4, 1], (2, 1, 1))
    discount = rng.choice([0, 0.5, 0.9, 0.99])
    second = Mdp(
        np.where(has_new_transition[..., None], new_transitions, transitions),
        np.where(has_new_reward, new_rewards, rewards),
        discount,
    )
    return Mdp(transitions, rewards, discount), second


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(0)
    return [(*sample_sparse_mdp_pair(rng), rng.random()) for _ in range(500)]


def test_optimal_q_solves_the_bellman_equation(pairs):
    for mdp, _, _ in pairs:
        q = compute_optimal_q(mdp)
        np.testing.assert_allclose(q, mdp.rewards + mdp.discount * mdp.transitions @ q.max(axis=1), atol=TOLERANCE)


def test_dissimilarity_solves_its_equation_and_is_zero_for_the_same_mdp(pairs):
    for mdp, other, _ in pairs[:100]:
        d = bounds.dissimilarity(mdp, other)
        next_step_term = abs(mdp.transitions - other.transitions) @ abs(
            compute_optimal_values(other)
        ) + mdp.transitions @ d.max(axis=1)
        np.testing.assert_allclose(d, abs(mdp.rewards - other.rewards) + mdp.discount * next_step_term, atol=TOLERANCE)
        assert not bounds.dissimilarity(mdp, mdp).any()


@pytest.mark.slow
def test_lemma_4_3_holds_only_in_corrected_form(pairs):
    paper_violation_count = 0
    for first, second, _ in pairs:
        q_difference = abs(compute_optimal_q(first) - compute_optimal_q(second)) - TOLERANCE
        assert (q_difference <= bounds.pseudo_metric(first, second)).all()
        paper_violation_count += (q_difference > bounds.paper_pseudo_metric(first, second)).any()
    assert paper_violation_count > 0  # otherwise these MDPs would not distinguish the two forms


@pytest.mark.slow
def test_return_bound_holds_only_in_corrected_form(pairs):
    paper_violation_count = 0
    for first, second, mixture_weight in pairs:
        q = compute_optimal_q(interpolate_mdps(first, second, mixture_weight))
        assert (
            abs(q - compute_optimal_q(first)).max() <= bounds.mixture_bound(first, second, mixture_weight) + TOLERANCE
        )
        lower_bound, upper_bound = bounds.return_bounds(first, second, mixture_weight)
        assert (lower_bound - TOLERANCE <= q.max(axis=1)).all() and (q.max(axis=1) <= upper_bound + TOLERANCE).all()
        paper_violation_count += (q.max(axis=1) > bounds.paper_return_bound(first, second) + TOLERANCE).any()
    assert paper_violation_count > 0


def test_endpoint_policy_regret_is_within_regret_bound(pairs):
    for first, second, mixture_weight in pairs:
        true_mdp = interpolate_mdps(first, second, mixture_weight)
        regret = compute_optimal_values(true_mdp) - bounds.evaluate_policy(
            true_mdp, compute_optimal_q(first).argmax(axis=1)
        )
        assert regret.max() <= bounds.regret_bound(first, second, mixture_weight) + TOLERANCE


def test_paper_lemma_fails_with_negative_reward():
    blocked_mdp, penalty_mdp = make_chain_mdp(1, 0, -1), make_chain_mdp(1, 1, -1)
    assert abs(compute_optimal_q(blocked_mdp) - compute_optimal_q(penalty_mdp))[1, 0] == pytest.approx(0.9)
    assert bounds.paper_pseudo_metric(blocked_mdp, penalty_mdp)[1, 0] == pytest.approx(-0.9)
    assert bounds.pseudo_metric(blocked_mdp, penalty_mdp)[1, 0] == pytest.approx(0.9)


def test_paper_theorem_fails_when_only_mixture_reaches_goal():
    first, second = make_chain_mdp(0, 1, 1), make_chain_mdp(1, 0, 1)
    assert bounds.paper_return_bound(first, second)[0] == pytest.approx(0)
    assert compute_optimal_values(interpolate_mdps(first, second, 0.5))[0] == pytest.approx(0.2025)
    assert bounds.return_bounds(first, second, 0.5)[1][0] == pytest.approx(4.5)


def test_corrected_bounds_are_tight():
    first, second = Mdp([[[1], [1]]], [[0, 0]], 0.9), Mdp([[[1], [1]]], [[-1, 1]], 0.9)
    true_mdp = interpolate_mdps(first, second, 0.25)
    assert compute_optimal_values(true_mdp)[0] == pytest.approx(2.5) == bounds.mixture_bound(first, second, 0.25)
    assert np.ravel(bounds.return_bounds(first, second, 0.25)) == pytest.approx([2.5, 2.5])
    regret = compute_optimal_values(true_mdp) - bounds.evaluate_policy(true_mdp, np.array([0]))
    assert regret[0] == pytest.approx(5) == bounds.regret_bound(first, second, 0.25)


@pytest.mark.parametrize(
    ("build", "expected_message"),
    [
        (lambda: Mdp(np.zeros((2, 2, 3)), np.zeros((2, 3)), 0.9), "states, actions, states"),
        (lambda: make_chain_mdp(1.5, 0, 1), "sum to at most 1"),
        (lambda: make_chain_mdp(np.nan, 0, 1), "sum to at most 1"),
        (lambda: make_chain_mdp(1, 1, np.inf), "finite"),
        (lambda: Mdp([[[1]]], [[0]], 1.0), "less than 1"),
        (lambda: bounds.pseudo_metric(make_chain_mdp(1, 1, 1), Mdp([[[1]]], [[0]], 0.9)), "same states"),
        (lambda: bounds.return_bounds(make_chain_mdp(1, 1, 1), make_chain_mdp(0, 1, 1), 2), "from 0 to 1"),
    ],
)
def test_invalid_input_raises_input_error(build, expected_message):
    with pytest.raises(InputError, match=expected_message):
        build()
