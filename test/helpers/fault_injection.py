"""Injects faults into the simulated drone's sensors and nodes.

As a script, it runs the simulator node with one fault: python fault_injection.py NAME START_S simulator --ros-args ...
"""

import math
import sys
from dataclasses import replace

from mint_ros.messages import Battery, Frame, Odometry
from mint_ros.sim.simulator import Simulator


def make_drop_fault(message_type):
    return lambda message, first_message: None if isinstance(message, message_type) else message


def make_repeat_fault(message_type, *, update_stamp=False):
    def apply_fault(message, first_message):
        if not isinstance(message, message_type):
            return message
        return replace(first_message, t=message.t) if update_stamp else first_message

    return apply_fault


def make_jump_fault(translation=(0, 0, 0), yaw_offset=0.0):
    def apply_fault(message, first_message):
        return (
            replace(message, position=message.position + translation, yaw=message.yaw + yaw_offset)
            if isinstance(message, Odometry)
            else message
        )

    return apply_fault


# Each takes a message, and the first of its type since the fault began.
SENSOR_FAULTS = {
    "depth stops": make_drop_fault(Frame),
    "depth repeats": make_repeat_fault(Frame),
    "thermal stops": lambda message, first_message: (
        replace(message, thermal=None) if isinstance(message, Frame) else message
    ),
    "colour stops": lambda message, first_message: (
        replace(message, colour=None) if isinstance(message, Frame) else message
    ),
    "odometry stops": make_drop_fault(Odometry),
    "odometry freezes": make_repeat_fault(Odometry, update_stamp=True),
    "battery stops": make_drop_fault(Battery),
    "pose jumps": make_jump_fault((1.5, -1.0, 0)),
    "height jumps": make_jump_fault((0, 0, -1.3)),
    "heading jumps": make_jump_fault(yaw_offset=1.5),
}


def make_faulty_step(fault_name, start_s, end_s=math.inf, step=Simulator.step):
    """Return a replacement for `Simulator.step` that injects a sensor fault from `start_s` to `end_s`."""
    first_messages = {}

    def step_with_fault(self, now):
        messages = step(self, now)
        if start_s <= now < end_s:
            messages = [
                SENSOR_FAULTS[fault_name](message, first_messages.setdefault(type(message), message))
                for message in messages
            ]
        return [message for message in messages if message is not None]

    return step_with_fault


def make_suspended_step(step, start_s, end_s=math.inf):
    """Return a replacement for a component's `step` that publishes nothing from `start_s` to `end_s`."""
    return lambda self, now: () if start_s <= now < end_s else step(self, now)


if __name__ == "__main__":
    from mint_ros.bringup.__main__ import run_component_node
    from mint_ros.bringup.bootstrap import bootstrap_node

    Simulator.step = make_faulty_step(sys.argv.pop(1), float(sys.argv.pop(1)))
    sys.exit(bootstrap_node(run_component_node))
