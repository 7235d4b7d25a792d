"""Every likely person is confirmed, rejected or the subject of a query."""

from dataclasses import replace

import pytest
from detection_scenes import make_hall

from mint_ros.elicit.messages import Answer, Proposition, QueryState, Reply
from mint_ros.elicit.operator_model import OperatorAccuracyModel
from mint_ros.messages import Phase, Status, Track
from mint_ros.mission.elicitation_component import ElicitationComponent
from mint_ros.mission.track_classifier import TrackClassifier
from mint_ros.perception.track_merging import merge_tracks
from mint_ros.planning.region_names import RegionNamer
from mint_ros.settings import Settings

BRIEF = make_hall().brief


def make_track(track_id, confidence=0.99, height=0.25, base_z=0.0, x=None, inspected=False, walking=False):
    position = (3.0 * track_id if x is None else x, 5.0, base_z + height / 2)
    return Track(track_id, position, (0.6, 0.6, height), confidence, inspected, b"", walking)


def make_classifier():
    return TrackClassifier(RegionNamer(BRIEF), OperatorAccuracyModel())


def make_elicitation_component(phase, **settings):
    component = ElicitationComponent(BRIEF, Settings(**settings))
    component.receive(Status(0.0, phase, "", 0.0, (), ()))
    return component


def run_dialogue(classifier, tracks, reply, **settings):
    """Run 200 s of a return flight, answering `reply` to each question. Return the keys that were asked."""
    component, queries = make_elicitation_component(Phase.RETURNING, **settings), {}
    for now in range(200):
        classifier.update(tracks, list(queries.values()), {}, now)
        revision = max((query.revision for query in queries.values()), default=0)
        for decision in classifier.generate_decisions():
            component.receive(replace(decision, t=now, replies_heard=revision))
        for query in component.step(now):
            queries[query.id] = query
            if reply and query.state is QueryState.OPEN:
                component.receive(Answer(query.id, reply))
    return [query.proposition.key for query in queries.values()]


@pytest.mark.parametrize(
    ("reply", "expected_people"), [(Reply.YES, {1, 2, 3}), (Reply.NO, {1}), (Reply.UNSURE, {1}), (None, {1})]
)
def test_closing_inspections_confirms_or_queries_every_likely_track(reply, expected_people):
    tracks = [
        make_track(1),
        make_track(2, height=1.7),  # may have been walking past
        make_track(3, confidence=0.6),
        make_track(4, confidence=0.02),  # a heater
        make_track(5, height=1.7, walking=True),
        make_track(6, confidence=0.2),
    ]
    classifier = make_classifier()
    assert run_dialogue(classifier, tracks, reply) == [] and not classifier.people
    classifier.close_inspections()
    assert sorted(run_dialogue(classifier, tracks, reply)) == ["track 2", "track 3"]
    assert set(classifier.people) == expected_people
    assert set(classifier.possible_people) == {1, 2, 3, 5, 6} - expected_people


def test_closing_inspections_does_not_report_a_second_track_of_a_confirmed_person():
    classifier, tracks = make_classifier(), [make_track(1, x=5.0, inspected=True), make_track(2, x=6.0)]
    classifier.update(tracks, [], {}, 0.0)
    assert [track.id for track in classifier.get_tracks_to_inspect()] == [2]
    classifier.close_inspections()
    classifier.update(tracks, [], {}, 1.0)
    assert (set(classifier.people), set(classifier.possible_people)) == ({1}, {2})


def test_reopening_inspections_requires_a_close_view_again():
    classifier = make_classifier()
    classifier.close_inspections()
    classifier.reopen_inspections()
    classifier.update([make_track(1)], [], {}, 0.0)
    assert not classifier.people and [track.id for track in classifier.get_tracks_to_inspect()] == [1]


@pytest.mark.parametrize(("strategy", "expected_keys"), [("mint", ["track 1"]), ("never", [])])
def test_likely_track_without_viewpoint_is_queried_at_any_cost(strategy, expected_keys):
    classifier = make_classifier()
    classifier.mark_exhausted({1})
    tracks = [make_track(1, height=1.7)]
    assert run_dialogue(classifier, tracks, None, strategy=strategy, question_cost_s=100) == expected_keys
    assert classifier.get_tracks_to_inspect() == []


def test_other_questions_are_not_asked_on_the_return_flight():
    classifier = make_classifier()
    classifier.update([make_track(1, confidence=0.6, inspected=True)], [], {}, 0.0)
    (decision,) = classifier.generate_decisions()
    decision = replace(decision, propositions=(Proposition("area", "person_in", "?"),))
    for phase, expected_count in ((Phase.SEARCHING, 1), (Phase.RETURNING, 0)):
        component = make_elicitation_component(phase)
        component.receive(decision)
        assert len(component.step(0.0)) == expected_count


def test_people_above_each_other_are_reported_separately():
    classifier = make_classifier()
    tracks = [make_track(storey, base_z=2.7 * storey, x=5.0, inspected=True) for storey in range(2)]
    for now in range(2):
        classifier.update(tracks, [], {}, now)
    assert set(classifier.people) == {0, 1}
    assert len(merge_tracks(tracks[:1], tracks[1:])) == 2
