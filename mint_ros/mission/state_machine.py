"""The mission's states, and the events that change them."""

from enum import Enum, auto

from mint_ros.messages import Phase


class State(Enum):
    """What the mission is doing."""

    WAITING = auto()  # on the pad, for the first map
    SEARCHING = auto()
    HOLDING = auto()
    RETURNING = auto()  # to the pad, or to another landing site
    LANDING = auto()
    LANDED = auto()


class Event(Enum):
    """What has happened, or is true at this step."""

    GOAL_SELECTED = auto()  # there is a view goal
    HOLD_REQUESTED = auto()  # by the operator, or because a sensor that the search needs has stopped
    FLIGHT_SUSPENDED = auto()  # the flight node is not following routes
    RETURN_REQUIRED = auto()  # the search has an outcome, or the only possible action is to approach home
    SITE_REACHED = auto()
    ORDER_CHANGED = auto()  # an operator command clears the outcome
    TOUCHED_DOWN = auto()


_AIRBORNE = {
    Event.GOAL_SELECTED: State.SEARCHING,
    Event.HOLD_REQUESTED: State.HOLDING,
    Event.FLIGHT_SUSPENDED: State.HOLDING,
    Event.RETURN_REQUIRED: State.RETURNING,
    Event.TOUCHED_DOWN: State.LANDED,
}
# An event that a state does not list leaves it as it is. So an alarm pauses a landing, but does not cancel it.
TRANSITIONS: dict[State, dict[Event, State]] = {
    State.WAITING: _AIRBORNE,
    State.SEARCHING: _AIRBORNE,
    State.HOLDING: _AIRBORNE,
    State.RETURNING: _AIRBORNE | {Event.SITE_REACHED: State.LANDING},
    State.LANDING: {Event.ORDER_CHANGED: State.HOLDING, Event.TOUCHED_DOWN: State.LANDED},
    State.LANDED: {},
}
# The phase that `Status` reports for each state.
PHASES = {
    State.WAITING: Phase.WAITING,
    State.SEARCHING: Phase.SEARCHING,
    State.HOLDING: Phase.HOLDING,
    State.RETURNING: Phase.RETURNING,
    State.LANDING: Phase.RETURNING,
    State.LANDED: Phase.LANDED,
}


def get_next_state(state: State, event: Event) -> State:
    """Return the state after `event`."""
    return TRANSITIONS[state].get(event, state)
