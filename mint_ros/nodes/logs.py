"""Forward the components' `logging` records to the node's logger, and thus to /rosout."""

import logging

from rclpy.node import Node

DUPLICATE_WINDOW_S = 5.0


class NodeHandler(logging.Handler):
    """Drops a message that repeats within DUPLICATE_WINDOW_S, such as a faulty camera's warning."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()
        self._recent_times: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        self._recent_times = {
            line: logged_s
            for line, logged_s in self._recent_times.items()
            if logged_s > record.created - DUPLICATE_WINDOW_S
        }
        if text in self._recent_times:
            return
        self._recent_times[text] = record.created
        # rclpy allows only one severity per call site.
        if record.levelno >= logging.ERROR:
            self._logger.error(text)
        elif record.levelno >= logging.WARNING:
            self._logger.warning(text)
        else:
            self._logger.info(text)


def forward_logs(node: Node) -> None:
    """Forward this package's INFO records, and every library's WARNING records."""
    logging.basicConfig(handlers=[NodeHandler(node)], format="%(message)s", level=logging.WARNING)
    logging.getLogger("mint_ros").setLevel(logging.INFO)
