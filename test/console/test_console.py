"""The real widget, driven by Qt events, against a scripted drone over real DDS."""

import math
import queue
import random
from dataclasses import replace

import cv2
import numpy as np
import pytest
from console_driver import (
    APPLICATION,
    click_button,
    drag_mouse,
    get_item_texts,
    open_console,  # noqa: F401
    process_events_for,
    wait_until,
)
from message_builders import make_floor_map, make_two_storey_map
from mission_process import SMALL_ROOM
from qtpy.QtCore import QEvent, QPoint, Qt
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import QLabel

from mint_ros.component import Component
from mint_ros.console.mission_model import MissionViewModel
from mint_ros.core.brief import Briefing, NamedArea
from mint_ros.core.geometry import Box, Pinhole
from mint_ros.elicit.dialogue import QueryLog
from mint_ros.elicit.messages import Answer, Proposition, Query, QueryState, Reply
from mint_ros.mapping.storeys import expand_to_storeys
from mint_ros.messages import (
    Battery,
    Command,
    CommandType,
    Finding,
    FlightState,
    Floor,
    FloorMap,
    Frame,
    Heartbeat,
    Instruction,
    Odometry,
    Opening,
    Phase,
    Picture,
    Status,
)
from mint_ros.nodes.command_server import BRIEF_TOPIC
from mint_ros.nodes.component_node import ClockedNode
from mint_ros.nodes.console_interface import ClockUpdate, DiagnosticLevel, NodeHealth
from mint_ros.perception.splats.messages import PlaceRequest, PoseRequest, SplatView
from mint_ros.reporting.map_image import COLOURS
from mint_ros.sim.scenario import load_scenario

# ruff: noqa: F811 (the imported fixture)

JPEG = cv2.imencode(".jpg", np.full((30, 40, 3), 200, np.uint8))[1].tobytes()
WEST = Box((0.0, 0.0, 0.0), (5.0, 8.0, 3.0))
MARKUP = '<b>Hall</b> &amp; <img src="x.png"><h1>B</h1>'


def make_query(text="Is anyone in the west half?", **fields):
    proposition = Proposition(text, "person_in", text, regions=(WEST,), picture=JPEG)
    explanation = f"{text}\n  Yes (40%): go west\n  No (60%): go east"
    return replace(
        Query(0, 0, QueryState.OPEN, proposition, "I will go west.", "I will go east.", 0, 0, explanation), **fields
    )


class MockDrone(Component):
    """Publishes queued queries through the real query log, and records the messages that it receives."""

    listens = (Answer, Command, Instruction, Heartbeat)
    says = (Query, Odometry, Battery, FloorMap, Status, Frame)

    alarms = ()

    def __init__(self, timeout_s=600.0):
        self.query_log, self.pending_queries, self.commands, self.answers = (
            QueryLog(timeout_s),
            queue.SimpleQueue(),
            [],
            [],
        )
        self.other_messages = set()
        self.floor_map, self.position = (
            make_floor_map(np.full((50, 40), Floor.SEEN, np.uint8)),
            np.array([8.0, 7.0, 1.0]),
        )
        self.status_fields = {}
        self._handled_count, self._step_count = 0, 0

    def receive(self, message):
        if isinstance(message, Instruction | Heartbeat):
            self.other_messages.add(message)
        else:
            (self.answers if isinstance(message, Answer) else self.commands).append(message)

    def step(self, now):
        new_answers, self._handled_count = self.answers[self._handled_count :], len(self.answers)
        updates = [*(self.query_log.hear(answer, now) for answer in new_answers), self.query_log.expire(now)]
        if not (self.query_log.pending_query or self.pending_queries.empty()):
            updates.append(self.query_log.open_query(self.pending_queries.get(), now))
        yield from filter(None, updates)
        yield Odometry(now, self.position, np.zeros(3), 0.0)
        self._step_count += 1
        if self._step_count % 5 == 1:
            yield replace(self.floor_map, t=now)
            yield Battery(now, 0.5)
            person, possible_person = (
                Finding(4, (8.0, 2.0, 0.2), 0.9, now, JPEG),
                Finding(7, (1.0, 1.0, 0.2), 0.4, now, JPEG),
            )
            yield replace(Status(now, Phase.SEARCHING, "", 25.0, (person,), (possible_person,)), **self.status_fields)
            camera = Pinhole.from_fov(40, 30)
            thermal = Picture(np.full((30, 40), 34, np.float32), camera)
            yield Frame(
                now, thermal, thermal=thermal, colour=Picture(np.full((30, 40, 3), (9, 99, 199), np.uint8), camera)
            )


class MockSplatMapper(Component):
    """Replies with an empty image until `picture` is set."""

    listens = (PlaceRequest, PoseRequest)
    says = (SplatView,)

    def __init__(self):
        self.picture, self.requests, self._handled_count = b"", [], 0

    def receive(self, message):
        self.requests.append(message)

    def step(self, now):
        new_requests, self._handled_count = self.requests[self._handled_count :], len(self.requests)
        return [
            SplatView(request.id, getattr(request, "position", (0.0, 0.0, 0.0)), 0.0, 0.0, self.picture)
            for request in new_requests
        ]


@pytest.fixture
def start_drone(ros_graph):
    def start_mock_drone(*queries, brief=None, **options):
        drone, node = MockDrone(**options), ros_graph.create_node("planner")
        for query in queries:
            drone.pending_queries.put(query)
        brief = brief or load_scenario(SMALL_ROOM).brief
        node.create_publisher(BRIEF_TOPIC.type, BRIEF_TOPIC.name, BRIEF_TOPIC.qos).publish(BRIEF_TOPIC.encode(brief))
        component_node = ClockedNode(node, drone, reports_progress=False)
        ros_graph.run(component_node)
        return drone

    return start_mock_drone


@pytest.mark.slow
def test_query_is_fully_displayed_and_answered_by_key_or_button(start_drone, open_console):
    drone, operator = start_drone(make_query(), make_query("Second?"), make_query("Third?")), open_console()
    page, question_panel = operator.page, operator.page.question_panel
    operator.wait_for_query(1)
    assert question_panel.text.text == "Is anyone in the west half?"
    assert [question_panel.consequences[reply].text for reply in (Reply.YES, Reply.NO)] == [
        "I will go west.",
        "I will go east.",
    ]
    assert question_panel.image_view.image.width() == 40
    assert 500 < int(question_panel.countdown.text().removesuffix(" s")) <= 600
    wait_until(lambda: page.model.floor_map and page.model.brief and all(view.caption for view in page.video_views))
    screenshot = page.map.grab().toImage()
    highlighted, dimmed = (
        screenshot.pixelColor(page.map.world_to_screen(position).toPoint()).lightness()
        for position in ((3, 6), (6.5, 4))
    )
    assert highlighted > 240 and dimmed < 200
    assert page.video_views[0].image.pixelColor(5, 5).getRgb()[:3] == (9, 99, 199)
    wait_until(lambda: page.status_bar.battery_gauge.text == "Battery 1:00, home needs 0:25")

    operator.press_key("w")
    assert [label.text() for label in question_panel.tree.findChildren(QLabel)] == [
        "Yes (40%): go west",
        "No (60%): go east",
    ]
    operator.press_key("Y")
    operator.wait_for_query(2)
    click_button(question_panel.buttons[Reply.NO])
    operator.wait_for_query(3)
    operator.press_key("c")
    wait_until(lambda: len(get_item_texts(page.side_panel.answers)) == 3)
    assert drone.answers == [Answer(1, Reply.YES), Answer(2, Reply.NO), Answer(3, Reply.UNSURE)]
    assert question_panel.query is None and not question_panel.buttons[Reply.YES].isEnabled()


@pytest.mark.slow
def test_query_view_appears_once_mapped_and_the_viewport_moves(start_drone, open_console, ros_graph):
    ros_graph.run(ClockedNode(ros_graph.create_node("splats"), mapper := MockSplatMapper(), reports_progress=False))
    start_drone(make_query())
    page = open_console().page
    wait_until(lambda: mapper.requests and page.question_panel.query)
    assert mapper.requests[0].place == WEST and not page.question_panel.rendered_view.isVisible()
    mapper.picture = JPEG
    wait_until(page.question_panel.rendered_view.isVisible)
    assert page.question_panel.rendered_view.image.width() == 40

    assert not any(isinstance(request, PoseRequest) for request in mapper.requests), (
        "the hidden viewport sent a PoseRequest"
    )
    page.view_tabs.setCurrentWidget(page.splat_viewport)
    wait_until(lambda: page.splat_viewport.image_view.caption.startswith("From (8.0, 7.0)"))
    click_button(page.splat_viewport.buttons["Forward"])
    wait_until(lambda: page.splat_viewport.image_view.caption.startswith("From (8.8, 7.0)"))


@pytest.mark.slow
def test_early_or_auto_repeated_key_does_not_answer_the_next_query(start_drone, open_console):
    drone, operator = start_drone(make_query(), make_query("Second?")), open_console()
    operator.wait_for_query(1)
    operator.page.query_changed.connect(lambda _: operator.press_key("y"))  # as soon as the next query appears
    operator.press_key("y")
    operator.wait_for_query(2)
    APPLICATION.sendEvent(operator.page, QKeyEvent(QEvent.KeyPress, Qt.Key_Y, Qt.NoModifier, "y", True))  # auto-repeat
    operator.press_key("n")
    wait_until(lambda: len(drone.answers) == 2)
    assert drone.answers == [Answer(1, Reply.YES), Answer(2, Reply.NO)]


@pytest.mark.slow
def test_multiple_consoles_are_consistent_and_the_last_answer_applies(start_drone, open_console):
    drone, first = start_drone(make_query(), make_query("Second?")), open_console()
    first.wait_for_query(1)
    first.press_key("y")
    first.wait_for_query(2)
    first.close()

    operators, displayed_ids = [open_console(), open_console()], set()
    for operator in operators:
        operator.page.query_changed.connect(
            lambda _, question_panel=operator.page.question_panel: displayed_ids.add(
                question_panel.query and question_panel.query.id
            )
        )
    for operator in operators:
        operator.wait_for_query(2)
    assert displayed_ids - {None} == {2}

    first_operator, second_operator = operators
    first_operator.press_key("y")
    second_operator.press_key("n")  # before it receives the first answer
    wait_until(lambda: len(drone.answers) == 3)
    last_reply = drone.answers[-1].reply.name
    for operator in operators:
        wait_until(
            lambda operator=operator: (
                get_item_texts(operator.page.side_panel.answers)[1:] == [f"2. {last_reply}\nSecond?"]
            )
        )
        assert operator.page.question_panel.query is None

    second_operator.apply_list_action(second_operator.page.side_panel.answers, 0, "No")
    wait_until(lambda: first_operator.page.notification_label.text() == "Question 1: changed from Yes to No.")
    assert drone.query_log.queries[1].reply is Reply.NO


@pytest.mark.slow
def test_commands_are_delivered_to_the_drone(start_drone, open_console):
    drone, operator = start_drone(), open_console()
    page = operator.page
    wait_until(lambda: page.model.floor_map and len(get_item_texts(page.side_panel.people)) == 2)
    wait_until(lambda: operator.press_key("h") or process_events_for(0.1) or drone.commands)
    for key in "grl\x1blh":  # neither `l` is repeated in time
        operator.press_key(Qt.Key_Escape if key == "\x1b" else key)
    for key in "ll":
        operator.press_key(key)
    drag_mouse(page.map, (1, 1), (2, 2))  # with no tool
    operator.press_key("k")
    drag_mouse(page.map, (6, 5), (2, 1))
    click_button(page.command_toolbar.buttons[CommandType.SEARCH_HERE])
    drag_mouse(page.map, (7, 4))
    operator.apply_list_action(page.side_panel.people, 1, "Confirm")
    operator.apply_list_action(page.side_panel.people, 0, "Reject")
    wait_until(lambda: drone.commands[-1].order is CommandType.REJECT)

    *simple_commands, keep_out, search_here, confirm, reject = drone.commands
    assert [command.order.value for command in simple_commands[-5:]] == ["hold", "resume", "return", "hold", "land"]
    assert {command.order for command in simple_commands[:-4]} == {CommandType.HOLD}
    assert (keep_out.order, search_here.order) == (CommandType.KEEP_OUT, CommandType.SEARCH_HERE)
    assert [*keep_out.region.min[:2], *keep_out.region.max[:2]] == pytest.approx([2, 1, 6, 5], abs=0.05)
    assert [*search_here.region.min[:2], *search_here.region.max[:2]] == pytest.approx([5.5, 2.5, 8.5, 5.5], abs=0.05)
    assert (confirm, reject) == (Command(CommandType.CONFIRM, track=7), Command(CommandType.REJECT, track=4))


def test_smoke_order_is_offered_with_its_risk_and_needs_a_second_press(start_drone, open_console):
    drone, operator = start_drone(), open_console()
    toolbar = operator.page.command_toolbar
    enter_button, avoid_button = toolbar.buttons[CommandType.ENTER_SMOKE], toolbar.buttons[CommandType.AVOID_SMOKE]
    wait_until(lambda: operator.press_key("g") or process_events_for(0.1) or drone.commands)
    assert not enter_button.isVisible()
    drone.status_fields = {"alarms": ("smoke_not_entered",)}
    wait_until(enter_button.isVisible)
    assert "cannot detect fire" in toolbar.smoke_label.text() and toolbar.smoke_label.isVisible()
    click_button(enter_button)
    assert enter_button.text() == "Again to accept the risk"
    click_button(enter_button)
    drone.status_fields = {"alarms": ("smoke_entry_ordered",)}
    wait_until(lambda: avoid_button.isVisible() and not enter_button.isVisible())
    click_button(avoid_button)
    wait_until(lambda: drone.commands[-1].order is CommandType.AVOID_SMOKE)
    assert [command.order.value for command in drone.commands[-3:]] == ["resume", "enter_smoke", "avoid_smoke"]


@pytest.mark.slow
def test_map_shows_one_storey_and_an_area_is_sent_for_that_storey(start_drone, open_console):
    drone, operator = start_drone(), open_console()
    page, selector = operator.page, operator.page.storey_selector
    wait_until(lambda: page.model.floor_map and page.model.brief)
    assert selector.isHidden()

    def is_marker_shown(position, colour_name):
        pixel = page.map.world_to_screen(position).toPoint() + QPoint(round(0.45 * page.map.fontMetrics().height()), 0)
        return page.map.grab().toImage().pixelColor(pixel).getRgb()[:3] == COLOURS[colour_name]

    opening = Opening((6.1, 6.3, 4.2), "width", 0.52)
    drone.floor_map, drone.status_fields = make_two_storey_map(), {"openings": (opening,)}
    (line,) = wait_until(lambda: selector.isVisible() and get_item_texts(page.side_panel.openings))
    assert line.endswith("on storey 1 (3.0 m up): too narrow (0.52 m wide)")
    assert is_marker_shown((8, 2), "person") and not is_marker_shown(opening.position, "not passed")

    drone.position = np.array([8.0, 7.0, 4.2])
    wait_until(lambda: page.map.storey_index == 1)
    assert not is_marker_shown((8, 2), "person") and is_marker_shown(opening.position, "not passed")
    for storey_index, expected_z in enumerate([(-math.inf, 2.8), (2.8, math.inf)]):
        click_button(selector.storey_buttons[storey_index])
        page.refresh_view()
        operator.press_key("k")
        drag_mouse(page.map, (7, 1), (9, 3))
        wait_until(lambda count=storey_index + 1: len(drone.commands) == count)
        region = expand_to_storeys(drone.commands[-1].region, drone.floor_map.storey_heights)
        assert (region.min[2], region.max[2]) == pytest.approx(expected_z)

    click_button(selector.follow_button)
    drone.pending_queries.put(make_query())  # about the ground storey
    operator.wait_for_query(1)
    assert page.map.storey_index == 0
    operator.press_key("n")
    wait_until(lambda: page.map.storey_index == 1)
    drone.position = np.array([2.0, 2.0, 4.2])  # in open air, over the ground floor
    wait_until(lambda: page.map.storey_index == 0)


@pytest.mark.slow
def test_instruction_text_triggers_no_shortcut_and_heartbeats_are_sent(start_drone, open_console):
    drone, operator = start_drone(make_query()), open_console()
    wait_until(lambda: Heartbeat() in drone.other_messages)
    operator.wait_for_query(1)
    operator.page.side_panel.setCurrentIndex(2)
    operator.page.side_panel.instruction_field.setFocus()
    for key in (*"try the hall", Qt.Key_Return, "n"):
        operator.press_key(key)
    wait_until(lambda: drone.answers and Instruction("try the hall") in drone.other_messages)
    assert (drone.answers, drone.commands) == ([Answer(1, Reply.NO)], [])


def test_command_without_a_subscriber_is_reported_as_not_sent(open_console):
    operator = open_console()
    operator.press_key("h")
    wait_until(lambda: operator.page.notification_label.text() == "Not sent: hold. No drone is listening.")


@pytest.mark.slow
def test_markup_is_displayed_as_plain_text(start_drone, open_console):
    area = NamedArea(name=MARKUP, min=(6.0, 0.0), max=(10.0, 4.0))
    brief = load_scenario(SMALL_ROOM).brief.model_copy(update={"briefing": Briefing(text=MARKUP), "areas": (area,)})
    drone, operator = (
        start_drone(make_query(MARKUP, if_yes=MARKUP, why=f"root\n  {MARKUP}"), brief=brief),
        open_console(),
    )
    drone.alarms = [MARKUP]
    page = operator.page
    operator.wait_for_query(1)
    operator.press_key("w")
    wait_until(
        lambda: (
            page.notification_label.text() == f"planner: {MARKUP}."
            and page.model.brief
            and get_item_texts(page.side_panel.people)
        )
    )
    assert page.question_panel.text.text == page.question_panel.consequences[Reply.YES].text == MARKUP
    assert MARKUP in get_item_texts(page.side_panel.briefing) and get_item_texts(page.side_panel.people)[0].endswith(
        MARKUP
    )
    labels = [label for label in operator.console.findChildren(QLabel) if label.text()]
    assert sum(MARKUP in label.text() for label in labels) == 2
    assert all(label.textFormat() == Qt.PlainText and not label.toolTip() for label in labels)
    # Rendered as markup, this would be one letter wide.
    page.question_panel.text.show_text("<i><b></b></i>.")
    screenshot = page.question_panel.text.grab().toImage()
    text_columns = [
        x
        for x in range(screenshot.width())
        if screenshot.pixelColor(x, screenshot.height() // 2) != screenshot.pixelColor(0, 0)
    ]
    assert max(text_columns) > 150


@pytest.mark.slow
def test_long_text_does_not_enlarge_the_window(start_drone, open_console):
    start_drone(make_query("Is it there? " * 5000, if_yes="W" * 5000))
    operator = open_console()
    operator.wait_for_query(1)
    assert (operator.console.width(), operator.console.height()) == (1280, 720)
    assert operator.console.minimumSizeHint().height() <= 720


def feed_model(*messages, wall_time_s=0.0, model=None):
    model = model or MissionViewModel()
    for message in messages:
        model.receive_message(message, wall_time_s)
    return model


def test_query_closes_on_deadline_link_timeout_or_new_mission():
    query = make_query(id=1, revision=1, asked_s=100.0, deadline_s=110.0)
    assert feed_model(ClockUpdate(100.0), query).get_open_query(1.0) == query
    assert feed_model(ClockUpdate(109.5), query).get_open_query(1.0) is None
    assert feed_model(ClockUpdate(100.0), query).get_open_query(4.0) is None
    assert feed_model(query).get_open_query(1.0) is None

    # A new mission's clock, even after it reaches the old time
    for messages in ([ClockUpdate(0.5)], [ClockUpdate(0.5), ClockUpdate(100.5)]):
        assert feed_model(ClockUpdate(100.0), query, *messages).get_open_query(1.0) is None
    new_query = make_query("Anew?", id=1, revision=1, asked_s=0.4, deadline_s=20.0)
    second_query = replace(query, id=2, revision=2)
    for messages in ([ClockUpdate(0.5), new_query], [new_query, ClockUpdate(0.5)]):
        assert feed_model(ClockUpdate(100.0), query, second_query, *messages).get_open_query(1.0) == new_query


@pytest.mark.parametrize("seed", range(20))
def test_incremental_history_never_displays_a_closed_query(seed):
    rng, query_log, history = random.Random(seed), QueryLog(600.0), []
    for now in range(rng.randint(1, 30)):
        reply = Answer(rng.randint(1, max(len(query_log.queries), 1)), rng.choice(list(Reply)))
        history.append(
            query_log.hear(reply, now) if query_log.pending_query else query_log.open_query(make_query(), now)
        )
    model, wall_time_s = feed_model(ClockUpdate(40.0)), 0.0
    for query in filter(None, history):
        wall_time_s += rng.uniform(0, 0.4)
        assert (
            feed_model(ClockUpdate(40.0 + wall_time_s), query, wall_time_s=wall_time_s, model=model).get_open_query(
                wall_time_s
            )
            is None
        )
    assert model.get_open_query(wall_time_s + 0.6) == query_log.pending_query


def test_timed_out_node_is_stale_only_if_it_is_a_mission_node():
    model = feed_model(
        *(NodeHealth(name, DiagnosticLevel.OK, "Running") for name in ("flight", "perception", "terminal_1"))
    )
    feed_model(NodeHealth("flight", DiagnosticLevel.OK, "Running"), wall_time_s=8.0, model=model)
    assert [(report.name, report.level) for report in model.get_node_health(9.0)] == [
        ("perception", DiagnosticLevel.STALE),
        ("flight", DiagnosticLevel.OK),
    ]


def test_flight_node_alarm_and_landing_are_shown_without_the_planner(open_console):
    page = open_console().page
    feed_model(Status(0.0, Phase.SEARCHING, "", 0.0, (), (), alarms=("no_route",)), model=page.model)
    feed_model(FlightState(0.0, ("dead_node: planner",), landing=True, landed=True), model=page.model)
    page.refresh_view()
    assert (page.notification_label.text(), page.question_panel.text.text) == (
        "no_route. dead_node: planner.",
        "Landed: search incomplete.",
    )


def test_model_size_is_bounded_in_a_long_mission():
    model, query_log = MissionViewModel(), QueryLog(1.0)
    for step in range(3000):
        position = np.array([10 * math.cos(step), 10 * math.sin(step), 1.0])
        queries = query_log.open_query(make_query(), step), query_log.expire(step + 1)
        feed_model(
            Odometry(step, position, position, 0.0),
            *queries,
            NodeHealth(str(step), DiagnosticLevel.OK, ""),
            model=model,
        )
    assert (len(model.trajectory), len(model.dialogue.queries), len(model.get_node_health(0))) == (2000, 200, 100)
    assert not any(query.proposition.picture for query in model.dialogue.queries.values())
