"""The report page, report.json and the access routes."""

import base64
import itertools
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from message_builders import (
    BRIEF,
    CELL_M,
    make_finding,
    make_floor_map,
    make_query,
    make_status,
    make_two_room_floor,
    make_two_storey_map,
)

from mint_ros.core.brief import Briefing, NamedArea
from mint_ros.core.geometry import Box
from mint_ros.elicit.messages import Reply
from mint_ros.messages import Fault, Floor, Odometry, Opening, Outcome, Phase, Proposals
from mint_ros.mission.recorder import Recorder
from mint_ros.reporting.access_routes import AccessRoutePlanner
from mint_ros.reporting.flight_plot import draw_flight, format_headline
from mint_ros.reporting.page import render_page
from mint_ros.reporting.record import MissionRecord
from mint_ros.settings import Settings

ENTRANCE = BRIEF.home.at


class ParsedReport(HTMLParser):
    def __init__(self, *messages, brief=BRIEF):
        super().__init__()
        self.record = MissionRecord(brief, start_unix_s=0.0)
        for message in messages:
            self.record.add_message(message)
        self.tags, self.links, self.text = [], [], ""
        self.feed(render_page(self.record, {}))
        self.text = re.sub(r"\s+", " ", self.text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def make_smoke_mask(*windows):
    smoke = np.zeros((60, 40), bool)
    for window in windows:
        smoke[window] = True
    return smoke


def sample_route_points(route):
    return np.concatenate([np.linspace(*segment, 300) for segment in itertools.pairwise(route.waypoints[:, :2])])


def test_markup_is_escaped_and_page_has_no_external_resources():
    def render_with_text(text):
        area = NamedArea(name=text, min=(8, 0), max=(12, 4))
        brief = BRIEF.model_copy(update={"briefing": Briefing(text=text), "areas": (area,)})
        answered_query = replace(make_query(reply=Reply.YES, text=text), if_yes=text)
        return ParsedReport(
            make_floor_map(fires=[(11, 3.5, 0.5, 0.4)]), answered_query, make_status(3.0, make_finding()), brief=brief
        )

    markup = '<b>bay</b> </svg><img src="x.png"> &amp; {{ 7 }}'
    marked, plain = render_with_text(markup), render_with_text("plain words")
    assert marked.tags == plain.tags
    assert marked.text.count(markup) == plain.text.count("plain words") >= 6
    assert all(link.startswith(("data:", "#")) for link in marked.links)
    assert "script" not in marked.tags


def test_person_entry_has_image_region_name_and_timestamped_route():
    area = NamedArea(name="the paint shop", min=(8, 0), max=(12, 4))
    brief = BRIEF.model_copy(update={"areas": (area,), "entrance": (0.0, 1.7)})
    half_observed = make_two_room_floor()
    half_observed[31:] = Floor.UNSEEN
    page = ParsedReport(
        make_floor_map(half_observed, t=10.0), make_floor_map(t=70.0), make_status(70.0, make_finding()), brief=brief
    )
    assert f"data:image/jpeg;base64,{base64.b64encode(make_finding().picture).decode()}" in page.links
    assert "A person in the paint shop" in page.text
    assert "From the entrance: 10 m east." in page.text
    assert "Observed, not assured" in page.text
    assert f"between {page.record.format_time(10.0)} and {page.record.format_time(70.0)}" in page.text


@pytest.mark.parametrize("hazard", [{"smoke": make_smoke_mask(np.s_[27:34, :15])}, {"fires": [(6.0, 1.5, 0.5, 1.0)]}])
def test_route_uses_far_door_if_near_door_has_hazard(hazard):
    assert (
        sample_route_points(AccessRoutePlanner(make_floor_map(), ENTRANCE).plan_route(make_finding().position))[
            :, 1
        ].max()
        < 2.5
    )
    points = sample_route_points(
        AccessRoutePlanner(make_floor_map(**hazard), ENTRANCE).plan_route(make_finding().position)
    )
    assert 5.6 < points[np.abs(points[:, 0] - 6.1).argmin(), 1] < 7.0


def test_report_explains_missing_route():
    smoky = ParsedReport(make_floor_map(smoke=make_smoke_mask(np.s_[27:34])), make_status(3.0, make_finding()))
    assert "No walking route clear of fire and smoke was seen. Every way that the drone saw passes" in smoky.text
    floor = make_two_room_floor()
    floor[35:38] = Floor.UNSEEN
    assert (
        "does not join this place to the entrance"
        in ParsedReport(make_floor_map(floor), make_status(3.0, make_finding())).text
    )


def test_route_does_not_end_across_wall_from_person():
    floor = make_two_room_floor()
    floor[30] = Floor.SOLID
    storey_map = make_floor_map(floor)
    for wall_top_cm in (0, 200):  # 0 where the top was not seen
        storey_map.elevation[0, 30] = wall_top_cm
        assert AccessRoutePlanner(storey_map, ENTRANCE).plan_route((6.6, 4.0, 0.15)) is None


@pytest.mark.parametrize(("door_cell_count", "expected"), [(1, False), (2, True)])
def test_route_passes_a_door_of_two_cells(door_cell_count, expected):
    floor = make_two_room_floor()
    floor[30:32] = Floor.SOLID
    floor[30:32, 20 : 20 + door_cell_count] = Floor.SEEN
    assert bool(AccessRoutePlanner(make_floor_map(floor), ENTRANCE).plan_route(make_finding().position)) is expected


@pytest.mark.parametrize("rise_m", [2.4, 3.0, 3.6])
def test_route_climbs_stair_from_lowest_step(rise_m):
    storey_map, upstairs = make_two_storey_map(rise_m=rise_m), make_finding(base_z=rise_m)
    route = AccessRoutePlanner(storey_map, ENTRANCE).plan_route(upstairs.position)
    assert route.waypoints[[0, -1], 2] == pytest.approx([0, rise_m])
    assert sample_route_points(route)[:, 0].min() < 1.6 and sample_route_points(route)[:, 1].max() > 6.8
    assert re.search(
        r"north, then \d\sm east up the stair, then", ParsedReport(storey_map, make_status(3.0, upstairs)).text
    )

    for tread_state in (Floor.UNSEEN, Floor.SOLID):  # for the floor under the stair, and for its risers
        storey_map.floor[storey_map.elevation > 0] = tread_state
        assert AccessRoutePlanner(storey_map, ENTRANCE).plan_route(upstairs.position)

    storey_map.smoke[0, 12:15, 30:] = True
    route_planner = AccessRoutePlanner(storey_map, ENTRANCE)
    assert route_planner.plan_route(upstairs.position) is None and route_planner.is_reachable_ignoring_hazards(
        upstairs.position
    )


def test_route_excludes_shelves_and_stairs_under_slab():
    shelf, covered = make_two_storey_map(), make_two_storey_map()
    shelf.elevation[shelf.elevation > 0] = 255
    covered.floor[1] = make_two_room_floor()
    for storey_map in (shelf, covered):
        assert AccessRoutePlanner(storey_map, ENTRANCE).plan_route(make_finding(base_z=3.0).position) is None


@pytest.mark.slow
def test_routes_stay_on_clear_floor_in_random_maps():
    route_count = 0
    for seed in range(40):
        rng, floor, smoke = np.random.default_rng(seed), make_two_room_floor(), make_smoke_mask()
        for grid, value in [(floor, Floor.SOLID), (floor, Floor.UNSEEN), (smoke, True)] * 3:
            x, y = rng.integers(0, (55, 35))
            grid[x : x + rng.integers(1, 9), y : y + rng.integers(1, 9)] = value
        fire = (*rng.uniform((3, 0), (12, 8)), 0.5, 0.6)
        if route := AccessRoutePlanner(make_floor_map(floor, smoke=smoke, fires=[fire]), ENTRANCE).plan_route(
            make_finding().position
        ):
            route_count += 1
            points = sample_route_points(route)
            cells = tuple((points // CELL_M).astype(int).T)
            is_near_entrance = np.hypot(*(points - ENTRANCE).T) < 2.2
            assert ((floor[cells] == Floor.SEEN) | (is_near_entrance & (floor[cells] == Floor.UNSEEN))).mean() > 0.99
            assert not (floor[cells] == Floor.SOLID).any()
            assert smoke[cells].mean() < 0.01
            assert np.hypot(*(points - fire[:2]).T).min() > 0.9
    assert route_count >= 15


def test_report_lists_coverage_states_unconfirmed_findings_and_corrections():
    floor = make_two_room_floor()
    floor[:10, 30:] = Floor.UNSEEN
    floor[10:15, 30:] = Floor.GLIMPSED
    floor[45:, 30:] = Floor.UNSEEN
    replies = make_query(revision=2, reply=Reply.YES), make_query(revision=3, reply=Reply.NO)
    page = ParsedReport(make_floor_map(floor), *replies, make_status(3.0, possible_people=(make_finding(),)))
    assert page.record.build_report()["unsearched_m2"] == {
        "seen_poorly": 6,
        "skipped_on_an_answer": 6,
        "not_reached": 4,
    }
    for expected_text in (
        "No person found",
        "16 m² were not searched",
        "Possibly a person",
        "No(corrected)“I will go west.”",
    ):
        assert expected_text in page.text


def make_odometry(x, y, z=1.2, t=1.0):
    return Odometry(t, np.array([x, y, z]), np.zeros(3), 0.0)


@pytest.mark.parametrize(
    ("fires", "fields", "expected_m2"),
    [
        ((), {}, 40),
        ((), {"openings": (Opening((6.1, 1.7, 1.2), "smoke", 1.4),)}, 0),
        ((), {"keep_out": (Box((5.0, 0.0, 0.0), (7.0, 3.0, 0.0)),)}, 0),
        ((), {"outcome": Outcome.SEARCHED_ALL_IT_COULD}, 0),
        ([(6.1, 1.7, 0.5, 1.0)], {}, 0),
    ],
)
def test_only_reachable_floor_is_skipped_on_an_answer(fires, fields, expected_m2):
    floor = make_two_room_floor()
    floor[30, 28:35] = Floor.SOLID
    floor[35:] = Floor.UNSEEN  # the strip before it was searched through the one door
    page = ParsedReport(
        make_floor_map(floor, fires=fires), make_odometry(2, 2), make_query(reply=Reply.NO), make_status(3.0, **fields)
    )
    areas_m2 = page.record.build_report()["unsearched_m2"]
    assert (areas_m2["skipped_on_an_answer"], areas_m2["not_reached"]) == (expected_m2, 40 - expected_m2)


def test_answer_skips_no_floor_behind_a_wall_or_on_another_storey():
    storey_map = make_two_storey_map()
    storey_map.floor[:, 31:] = Floor.UNSEEN
    assert [
        storey["unsearched_m2"]["skipped_on_an_answer"]
        for storey in ParsedReport(storey_map, make_query(reply=Reply.NO)).record.build_report()["storeys"]
    ] == [46.4, 0]
    storey_map.floor[:, 30] = Floor.SOLID
    storey_map.floor[0, 30, 20] = Floor.UNSEEN  # a gap of one cell
    assert (
        ParsedReport(storey_map, make_query(reply=Reply.NO)).record.build_report()["unsearched_m2"][
            "skipped_on_an_answer"
        ]
        == 0
    )


OUTCOMES = [value for name, value in vars(Outcome).items() if name.isupper()]
OPENINGS = Opening((6.1, 1.7, 4.2), "width", 0.52), Opening((1.0, 7.3, 1.2), "smoke", 1.0, is_stair=True)


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize(("search_complete", "openings"), [(True, ()), (False, ()), (True, OPENINGS)])
def test_headline_states_whether_search_is_complete(outcome, search_complete, openings):
    page = ParsedReport(
        make_status(3.0, phase=Phase.LANDED, outcome=outcome, search_complete=search_complete, openings=openings)
    )
    expected = search_complete and not openings
    assert page.record.build_report()["search_complete"] is expected
    assert format_headline(page.record).startswith("Search complete" if expected else "Search incomplete")
    assert ("No person found: search incomplete" not in page.text) is expected
    assert ("The search is complete." in page.text) is expected


def test_incomplete_search_with_no_unsearched_cells_reports_unknown_area():
    text = ParsedReport(
        make_floor_map(), make_status(3.0, phase=Phase.LANDED, outcome=Outcome.SEARCHED_ALL_IT_COULD)
    ).text
    assert "The size of what remains is unknown." in text and "0 m² were not searched" not in text


def test_named_area_is_drawn_on_its_own_storey():
    brief = BRIEF.model_copy(
        update={"format": 2, "areas": (NamedArea(name="the loft", min=(8, 0), max=(12, 4), base_z=3.0),)}
    )
    ground_text, upper_text = ParsedReport(make_two_storey_map(), brief=brief).text.split("Storey 1")
    assert "the loft" in upper_text and "the loft" not in ground_text


def test_storeys_and_openings_appear_in_reports_and_terminal_output(tmp_path, capsys):
    storey_map = make_two_storey_map(t=2.0, fires=[(11.0, 7.0, 3.5, 0.6)])
    searching = make_status(3.0, make_finding(4, base_z=3.0), openings=OPENINGS)
    moved = replace(
        searching, openings=tuple(replace(entry, position=np.add(entry.position, 0.2)) for entry in OPENINGS)
    )
    messages = (
        make_floor_map(),
        storey_map,
        make_odometry(2, 2),
        make_odometry(8, 2, 4.2, 2.0),
        searching,
        moved,
        searching,
    )
    recorder, page = Recorder(BRIEF, Settings(out=tmp_path)), ParsedReport(*messages)
    for message in messages:
        recorder.receive(message)
    event_output = capsys.readouterr().out
    recorder.close()
    summary = capsys.readouterr().out

    location = "in the south-east corner on storey 1 (3.0 m up)"
    assert "Found storey 1 (3.0 m up)." in event_output and f"Found a person {location}" in event_output
    assert f"A person {location}" in page.text and "Fire in the north-east corner on storey 1" in page.text
    for sentence in (
        "Opening in the middle of the south side on storey 1 (3.0 m up): too narrow (0.52 m wide).",
        "Stair in the north-west corner on the ground storey: blocked by smoke.",
    ):
        assert [text.count(sentence) for text in (event_output, summary, page.text)] == [1, 1, 1]
    assert {"#floor0", "#floor1"} <= set(page.links)
    report = recorder.record.build_report()
    assert [(entry["id"], entry["storey"]) for entry in report["people"]] == [(4, 1)]
    assert [(entry["storey"], entry["reason"], entry["is_stair"]) for entry in report["openings"]] == [
        (1, "width", False),
        (0, "smoke", True),
    ]
    assert [(entry["height_m"], entry["searched_m2"]) for entry in report["storeys"]] == [(0, 95.0), (3, 51.8)]
    assert draw_flight(recorder.record).height > 1.8 * draw_flight(ParsedReport(make_floor_map()).record).height


def test_report_lists_alarms_and_llm_proposal_counts():
    final_fields = {"phase": Phase.LANDED, "outcome": Outcome.FAILSAFE, "proposals": Proposals("why", 3, 1)}
    page = ParsedReport(
        make_status(1.0, alarms=(Fault.STALE_DEPTH,)),
        make_status(2.0, alarms=(Fault.STALE_DEPTH, Fault.DEAD_PLANNER)),
        make_status(4.0, alarms=(Fault.DEAD_PLANNER,), **final_fields),
    )
    assert page.record.build_report()["alarms"] == [
        {"reason": "stale_depth", "raised_s": 1.0, "cleared_s": 4.0},
        {"reason": "dead_node: planner", "raised_s": 2.0, "cleared_s": None},
    ]
    for expected_text in (
        "A fault ended the flight",
        "stale depth",
        "not cleareddead node: planner",
        "3 accepted, 1 repaired",
    ):
        assert expected_text in page.text


def test_empty_record_reports_nothing_searched():
    assert "This record ends before the drone landed. Nothing was searched." in ParsedReport().text
