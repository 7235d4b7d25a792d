"""The path follower reaches the end of a route."""

import numpy as np
import pytest

from mint_ros.flight.path_follower import GOAL_TOLERANCE_M, PathFollower
from mint_ros.messages import Odometry, Route


@pytest.mark.parametrize("overshoot_m", np.arange(0.0, 1.0, 0.05).round(2))
def test_route_that_doubles_back_is_followed_to_its_end(overshoot_m):
    points = np.array([(0, 0, 1), (overshoot_m, 0, 1), (-3, 0, 1)], float)
    follower = PathFollower(Route(0.0, points, np.full(3, np.pi)))
    position, velocity, period_s = points[0], np.zeros(3), 0.05
    for step in range(200):
        velocity = follower.compute_velocity(Odometry(step * period_s, position, velocity, np.pi), is_landing=False)
        position = position + velocity * period_s
    assert position == pytest.approx(points[-1], abs=GOAL_TOLERANCE_M)
