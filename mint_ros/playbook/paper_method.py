"""The paper's two stages as published: a contrastive network selects states, and Algorithm 1 searches their subsets."""

import numpy as np
import torch

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.playbook.landmarks import NEGATION_PREFIX, Landmark
from mint_ros.playbook.traces import Traces

HIDDEN_SIZE, UPDATE_COUNT, PAIRS_PER_BATCH = 32, 300, 32  # the paper gives none of these
NEGATIVE_TESTS = 10
MAX_SEARCH_NODES = 1000  # as published, the search does not terminate when no node passes
MAX_ATOMS = 256


def find_paper_landmarks(traces: Traces, seed: int = 0) -> list[Landmark]:
    """Find landmarks with both stages of the paper's method."""
    return search_atom_subsets(traces, detect_candidate_states(traces, seed), seed)


def detect_candidate_states(traces: Traces, seed: int = 0) -> Array:
    """Train the two-layer contrastive network, and return the (states,) mask of the states that it scores above 0.5."""
    traces.check_both_labels()
    if not 0 < len(traces.atoms) <= MAX_ATOMS:
        raise InputError(f"method: paper takes 1 to {MAX_ATOMS} atoms, not {len(traces.atoms)}. Use exact")
    states, state_ids = _find_distinct_states(traces)
    inputs, run_state_ids = torch.as_tensor(states, dtype=torch.float32), np.split(state_ids, traces.starts[1:-1])
    visits = [np.unique(run, return_counts=True) for run in run_state_ids]
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    layers = (
        torch.nn.Linear(states.shape[1], HIDDEN_SIZE),
        torch.nn.ReLU(),
        torch.nn.Linear(HIDDEN_SIZE, 1),
        torch.nn.Sigmoid(),
    )
    network = torch.nn.Sequential(*layers)
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(UPDATE_COUNT):
        runs = np.concatenate(
            [
                rng.choice(np.flatnonzero(label_mask), PAIRS_PER_BATCH)
                for label_mask in (traces.success, ~traces.success)
            ]
        )
        visited_ids, counts = (torch.as_tensor(np.concatenate([visits[run][part] for run in runs])) for part in (0, 1))
        batch_indices = torch.as_tensor(np.arange(2 * PAIRS_PER_BATCH).repeat([len(visits[run][0]) for run in runs]))
        sums = torch.zeros(2 * PAIRS_PER_BATCH).index_add(0, batch_indices, network(inputs[visited_ids])[:, 0] * counts)
        # Equal to the negated log ratio of the paper, whose exponentials overflow.
        loss = torch.nn.functional.softplus(sums[PAIRS_PER_BATCH:] - sums[:PAIRS_PER_BATCH]).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return (network(inputs)[:, 0] > 0.5).numpy()[state_ids]


def search_atom_subsets(traces: Traces, candidates: Array, seed: int = 0) -> list[Landmark]:
    """Run Algorithm 1 on the (states,) mask `candidates`, up to the first node with a landmark.

    A node is an atom bit set.
    """
    rng = np.random.default_rng(seed)
    states, state_ids = _find_distinct_states(traces)
    bits = np.array([int.from_bytes(row, "little") for row in np.packbits(states, 1, bitorder="little")], object)
    runs = [set(bits[run]) for run in np.split(state_ids, traces.starts[1:-1])]
    positives = sorted((runs[run] for run in np.flatnonzero(traces.success)), key=len)
    negatives = [runs[run] for run in rng.permutation(np.flatnonzero(~traces.success))[:NEGATIVE_TESTS]]
    detected, atom_count = set(bits[state_ids[candidates]]), len(traces.atoms)
    frontier, scores = [(1 << atom_count) - 1], [0.0]
    for _ in range(MAX_SEARCH_NODES if detected else 0):
        if not frontier:
            break
        node_index = int(np.argmax(scores + rng.gumbel(size=len(scores))))  # a sample from the softmax
        node, _ = frontier.pop(node_index), scores.pop(node_index)
        passing = projected_states = {state & node for state in detected}
        for run in positives:
            if not (passing := passing & {state & node for state in run}):
                break
        hits = [
            projection
            for projection in passing
            if any(all(state & node != projection for state in run) for run in negatives)
        ]
        if hits:
            landmarks = [_build_landmark(traces, node, hit, (bits & node == hit)[state_ids]) for hit in sorted(hits)]
            return sorted(landmarks, key=lambda landmark: landmark.steps[traces.success].mean())
        for child in (node & ~(1 << atom) for atom in range(atom_count) if node >> atom & 1):
            frontier.append(child)
            scores.append(
                -len({state & child for state in projected_states}) / len(detected) - (atom_count - child.bit_count())
            )
    return []


def _find_distinct_states(traces: Traces) -> tuple[Array, Array]:
    """Return the (distinct, atoms) distinct states, and the (states,) index of each state into them."""
    states = traces.states.toarray()
    packed = np.packbits(states, axis=1)
    _, first_indices, state_ids = np.unique(
        packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True
    )
    return states[first_indices], state_ids


def _build_landmark(traces: Traces, node: int, state: int, matches: Array) -> Landmark:
    atoms = (
        NEGATION_PREFIX * (not state >> bit & 1) + atom for bit, atom in enumerate(traces.atoms) if node >> bit & 1
    )
    steps = np.where(matches, np.arange(len(matches)) - traces.starts[traces.run_indices], np.inf)
    return Landmark(tuple(atoms), np.minimum.reduceat(steps, traces.starts[:-1]))
