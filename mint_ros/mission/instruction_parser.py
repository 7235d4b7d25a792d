"""Parse the operator's typed instructions into a search area, for the operator to confirm."""

import logging
from collections import deque

import numpy as np
from pydantic import BaseModel, FiniteFloat

from mint_ros.background import Background
from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Box
from mint_ros.elicit.messages import Proposition
from mint_ros.llm.client import LlmClient, LlmError
from mint_ros.mission.command_state import INSTRUCTION_QUERY_KIND
from mint_ros.planning.path_prompt import describe_site, sanitize_line
from mint_ros.planning.region_names import RegionNamer

LATENCY_S = 2.0  # on a simulated clock
MAX_TEXT_LENGTH, MAX_QUOTE_LENGTH = 1000, 120  # characters
MAX_QUEUE_LENGTH = 5
MIN_SIDE_M = 1.0
TASK = (
    "A drone searches a building for missing people. Metres; x is east and y is north, from the south-west corner. "
    "If the operator's `note` says where someone may be or where to look, give that area as a rectangle, using a "
    "named area if one is meant. For any other note, such as one about a place to avoid, give null."
)

log = logging.getLogger(__name__)


class Rectangle(BaseModel):
    west: FiniteFloat
    south: FiniteFloat
    east: FiniteFloat
    north: FiniteFloat


class Hint(BaseModel):
    """Where the operator wants the drone to look."""

    area: Rectangle | None


class InstructionParser:
    """Parses one instruction at a time, in the background. The caller owns the client, and must close it first."""

    def __init__(self, client: LlmClient, brief: Brief, *, real_time: bool) -> None:
        self._client, self._brief = client, brief
        self._background: Background[Proposition | None] = Background(real_time=real_time)
        self._queue: deque[str] = deque()

    def enqueue_instruction(self, text: str) -> None:
        """Queue `text`, unless it is too long or a duplicate, or the queue is full."""
        if len(text) > MAX_TEXT_LENGTH:
            log.warning("Ignored an instruction of over %d characters. Shorten it.", MAX_TEXT_LENGTH)
        elif len(self._queue) >= MAX_QUEUE_LENGTH:
            log.warning("Ignored an instruction: %d are waiting already. Send it again later.", MAX_QUEUE_LENGTH)
        elif (instruction := sanitize_line(text)) and instruction not in self._queue:
            self._queue.append(instruction)

    def poll_proposition(self, now: float) -> Proposition | None:
        """Return the next parsed proposition, if one is ready, and start parsing the next instruction."""
        proposition = self._background.collect(now)
        if self._queue and not self._background.busy:
            instruction = self._queue.popleft()
            self._background.start(lambda: self._parse_instruction(instruction), now=now, latency_s=LATENCY_S)
        return proposition

    def close(self) -> None:
        """Release the worker."""
        self._background.close()

    def _parse_instruction(self, instruction: str) -> Proposition | None:
        quoted = instruction if len(instruction) <= MAX_QUOTE_LENGTH else instruction[:MAX_QUOTE_LENGTH] + "..."
        try:
            area = self._client.ask(TASK, describe_site(self._brief) | {"note": instruction}, Hint).area
        except LlmError as error:
            log.warning('Could not read "%s". Mark the area on the map instead. %s', quoted, error)
            return None
        corners = [(area.west, area.south), (area.east, area.north)] if area else np.zeros((2, 2))
        (west, south), (east, north) = np.clip(corners, 0, self._brief.size[:2]).round(1).tolist()
        if min(east - west, north - south) < MIN_SIDE_M:
            log.warning('Found no area to search in "%s". Reword it, or mark the area on the map.', quoted)
            return None
        # Describe the region from its coordinates, so that the operator confirms the area that will be searched.
        region_name = RegionNamer(self._brief).get_name(((west + east) / 2, (south + north) / 2))
        bounds_text = f"{west:g} to {east:g} m east and {south:g} to {north:g} m north"
        return Proposition(
            key=f"{INSTRUCTION_QUERY_KIND} {bounds_text}",
            kind=INSTRUCTION_QUERY_KIND,
            text=f'You said "{quoted}". Shall I search {bounds_text} first, in {region_name}?',
            gap="what your instruction means",
            regions=(Box((west, south, 0.0), (east, north, self._brief.size[2])),),
        )
