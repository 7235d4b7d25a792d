"""Summarize the successes and failures of a set of missions, and learn a search playbook from them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from mint_ros.campaign.mission_traces import CHARGE_LEFT, LANDED, MissionTrace
from mint_ros.errors import InputError
from mint_ros.playbook.landmarks import SIGNIFICANCE_LEVEL, Landmark, compute_fisher_p_value, find_landmarks
from mint_ros.playbook.playbook_format import Playbook, Stage
from mint_ros.playbook.policy import RuleBodyEvaluator
from mint_ros.playbook.rules import Rule, parse_body, parse_rule
from mint_ros.playbook.site_prioritizer import NEAR_HOME_M, NEAR_WALL_M, VOCABULARY, compute_site_atoms
from mint_ros.playbook.traces import Traces

PRIOR_PERSON_COUNT = 5.0  # pseudo-count per region type, so that a few detections change its weight little
GRID_SIZE = 40  # sample points per side, to estimate the area of each region type
# These regions partition the floor outside the last-seen circles.
REGION_DESCRIPTIONS = {
    "near(pad)": f"within {NEAR_HOME_M:g} m of the pad",
    "not near(pad), not far(pad), near(wall)": f"part way out, within {NEAR_WALL_M:g} m of an outer wall",
    "not near(pad), not far(pad), not near(wall)": "part way out, away from the outer walls",
    "far(pad), near(wall)": f"far from the pad, within {NEAR_WALL_M:g} m of an outer wall",
    "far(pad), not near(wall)": "far from the pad, away from the outer walls",
}
TOPICS = {
    "person_in": "where someone is",
    "in_use": "where people work",
    "blocked": "a passage",
    "is_person": "a sighting",
}
PHRASES = {
    "found(someone)": "found someone",
    "found(everyone)": "found as many people as were missing",
    LANDED: "landed as planned",
    CHARGE_LEFT: "ended the search with charge to spare",
    **{f"{reply}({kind})": f"got a {reply} about {topic}" for kind, topic in TOPICS.items() for reply in ("yes", "no")},
}


def format_summary(missions: Sequence[MissionTrace]) -> Iterator[str]:
    """Yield lines that describe the landmarks of the successes, and the first landmark that each failure missed."""
    traces = Traces.from_runs(mission.run for mission in missions)
    success, success_count, failure_count = traces.success, traces.success.sum(), (~traces.success).sum()
    yield f"{len(missions)} missions: {success_count} succeeded and {failure_count} failed."
    landmarks: list[Landmark] = []
    try:
        landmarks = find_landmarks(traces)
        yield "\nWhat the successes had in common, in order:" if landmarks else "\nNo step sets the successes apart."
    except InputError as error:
        yield f"\nNo path can be drawn: {error}."
    for number, landmark in enumerate(landmarks, 1):
        reached = np.isfinite(landmark.steps)
        counts = (
            f"{reached[success].sum()} of {success_count} successes, "
            f"{reached[~success].sum()} of {failure_count} failures"
        )
        significance_note = "; too few to be sure" * (compute_fisher_p_value(reached, success) > SIGNIFICANCE_LEVEL)
        yield f"  {number}. They {_describe_landmark(landmark)} ({counts}{significance_note})."
    if failure_count:
        yield "\nThe failures:"
    for index in np.flatnonzero(~success).tolist():
        mission = missions[index]
        yield (
            f"  {mission.run_directory}: "
            f"{_describe_failure(mission, [(landmark, landmark.steps[index]) for landmark in landmarks])}"
        )


def learn_playbook(missions: Sequence[MissionTrace]) -> Playbook:
    """Weight each region type by the count of people found there, divided by the count expected from its floor area.

    The playbook has one stage: the positions of the first and later detections differ only through the search order.
    """
    bodies = [parse_body(f"not near(last_seen), {region}", VOCABULARY) for region in REGION_DESCRIPTIONS]
    evaluate_bodies, (found_counts, expected_counts) = RuleBodyEvaluator(bodies, VOCABULARY), np.zeros((2, len(bodies)))
    grid = (np.indices((GRID_SIZE, GRID_SIZE)).reshape(2, -1).T + 0.5) / GRID_SIZE
    flight_counts = Counter(mission.brief for mission in missions)  # a building flown many times still counts once
    for mission in missions:
        brief, people = mission.brief, np.reshape([person.position[:2] for person in mission.report.people], (-1, 2))
        mission_counts = evaluate_bodies(compute_site_atoms(brief, people)).sum(axis=0) / flight_counts[brief]
        area_counts = evaluate_bodies(compute_site_atoms(brief, grid * brief.size[:2])).sum(axis=0)
        found_counts, expected_counts = (
            found_counts + mission_counts,
            expected_counts + mission_counts.sum() * area_counts / max(area_counts.sum(), 1),
        )
    if not found_counts.any():
        raise InputError("runs: nobody was found outside a last-seen circle, so there is no playbook. Give more runs")
    weights = (found_counts + PRIOR_PERSON_COUNT) / (expected_counts + PRIOR_PERSON_COUNT)
    rules = [Rule("search", body, round(weight, 2)) for body, weight in zip(bodies, weights.tolist(), strict=True)]
    rows = zip(REGION_DESCRIPTIONS.values(), found_counts, expected_counts, strict=True)
    note = "People found outside the last-seen circles, and the number if they were spread evenly:" + "".join(
        f"\n  {people:4.0f} against {expected_count:5.1f}  {region}" for region, people, expected_count in rows
    )
    return Playbook(VOCABULARY, (Stage((), (parse_rule("search :- near(last_seen)", VOCABULARY), *rules), note),))


def _describe_landmark(landmark: Landmark) -> str:
    return " and ".join(PHRASES.get(atom, ascii(atom)) for atom in landmark.atoms)


def _describe_failure(mission: MissionTrace, landmark_steps: list[tuple[Landmark, float]]) -> str:
    outcome_text = f"Ended: {mission.report.outcome.replace('_', ' ')}. Faults: {', '.join(mission.faults)}."
    outcome_text = "".join(filter(str.isprintable, outcome_text))
    missed_index = next((index for index, (_, step) in enumerate(landmark_steps) if np.isinf(step)), None)
    if missed_index is None:
        return "reached every step. " * bool(landmark_steps) + outcome_text
    prefix = ""
    if missed_index:
        landmark, step = landmark_steps[missed_index - 1]
        time_text = f" at {mission.times_s[int(step) - 1]:.0f} s" if step <= len(mission.times_s) else ""
        prefix = f"{_describe_landmark(landmark)}{time_text}, but "
    return f"{prefix}never {_describe_landmark(landmark_steps[missed_index][0])}. {outcome_text}"
