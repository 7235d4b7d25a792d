"""The simulated vehicle: its limits, failsafes, battery, odometry and messages."""

import math

import numpy as np
import pytest

from mint_ros.core.geometry import wrap_angle
from mint_ros.messages import Battery, Frame, Odometry, Setpoint
from mint_ros.settings import Settings
from mint_ros.sim.odometry_noise import OdometryNoiseModel
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.simulator import Simulator

HALL = Scenario(
    format=1, name="hall", size=(100, 100, 30), home={"at": (50, 50), "yaw_deg": 90}, battery_s=100, briefing={}
)
DT = Simulator.period_s


def fly_segments(output_directory, segments, scenario=HALL, seed=0, colour=False):
    """Fly `segments` of (duration in s, velocity or None for no setpoint, yaw rate); return truth.csv rows and
    messages.
    """
    simulator, messages, tick = Simulator(scenario, Settings(out=output_directory, seed=seed)), [], 0
    simulator.colour_wanted = colour
    for duration_s, velocity, yaw_rate in segments:
        for _ in range(round(duration_s / DT)):
            messages += simulator.step(tick * DT)
            if velocity is not None:
                simulator.receive(Setpoint(tick * DT, np.array(velocity), yaw_rate))
            tick += 1
    simulator.close()
    return np.loadtxt(output_directory / "truth.csv", delimiter=",", skiprows=1), messages


def compute_velocities(ground_truth):
    return np.diff(ground_truth[:, 1:4], axis=0) / DT


def filter_messages(message_type, messages):
    return [message for message in messages if isinstance(message, message_type)]


def test_drone_stays_landed_until_upward_setpoint(tmp_path):
    ground_truth, messages = fly_segments(tmp_path, [(1, None, 0), (1, (2, 0, 0), 1), (1, (0, 1, -1), 0)])
    assert ground_truth[:, 1:6] == pytest.approx(np.tile((50, 50, 0.1, 90, -10), (len(ground_truth), 1)), abs=0.01)
    assert ground_truth[1:, 6].all()
    assert filter_messages(Battery, messages)[-1].fraction == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_random_setpoints_never_exceed_airframe_limits(seed, tmp_path):
    rng = np.random.default_rng(seed)
    random_segments = [
        (rng.choice([0.05, 0.2, 0.5, 2]), rng.normal(0, (3, 3, 1.5)), rng.normal(0, 4)) for _ in range(40)
    ]
    ground_truth, _ = fly_segments(tmp_path, [(7.5, (0, 0, 9), 0), *random_segments])
    velocity = compute_velocities(ground_truth)
    assert 1.99 < np.linalg.norm(velocity, axis=1).max() < 2.02
    assert 2.8 < np.linalg.norm(velocity[4:] - velocity[:-4], axis=1).max() / (4 * DT) <= 3.01
    # Over half a second, because a sudden change of tilt swings the heading by a degree or two.
    assert abs(wrap_angle(np.radians(ground_truth[10:, 4] - ground_truth[:-10, 4]))).max() / (10 * DT) < math.radians(
        125
    )


def test_step_response_has_no_overshoot_or_altitude_loss(tmp_path):
    ground_truth, _ = fly_segments(tmp_path, [(2, (0, 0, 1), 0), (2, (0, 0, 0), 0), (3, (1.2, -0.9, 0), 1.0)])
    velocity = compute_velocities(ground_truth)[80:]
    assert abs(velocity[20:] - (1.2, -0.9, 0)).max() < 0.02 and velocity[:, 0].max() < 1.21
    assert np.ptp(ground_truth[80:, 3]) < 0.02
    assert wrap_angle(math.radians(ground_truth[-1, 4] - ground_truth[-21, 4])) == pytest.approx(1.0, abs=0.01)


@pytest.mark.parametrize("invalid_velocity", [None, (math.nan, 0, 0)])
def test_setpoint_timeout_brakes_then_lands(invalid_velocity, tmp_path):
    ground_truth, _ = fly_segments(tmp_path, [(2, (0, 0, 1), 0), (2, (2, 0, 0), 0), (12, invalid_velocity, 0)])
    velocity, setpoint_age_s = compute_velocities(ground_truth), ground_truth[1:, 0] - 4
    assert velocity[(setpoint_age_s > 0) & (setpoint_age_s < 0.45), 0].min() > 1.95
    assert abs(velocity[(setpoint_age_s > 1.8) & (setpoint_age_s < 4.9)]).max() < 0.02
    assert velocity[abs(setpoint_age_s - 6) < 0.1, 2] == pytest.approx(-0.5, abs=0.02)
    assert ground_truth[-1, 3] < 0.11 and velocity[:, 2].min() > -0.7


def test_battery_drains_only_between_take_off_and_touchdown(tmp_path):
    ground_truth, messages = fly_segments(
        tmp_path, [(2, None, 0), (1, (0, 0, 1), 0), (4, (0, 0, -0.5), 0), (3, (1, 0, 0), 0)]
    )
    airborne_s = (ground_truth[:, 3] > 0.101).sum() * DT
    assert filter_messages(Battery, messages)[-1].fraction == pytest.approx(1 - airborne_s / 100, abs=0.002)
    assert ground_truth[-1, 1] == pytest.approx(50, abs=0.01)


def test_drone_takes_off_after_landing(tmp_path):
    ground_truth, _ = fly_segments(tmp_path, [(1, (0, 0, 1), 0), (4, (0, 0, -0.5), 0), (2, (0, 0, 1), 0)])
    assert ground_truth[95, 3] < 0.11 and ground_truth[-1, 3] > 1.5


def test_empty_battery_forces_a_landing(tmp_path):
    ground_truth, messages = fly_segments(tmp_path, [(8, (0, 0, 0.5), 0)], HALL.model_copy(update={"battery_s": 2.0}))
    assert (
        filter_messages(Battery, messages)[-1].fraction == 0
        and ground_truth[:, 3].max() > 0.9
        and ground_truth[-1, 3] < 0.11
    )


def test_drone_collides_with_walls(tmp_path):
    wall_scenario = Scenario(
        **HALL.model_dump() | {"solids": [{"kind": "wall", "min": (52, 0, 0), "max": (52.2, 100, 30)}]}
    )
    ground_truth, _ = fly_segments(tmp_path, [(2, (0, 0, 1), 0), (4, (2, 0, 0), 0)], wall_scenario)
    assert 51.74 < ground_truth[:, 1].max() < 52


@pytest.mark.slow
def test_messages_have_expected_rates_and_timestamps(tmp_path):
    ground_truth, messages = fly_segments(tmp_path, [(2, (0, 0, 1), 0)], colour=True)
    assert [message.t for message in filter_messages(Odometry, messages)] == pytest.approx(ground_truth[:, 0])
    assert [message.t for message in filter_messages(Battery, messages)] == [0, 1]
    frames = filter_messages(Frame, messages)
    assert len(frames) == 10 and {frame.t for frame in frames} <= {
        message.t for message in filter_messages(Odometry, messages)
    }
    assert [frame.colour is not None for frame in frames] == [True, False] * 5


def test_truth_csv_has_every_period_regardless_of_step_rate(tmp_path):
    simulator = Simulator(HALL, Settings(out=tmp_path))
    assert filter_messages(Frame, simulator.step(1.03))[0].colour is None
    assert np.loadtxt(tmp_path / "truth.csv", delimiter=",", skiprows=1)[:, 0] == pytest.approx(np.arange(21) * DT)
    simulator.close()


def test_same_seed_gives_identical_measurements(tmp_path):
    def collect_measurements(seed):
        _, messages = fly_segments(tmp_path, [(1, (1, 0, 1), 1)], seed=seed)
        return filter_messages(Odometry, messages)[-1].position.tobytes(), filter_messages(Frame, messages)[
            -1
        ].depth.pixels.tobytes()

    assert collect_measurements(1) == collect_measurements(1)
    assert all(first != second for first, second in zip(collect_measurements(1), collect_measurements(2), strict=True))


def test_odometry_has_two_centimetres_of_noise_and_drifts_with_distance():
    drifts = []
    for seed in range(5):
        noise_model = OdometryNoiseModel(np.zeros(3), seed)
        for x in np.linspace(0, 50, 500):
            position = np.array([x, 0, 0])
            noise_model.measure_state(0, position, np.zeros(3), 0)
        errors = (
            np.array([noise_model.measure_state(0, position, np.zeros(3), 0).position for _ in range(1000)]) - position
        )
        assert errors.std(axis=0) == pytest.approx(0.02, rel=0.1)
        drifts.append(errors.mean(axis=0))
    assert np.linalg.norm(drifts, axis=1) == pytest.approx(0.002 * 50, rel=0.2)
    assert abs(np.array(drifts)[:, 2]).max() < 0.003 and np.ptp(drifts, axis=0).max() > 0.05
