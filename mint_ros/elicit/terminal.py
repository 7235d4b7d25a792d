"""The terminal interface for a human operator."""

import math
import os
import select
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from mint_ros.component import Component
from mint_ros.core.geometry import Box
from mint_ros.elicit.messages import Answer, Query, QueryState, Reply

PROMPT = "Type y (yes), n (no) or ? (can't tell), then Enter."
MIN_STATED_HEIGHT_M = 1.0  # a region that starts lower is on the ground storey
REPLIES_BY_INPUT = {
    **dict.fromkeys(("y", "yes"), Reply.YES),
    **dict.fromkeys(("n", "no"), Reply.NO),
    **dict.fromkeys(("?", "u", "unsure", "can't tell"), Reply.UNSURE),
}


class TerminalOperator(Component):
    """Prints the open query, and reads a line of standard input as its answer, without blocking."""

    listens = (Query,)
    says = (Answer,)
    period_s = 0.05

    def __init__(self, image_directory: Path | None = None, *, settle_s: float = 0.0) -> None:
        """Delay the first query by `settle_s`, so that a late-joining node receives the whole query history first."""
        self._history_delay_s = settle_s
        self._history_deadline_s = math.inf  # on the wall clock
        self._image_directory = image_directory
        self._latest_query: Query | None = None
        self._shown_id = 0
        self._awaits_answer = False
        self._input_buffer = b""

    def receive(self, message: object) -> None:
        if isinstance(message, Query) and (self._latest_query is None or message.id >= self._latest_query.id):
            self._latest_query = message
            self._history_deadline_s = min(self._history_deadline_s, time.monotonic() + self._history_delay_s)

    def step(self, now: float) -> Iterable[object]:
        # Read the lines first: input typed before a query was shown must not answer it.
        answers = [answer for line in self._read_lines() if (answer := self._parse_answer(line))]
        query = self._latest_query
        is_open = query is not None and query.state is QueryState.OPEN
        if query and self._awaits_answer and not (is_open and query.id == self._shown_id):
            self._awaits_answer = False
            print(f"Question {self._shown_id} is closed.", flush=True)
        if query and is_open and query.id != self._shown_id and time.monotonic() >= self._history_deadline_s:
            self._show_query(query, now)
        return answers

    def _read_lines(self) -> list[str]:
        if select.select([sys.stdin], [], [], 0)[0]:
            self._input_buffer += os.read(sys.stdin.fileno(), 4096)
        *lines, self._input_buffer = self._input_buffer.split(b"\n")
        return [text for line in lines if (text := line.decode(errors="replace").strip().lower())]

    def _parse_answer(self, line: str) -> Answer | None:
        if not self._awaits_answer:
            print("No question is open.", flush=True)
        elif line not in REPLIES_BY_INPUT:
            print(PROMPT, flush=True)
        else:
            self._awaits_answer = False
            return Answer(self._shown_id, REPLIES_BY_INPUT[line])
        return None

    def _show_query(self, query: Query, now: float) -> None:
        self._shown_id, self._awaits_answer = query.id, True
        lines = [f"\nQuestion {query.id}: {query.proposition.text}"]
        if query.proposition.regions:
            lines.append(f"  Where:   {'; '.join(map(_format_region, query.proposition.regions))}")
        if self._image_directory and query.proposition.picture:
            path = self._image_directory / f"question_{query.id}.jpg"
            path.write_bytes(query.proposition.picture)
            lines.append(f"  Picture: {path}")
        lines += [f"  If yes:  {query.if_yes}", f"  If no:   {query.if_no}"]
        lines.append(f"{PROMPT} You have {max(query.deadline_s - now, 0):.0f} s.")
        print("\n".join(lines), flush=True)


def _format_region(box: Box) -> str:
    height = f", from {box.min[2]:.1f} m up" if box.min[2] >= MIN_STATED_HEIGHT_M else ""
    return f"{box.min[0]:.0f} to {box.max[0]:.0f} m east, {box.min[1]:.0f} to {box.max[1]:.0f} m north{height}"
