"""The state set by the operator's commands, as opposed to answers to queries."""

import logging
import math

from mint_ros.core.geometry import Box
from mint_ros.elicit.messages import Query, Reply
from mint_ros.messages import Command, CommandType, Status

log = logging.getLogger(__name__)

MAX_AREA_COUNT = 50  # of each kind
INSTRUCTION_QUERY_KIND = "search_here"  # the kind of query that asks whether an instruction was understood


class CommandState:
    """The commands in effect. Of hold, resume, return and land, the latest applies."""

    def __init__(self) -> None:
        self.flight_command = CommandType.RESUME
        self.keep_out: tuple[Box, ...] = ()
        self.search_here: tuple[Box, ...] = ()
        self.operator_labels: dict[int, bool] = {}  # by track id: whether the operator labelled it a person
        self._confirmed_query_ids: set[int] = set()

    def restore_areas(self, status: Status) -> None:
        """Restore the marked areas of a `status` from before a restart or a battery change."""
        self.keep_out, self.search_here = status.keep_out, status.search_here

    def resolve_instruction_query(self, query: Query) -> Command | None:
        """Return the command for a confirmed instruction. A "no" revokes an earlier "yes"."""
        area = query.proposition.regions[0]
        if query.reply is Reply.YES:
            self._confirmed_query_ids.add(query.id)
            return Command(CommandType.SEARCH_HERE, area)
        if query.id in self._confirmed_query_ids:
            self.search_here = tuple(box for box in self.search_here if box != area)
        return None

    def apply_command(self, command: Command) -> None:
        """Update the state from one command."""
        match command.order:
            case CommandType.SEARCH_HERE:
                self.search_here = _add_area(self.search_here, command.region)
            case CommandType.KEEP_OUT:
                self.keep_out = _add_area(self.keep_out, command.region)
            case CommandType.CLEAR_AREAS:
                self.search_here = self.keep_out = ()
            case CommandType.CONFIRM | CommandType.REJECT:
                self.operator_labels[command.track] = command.order is CommandType.CONFIRM
            case CommandType.HOLD | CommandType.RESUME | CommandType.RETURN | CommandType.LAND:
                self.flight_command = command.order


def _add_area(boxes: tuple[Box, ...], box: Box) -> tuple[Box, ...]:
    if not all(map(math.isfinite, (*box.min, *box.max))) or box.min[0] >= box.max[0] or box.min[1] >= box.max[1]:
        log.warning("Ignored an area whose min is not south-west of its max.")
    elif len(boxes) >= MAX_AREA_COUNT:
        log.warning("Ignored an area: there are %d of its kind already. Clear them first.", MAX_AREA_COUNT)
    elif box not in boxes:
        return (*boxes, box)
    return boxes
