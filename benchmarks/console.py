"""Measure the console's latency and memory use. See docs/operator.md.

    xvfb-run -s "-screen 0 1920x1080x24" python benchmarks/console.py latency
    xvfb-run -s "-screen 0 1920x1080x24" python benchmarks/console.py memory

`latency` runs the real `mint` node in its own process, and another process publishes a mission's streams.
A mock planner replies immediately, since replanning is timed elsewhere. Times are wall-clock.
"""

import argparse
import contextlib
import multiprocessing
import os
import random
import time

import cv2
import domain_coordinator
import numpy as np
import psutil
from qtpy.QtCore import QEvent, QEventLoop, QObject, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from mint_ros.component import Component
from mint_ros.console.question_panel import MIN_READING_TIME_S
from mint_ros.console.window import Console
from mint_ros.core.geometry import Box, Pinhole
from mint_ros.elicit.dialogue import QueryLog
from mint_ros.elicit.messages import Answer, Decision, Proposition, Query, QueryState, Reply
from mint_ros.messages import Battery, Finding, FloorMap, Frame, Odometry, Phase, Picture, Route, Status
from mint_ros.mission.elicitation_component import ElicitationComponent
from mint_ros.nodes import environment, interfaces
from mint_ros.nodes.console_interface import DiagnosticLevel, NodeHealth, VideoFrame
from mint_ros.settings import Settings

MISSION_S, QUESTION_PERIOD_S, CELL_M = 240, 20, 0.2
RNG = np.random.default_rng(0)
COLOUR = cv2.resize(RNG.integers(0, 255, (30, 40, 3), np.uint8), (640, 480))
THERMAL = RNG.uniform(15, 35, (120, 160)).astype(np.float32)
JPEG = cv2.imencode(".jpg", COLOUR)[1].tobytes()


def make_proposition(door_number):
    text = f"Is anyone in the unsearched rooms along the north wall, near door {door_number}?"
    return Proposition(str(door_number), "person_in", text, regions=(Box((0, 0, 0), (9, 9, 3)),), picture=JPEG)


def generate_map_and_status(now, size_m):
    shape = tuple(round(side / CELL_M) for side in size_m)
    floor = cv2.resize(RNG.integers(0, 4, (12, 12), np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST)
    floor, fires = floor[None], np.float32([[5, 5, 1, 2]])
    people = tuple(Finding(n, (3.0 * n, 4.0, 0.2), 0.9, 0.0, JPEG) for n in range(3))
    yield FloorMap(now, CELL_M, np.zeros(1, np.float32), floor, np.zeros_like(floor), floor == 3, fires)
    yield Status(now, Phase.SEARCHING, "", 20.0, people, ())
    yield Battery(now, 0.5)


def make_odometry(now):
    return Odometry(now, np.array([12 + 9 * np.cos(now / 7), 10 + 8 * np.sin(now / 11), 1.0]), np.zeros(3), now % 6)


def make_route(now):
    return Route(now, np.linspace(make_odometry(now).position, (5, 5, 1), 40), np.zeros(40))


class StreamPublisher(Component):
    """Odometry at 20 Hz, video at 5 Hz, and maps at 2 Hz."""

    says = (Odometry, Frame, FloorMap, Status, Battery)
    period_s = 0.05

    def __init__(self, size_m):
        self._size_m, self._step_count = size_m, 0

    def step(self, now):
        self._step_count += 1
        yield make_odometry(now)
        if self._step_count % 4 == 0:
            thermal, colour = Picture(THERMAL, Pinhole.from_fov(160, 120)), Picture(COLOUR, Pinhole.from_fov(640, 480))
            yield Frame(now, thermal, thermal=thermal, colour=colour)
        if self._step_count % 10 == 0:
            yield from generate_map_and_status(now, self._size_m)


class InstantPlanner(Component):
    """Publishes a route on the first step after a reply, and then a decision that triggers a query."""

    listens = (Query,)
    says = (Route, Decision)

    def __init__(self):
        self._last_query, self._has_new_reply = None, False

    def receive(self, message):
        self._last_query, self._has_new_reply = message, message.state is not QueryState.OPEN

    def step(self, now):
        if self._has_new_reply:
            self._has_new_reply = False
            yield make_route(now)
        elif self._last_query is None or self._last_query.state is not QueryState.OPEN:
            revision = self._last_query.revision if self._last_query else 0
            values, weights = np.float32([[0, -99], [-99, 0]]), np.float32([0.5, 0.5])
            yield Decision(
                values, weights, np.array([[True, False]]), (make_proposition(revision),), ("go", "stay"), now, revision
            )


def run_node(name, size_m, stop_event):
    interfaces.load_messages()
    from mint_ros.nodes.component_node import ClockedNode
    from mint_ros.nodes.process import open_ros_node

    components = {
        "streams": StreamPublisher(size_m),
        "planner": InstantPlanner(),
        "mint": ElicitationComponent(None, Settings()),
    }
    with open_ros_node(name, []) as node:
        ClockedNode(node, components[name], reports_progress=False).run(stop_event.is_set)


def wait_until(condition):
    while not condition():
        QApplication.processEvents(QEventLoop.WaitForMoreEvents)


class PaintObserver(QObject):
    """Records the query whose text was last painted. The window is flushed before the event loop continues."""

    def __init__(self, question_panel):
        super().__init__()
        self.question_panel, self.query = question_panel, None
        question_panel.text.installEventFilter(self)

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Paint:
            self.query = self.question_panel.query
        return False


def run_latency_benchmark(arguments):
    os.environ.update(environment.get_middleware_variables())
    with contextlib.ExitStack() as stack:
        os.environ["ROS_DOMAIN_ID"] = str(stack.enter_context(domain_coordinator.domain_id()))
        spawn_context = multiprocessing.get_context("spawn")
        stop_event = spawn_context.Event()
        for name in ("streams", "planner", "mint"):
            process = spawn_context.Process(target=run_node, args=(name, arguments.size, stop_event))
            process.start()
            stack.callback(process.join)
        stack.callback(stop_event.set)
        interfaces.load_messages()  # after the spawn: the processes would inherit its path, but not its libraries
        from mint_ros.nodes.console_link import ConsoleLink

        console = show_console(stack.enter_context(contextlib.closing(ConsoleLink())))
        measure_latencies(console.flight_page, arguments.questions)


def measure_latencies(page, question_count):
    paint_observer, display_latencies_s, plan_latencies_s, tick_times = PaintObserver(page.question_panel), [], [], []
    tick_timer = QTimer(interval=10)
    tick_timer.timeout.connect(lambda: tick_times.append(time.time()))
    tick_timer.start()
    for query_id in range(1, question_count + 2):
        wait_until(lambda query_id=query_id: paint_observer.query and paint_observer.query.id == query_id)
        display_latencies_s.append(time.time() - paint_observer.query.asked_s)
        ready_time = time.time() + MIN_READING_TIME_S + random.uniform(0, 0.1)
        wait_until(lambda ready_time=ready_time: time.time() > ready_time)
        previous_route, press_time = page.model.route, time.time()
        QTest.keyClick(page, "n")
        wait_until(lambda previous_route=previous_route: page.model.route is not previous_route)
        plan_latencies_s.append(page.model.route.t - press_time)
        if query_id == 1:  # warm-up: it was published while the window opened
            display_latencies_s, plan_latencies_s = [], []
            tick_times.clear()
    print(f"{question_count} questions, load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for name, times in (
        ("query to screen", display_latencies_s),
        ("key to plan", plan_latencies_s),
        ("between 10 ms beats", np.diff(tick_times)),
    ):
        median, p95, maximum = 1000 * np.percentile(times, (50, 95, 100))
        print(f"{name:20} median {median:5.1f} ms   95th {p95:5.1f} ms   worst {maximum:5.1f} ms")


class ReplayConnection:
    """A connection that returns the next 0.2 s of a mission's messages on each call."""

    def __init__(self, size_m):
        self.step_count, self._size_m, self._transcript = 0, size_m, QueryLog(20.0)

    def start_receiving(self, wake):
        pass

    def send_message(self, value):
        return True

    def drain_messages(self):
        self.step_count += 1
        now, messages = self.step_count / 5, []
        if self.step_count % 3 == 0:
            messages += [
                *generate_map_and_status(now, self._size_m),
                make_route(now),
                NodeHealth("planner", DiagnosticLevel.OK, "Running"),
            ]
        if self.step_count % (5 * QUESTION_PERIOD_S // 2) == 0:
            if query := self._transcript.pending_query:
                messages.append(self._transcript.hear(Answer(query.id, Reply.NO), now))
            else:
                messages.append(
                    self._transcript.open_query(
                        Query(0, 0, QueryState.OPEN, make_proposition(now), "Go", "Stay", 0, 0), now
                    )
                )
        return [
            make_odometry(now),
            VideoFrame("colour", COLOUR.copy()),
            VideoFrame("thermal", THERMAL.copy()),
            *messages,
        ]


def run_memory_benchmark(arguments):
    link = ReplayConnection(arguments.size)
    console, start_cpu_s = show_console(link), time.process_time()
    for mission in range(1, 11):
        while link.step_count < 5 * MISSION_S * mission:
            console.flight_page.refresh_view()
            if link.step_count % arguments.paint_every == 0:
                QApplication.processEvents()
        print(
            f"after {mission * MISSION_S:4} s of flight: {psutil.Process().memory_info().rss / 1e6:.1f} MB", flush=True
        )
    print(f"{1000 * (time.process_time() - start_cpu_s) / link.step_count:.1f} ms of CPU for each 0.2 s of flight")


def show_console(link):
    console = Console(link)
    console.setGeometry(QApplication.primaryScreen().geometry())
    console.show()
    return console


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("latency", "memory"))
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--paint-every", type=int, default=1, help="frames, for a quicker `memory` run")
    parser.add_argument("--size", type=float, nargs=2, default=(24, 20), help="of the building, in metres")
    application, parsed_arguments = QApplication([]), parser.parse_args()
    {"latency": run_latency_benchmark, "memory": run_memory_benchmark}[parsed_arguments.what](parsed_arguments)
