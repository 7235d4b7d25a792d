"""ComponentNode and simulation pacing, over real DDS, with minimal mock components."""

import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from mint_msgs import msg as mint_msgs
from rclpy.qos import qos_profile_sensor_data
from ros_graph import wait_until

from mint_ros.component import Component
from mint_ros.core.geometry import Pinhole
from mint_ros.elicit.messages import Answer, Proposition, Query, QueryState, Reply
from mint_ros.messages import Frame, Odometry, Phase, Picture, Status
from mint_ros.nodes.component_node import ClockedNode
from mint_ros.nodes.simulator_node import SimulatorNode, TimeLimitError
from mint_ros.nodes.topics import TOPICS

DEPTH = Picture(np.ones((120, 160), np.float32), Pinhole.from_fov(160, 120))
COLOUR = Picture(np.ones((480, 640, 3), np.uint8), Pinhole.from_fov(640, 480))


class MockSimulator(Component):
    says = (Odometry, Frame)
    period_s = 0.05
    colour_wanted = False
    now = -1.0

    def set_colour_enabled(self, is_enabled):
        self.colour_wanted = is_enabled

    def step(self, now):
        self.now = now
        yield Odometry(now, np.zeros(3), np.zeros(3), 0.0)
        if round(now / self.period_s) % 4 == 0:
            yield Frame(now, DEPTH, thermal=DEPTH, colour=COLOUR if self.colour_wanted else None)


class MockSubscriber(Component):
    period_s = 0.05

    def __init__(self, *listens, requires_colour=True, on_step=lambda now: ()):
        self.listens, self.requires_colour, self.step = listens, requires_colour, on_step
        self.received, self.close_count = [], 0

    def receive(self, message):
        self.received.append(message)

    def close(self):
        self.close_count += 1


class MockLandingPlanner(Component):
    says = (Status,)

    def __init__(self, landing_s):
        self.landing_s = landing_s

    def step(self, now):
        yield Status(now, Phase.LANDED if now >= self.landing_s else Phase.SEARCHING, "", 0.0, (), ())


def start_clocked_node(graph, name, component):
    return graph.run(ClockedNode(graph.create_node(name, sim_time=True), component, reliable_sensors=True))


def start_simulator_node(graph, simulator, max_lag_s, *, real_time=False, **options):
    return graph.run(
        SimulatorNode(graph.create_node("simulator"), simulator, max_lag_s=max_lag_s, real_time=real_time, **options)
    )


@pytest.mark.slow
def test_slow_node_receives_every_frame_within_max_lag(ros_graph):
    simulator, lags = MockSimulator(), []

    def step_slowly(now):
        time.sleep(0.03)
        lags.append(simulator.now - now)
        return ()

    slow_subscriber = MockSubscriber(Frame, on_step=step_slowly)
    futures = [
        start_simulator_node(ros_graph, simulator, {"slow": 0.2, "lander": 0.5}),
        start_clocked_node(ros_graph, "lander", MockLandingPlanner(20)),
    ]
    time.sleep(1)
    assert simulator.now < 0, "time began before every node was ready"
    start_wall_s = time.monotonic()
    for future in [start_clocked_node(ros_graph, "slow", slow_subscriber), *futures]:
        future.result(timeout=60)

    assert time.monotonic() - start_wall_s < 20, "slower than real time"
    stamps = [frame.t for frame in slow_subscriber.received[:90]]
    assert stamps[0] < 1, "DDS matches the image topics asynchronously, but within the first frames"
    assert stamps == pytest.approx(stamps[0] + np.arange(90) * 0.2)
    assert all(frame.colour and frame.thermal for frame in slow_subscriber.received[1:90])
    assert max(lags) <= 0.3
    assert slow_subscriber.close_count == 1


@pytest.mark.slow
def test_node_with_zero_max_lag_runs_every_step(ros_graph):
    steps = []
    zero_lag_subscriber = MockSubscriber(Odometry, on_step=lambda now: steps.append(now) or ())
    start_simulator_node(ros_graph, MockSimulator(), {"tight": 0.0})
    start_clocked_node(ros_graph, "tight", zero_lag_subscriber)
    wait_until(lambda: len(steps) >= 100)
    assert steps[:100] == pytest.approx(np.arange(1, 101) * 0.05)


def test_colour_is_not_rendered_without_subscriber(ros_graph):
    simulator, depth_subscriber = MockSimulator(), MockSubscriber(Frame, requires_colour=False)
    start_simulator_node(ros_graph, simulator, {"blind": 0.2})
    start_clocked_node(ros_graph, "blind", depth_subscriber)
    wait_until(lambda: len(depth_subscriber.received) > 5)
    assert not simulator.colour_wanted


def measure_real_time_factor(simulator):
    start_wall_s, start_simulated_s = time.monotonic(), simulator.now
    time.sleep(2)
    return (simulator.now - start_simulated_s) / (time.monotonic() - start_wall_s)


@pytest.mark.slow
def test_real_time_mode_follows_wall_clock(ros_graph):
    simulator = MockSimulator()
    start_simulator_node(ros_graph, simulator, {}, real_time=True)
    wait_until(lambda: simulator.now > 0)
    assert measure_real_time_factor(simulator) == pytest.approx(1, abs=0.2)


@pytest.mark.slow
def test_simulation_continues_in_real_time_after_node_crash(ros_graph):
    simulator, crashing_subscriber = MockSimulator(), MockSubscriber(on_step=lambda now: () if now < 1 else 1 / 0)
    start_simulator_node(ros_graph, simulator, {"doomed": 0.0})
    node = ros_graph.create_node("doomed", sim_time=True)
    with pytest.raises(ZeroDivisionError):
        ros_graph.run(ClockedNode(node, crashing_subscriber)).result(timeout=30)
    node.destroy_node()
    assert crashing_subscriber.close_count == 1
    wait_until(lambda: simulator.now > 1.5)
    assert measure_real_time_factor(simulator) == pytest.approx(1, abs=0.2)


def test_mission_without_landing_raises_time_limit_error(ros_graph):
    with pytest.raises(TimeLimitError):
        start_simulator_node(ros_graph, MockSimulator(), {}, time_limit_s=2).result(timeout=30)


@pytest.mark.slow
def test_diagnostics_report_timed_out_topic(ros_graph):
    class OdometryOnlySimulator(MockSimulator):
        says = (Odometry,)

        def step(self, now):
            yield Odometry(now, np.zeros(3), np.zeros(3), 0.0)

    reports = ros_graph.collect_topic(DiagnosticArray, "/diagnostics")
    start_simulator_node(ros_graph, OdometryOnlySimulator(), {"perception": 0.2})
    start_clocked_node(ros_graph, "perception", MockSubscriber(Frame, Odometry))

    def get_errors():
        return [
            (status.name, status.message)
            for report in reports
            for status in report.status
            if status.level == DiagnosticStatus.ERROR
        ]

    wait_until(get_errors)
    assert get_errors()[0] == ("/perception", "Nothing heard on camera/depth/image_raw")


def test_best_effort_camera_is_received_on_wall_clock(ros_graph):
    subscriber, driver = MockSubscriber(Frame), ros_graph.create_node("driver")
    ros_graph.run(ClockedNode(ros_graph.create_node("perception"), subscriber))
    topics = [
        (topic, driver.create_publisher(topic.type, topic.name, qos_profile_sensor_data)) for topic in TOPICS[Frame]
    ]

    def publish_and_get_received():
        for topic, publisher in topics:
            if message := topic.encode(Frame(7.0, DEPTH)):
                publisher.publish(message)
        return subscriber.received

    wait_until(publish_and_get_received)
    assert subscriber.received[0].t == 7


@pytest.mark.slow
def test_late_joiner_receives_all_queries(ros_graph):
    queries = [Query(n, n, QueryState.OPEN, Proposition("k", "in_use", "Is it?"), "", "", 0, 1) for n in range(1, 41)]
    unpublished_queries = iter(queries)
    query_publisher = MockSubscriber(on_step=lambda now: unpublished_queries)
    query_publisher.says = (Query,)
    ros_graph.run(ClockedNode(ros_graph.create_node("mint"), query_publisher))
    time.sleep(1)
    late_subscriber = MockSubscriber(Query)
    ros_graph.run(ClockedNode(ros_graph.create_node("late"), late_subscriber))
    wait_until(lambda: len(late_subscriber.received) == len(queries))
    assert late_subscriber.received == queries


def test_unknown_reply_code_is_logged_and_ignored(ros_graph, caplog):
    subscriber = MockSubscriber(Answer)
    ros_graph.run(ClockedNode(ros_graph.create_node("mint", namespace="drone_2"), subscriber))
    publisher = ros_graph.create_node("operator").create_publisher(mint_msgs.Answer, "/drone_2/mint/answers", 10)
    wait_until(publisher.get_subscription_count)
    for reply in (0, 9, mint_msgs.Answer.NO):
        publisher.publish(mint_msgs.Answer(id=1, reply=reply))
    wait_until(lambda: subscriber.received)
    assert subscriber.received == [Answer(1, Reply.NO)]
    assert "mint/answers: its reply is 9: use one of 1 (yes), 2 (no), 3 (unsure)" in caplog.text
