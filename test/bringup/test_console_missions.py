"""Complete missions over real DDS, configured and answered through the real widget."""

import contextlib
import math

import numpy as np
import pytest
from console_driver import (
    click_button,
    drag_mouse,
    get_item_texts,
    open_console,  # noqa: F401
    process_events_for,
    wait_until,
)
from mission_process import MISSION_TIMEOUT_S, MissionProcess, read_ground_truth, read_report
from qtpy.QtTest import QTest

from mint_ros.console.brief_editor import Tool
from mint_ros.console.dialogue_model import REPLY_LABELS
from mint_ros.console.question_panel import MIN_READING_TIME_S
from mint_ros.core.geometry import is_inside_boxes
from mint_ros.elicit.messages import Reply
from mint_ros.messages import Phase
from mint_ros.mission.brief import load_brief

# ruff: noqa: F811 (the imported fixture)

HALL = """
format: 1
name: hall
size: [60.0, 8.0, 3.0]
home: {at: [30.0, 4.0], yaw_deg: 90}
battery_s: 400
briefing: {text: One worker is missing., missing: 1}
people: [{id: worker, at: [58.0, 4.0], yaw_deg: 0, pose: lying}]
"""


@pytest.fixture
def start_mission(tmp_path, ros_domain):
    with contextlib.ExitStack() as stack:
        yield lambda *options, **keyword_options: stack.enter_context(
            contextlib.closing(MissionProcess(tmp_path, *options, **keyword_options))
        )


@pytest.mark.slow
def test_answers_set_the_search_direction_and_corrections_reverse_it(
    start_mission, open_console, tmp_path, monkeypatch
):
    (tmp_path / "hall.yaml").write_text(HALL)
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")  # for the mission's own console, which gets no input
    mission = start_mission(
        "--operator", "console", "--question-cost-s", "2", "--no-splats", scenario=tmp_path / "hall.yaml"
    )
    operator = open_console()
    page, model = operator.page, operator.page.model

    def get_true_reply(query, person_position):
        is_about_people = query.proposition.kind in ("person_in", "in_use")
        return (
            (Reply.YES if is_inside_boxes(query.proposition.regions, person_position) else Reply.NO)
            if is_about_people
            else Reply.UNSURE
        )

    def answer_until(person_position, condition):
        def answer_and_check():
            assert mission.process.poll() is None, mission.output
            if query := page.question_panel.query:
                process_events_for(MIN_READING_TIME_S)
                operator.press_key(REPLY_LABELS[get_true_reply(query, person_position)][0])
            return not query and model.dialogue.queries and model.route and condition()

        wait_until(answer_and_check, MISSION_TIMEOUT_S)

    def is_moving_towards(direction, min_distance_m):
        """Return whether the drone is `min_distance_m` past `start_x` in `direction`, and its route continues."""
        x, points = model.odometry.position[0], model.route.points
        return direction * (x - start_x) > min_distance_m and len(points) and direction * (points[-1, 0] - x) > 0.5

    west, east, start_x = np.array([2.0, 4.0]), np.array([58.0, 4.0]), 30.0
    answer_until(west, lambda: is_moving_towards(-1, 2.0))
    start_x = model.odometry.position[0]
    for index, query in enumerate(list(model.dialogue.queries.values())):
        operator.apply_list_action(page.side_panel.answers, index, REPLY_LABELS[get_true_reply(query, east)])
    answer_until(east, lambda: is_moving_towards(1, 2.0))
    assert model.status.phase is Phase.SEARCHING
    operator.press_key("l")
    operator.press_key("l")
    wait_until(lambda: model.landed, MISSION_TIMEOUT_S)
    assert mission.wait_for_exit() == 0, mission.output

    assert min(row["x"] for row in read_ground_truth(mission.run_directory)) > 15, (
        "the drone reversed only after searching the west"
    )
    assert read_report(mission.run_directory)["outcome"] == "ordered_to_land"
    recorded_answers = [entry["answer"] for entry in read_report(mission.run_directory)["questions"]]
    assert recorded_answers[0] == get_true_reply(model.dialogue.queries[1], east).value
    assert wait_until(lambda: page.question_panel.text.text == "Landed: search incomplete (ordered to land).")


@pytest.mark.slow
def test_brief_created_in_the_console_is_flown(start_mission, open_console, tmp_path):
    """The small room has its home at (1.5, 2) and its person at (8, 2). The outline encloses it approximately."""
    operator = open_console()
    operator.console.tabs.setCurrentIndex(1)
    page = operator.console.incident_page
    process_events_for(0.05)
    drag_mouse(page.editor, (-4.5, -4), (9.5, 7))
    click_button(page.tool_buttons[Tool.ENTRANCE])
    drag_mouse(page.editor, (-1, 0))
    click_button(page.tool_buttons[Tool.LAST_SEEN])
    drag_mouse(page.editor, (6, 1))
    click_button(page.tool_buttons[Tool.AREA])
    QTest.keyClicks(page.area_name_field, "the paint shop")
    drag_mouse(page.editor, (3.5, -2), (8.5, 6))
    for field, text in (
        (page.missing_count_field, "1"),
        (page.battery_field, "4"),
        (page.output_path_field, str(tmp_path / "depot.yaml")),
    ):
        field.selectAll()
        QTest.keyClicks(field, text)
    click_button(page.save_button)
    brief = load_brief(tmp_path / "depot.yaml")
    assert (brief.size[:2], brief.home.at, brief.entrance) == ((14, 11), (4.5, 4), (3.5, 4))
    assert (brief.battery_s, brief.briefing.missing, brief.briefing.last_seen[0].at) == (240, 1, (10.5, 5))

    operator.console.tabs.setCurrentIndex(0)
    mission = start_mission("--brief", tmp_path / "depot.yaml", "--stop-at-count")
    wait_until(lambda: mission.process.poll() is not None, MISSION_TIMEOUT_S)
    assert mission.wait_for_exit() == 0, mission.output
    (finding,), trajectory = read_report(mission.run_directory)["people"], read_ground_truth(mission.run_directory)
    assert math.dist(finding["position"][:2], (11, 4)) < 1
    assert max(math.dist((row["x"], row["y"]), brief.home.at) for row in (trajectory[0], trajectory[-1])) < 0.75
    assert "Found a person in the paint shop" in mission.output
    assert "Rendered from the 3D map" in (mission.run_directory / "report.html").read_text()
    wait_until(
        lambda: any(
            line.startswith("Person") and "the paint shop" in line
            for line in get_item_texts(operator.page.side_panel.people)
        )
    )
