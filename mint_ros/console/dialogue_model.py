"""The console's view model of the dialogue. Wall times are seconds on a monotonic clock."""

from dataclasses import replace

from mint_ros.elicit.messages import Query, QueryState, Reply

MAX_QUERY_COUNT = 200
HISTORY_AGE_S = 1.0  # a query that is older on arrival is part of the history sent to a late subscriber
HISTORY_WAIT_S = 0.5  # delay for the rest of that history, which may close the query
REPLY_LABELS = {Reply.YES: "Yes", Reply.NO: "No", Reply.UNSURE: "Can't tell", None: "No answer"}


class DialogueViewModel:
    """Stores only published queries, so every console shows the same state."""

    def __init__(self) -> None:
        self.queries: dict[int, Query] = {}
        self.latest_query: Query | None = None  # the last one received
        self._arrival_wall_s = 0.0
        self._displayed_id = 0

    def receive_query(self, query: Query, wall_time_s: float) -> None:
        """Store a query. Revisions increase within a dialogue, so any other revision starts a new dialogue."""
        if self.latest_query and query.revision <= self.latest_query.revision:
            self.clear_queries()
        if query.state is not QueryState.OPEN:
            query = replace(query, proposition=replace(query.proposition, picture=b""))
        self.queries[query.id] = self.latest_query = query
        self._arrival_wall_s = wall_time_s
        if len(self.queries) > MAX_QUERY_COUNT:
            del self.queries[min(self.queries)]

    def clear_queries(self) -> None:
        """Discard the queries of a finished mission."""
        self.queries, self.latest_query, self._displayed_id = {}, None, 0

    def get_open_query(self, now: float, wall_time_s: float) -> Query | None:
        """Return the query to display at mission time `now`, or None."""
        query = self.queries.get(max(self.queries, default=0))
        if query is None or query.state is not QueryState.OPEN or now >= query.deadline_s:
            return None
        if (
            query.id != self._displayed_id
            and now - query.asked_s > HISTORY_AGE_S
            and wall_time_s - self._arrival_wall_s < HISTORY_WAIT_S
        ):
            return None
        self._displayed_id = query.id
        return query
