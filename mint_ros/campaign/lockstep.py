"""Runs a mission deterministically in one process, without ROS, by stepping the same components in sequence."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from itertools import count

from mint_ros import graph
from mint_ros.component import Component
from mint_ros.errors import InputError
from mint_ros.messages import Phase, Status
from mint_ros.settings import Settings
from mint_ros.sim.scenario import Scenario

TIMEOUT_MARGIN_S = 60.0  # added to the battery's duration, to end a mission in which the drone never lands


def run_mission(
    scenario: Scenario, settings: Settings, on_message: Callable[[object], Iterable[object] | None] | None = None
) -> None:
    """Run the mission until the drone has landed, and write the run directory `settings.out`.

    `on_message` is called with every message. It may return further messages to deliver, as a console would.
    """
    if settings.has_human_operator:
        raise InputError(f"operator: {settings.operator} needs real time. Use `mint-ros fly`, or a scripted operator.")
    if settings.out.exists() and any(settings.out.iterdir()):
        raise InputError(f"out: {settings.out} is not empty. Set `out` to a new directory.")
    with ExitStack() as stack:
        components: dict[str, Component] = {}
        subscribers: dict[type, list[Component]] = defaultdict(list)
        for spec in graph.get_node_specs(settings.model_copy(update={"splats": False})):
            component = components[spec.name] = spec.build_component(
                scenario if spec.uses_ground_truth else scenario.brief, settings
            )
            stack.callback(component.close)
            for message_type in component.listens:
                subscribers[message_type].append(component)
        simulator = components[graph.SIMULATOR.name]
        simulator.set_colour_enabled(components[graph.PERCEPTION.name].requires_colour)
        strides = [(item, max(1, round(item.period_s / simulator.period_s))) for item in components.values()]
        for tick in count():
            now = tick * simulator.period_s
            is_finished = now > scenario.battery_s + TIMEOUT_MARGIN_S
            for component, stride in strides:
                for message in component.step(now) if tick % stride == 0 else ():
                    for item in (message, *((on_message and on_message(message)) or ())):
                        for subscriber in subscribers[type(item)]:
                            subscriber.receive(item)
                    is_finished |= isinstance(message, Status) and message.phase is Phase.LANDED
            if is_finished:
                return
