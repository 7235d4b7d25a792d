"""The contents and format version of a mission log."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from mint_ros.core.brief import Brief
from mint_ros.elicit.messages import Answer, Query
from mint_ros.messages import Battery, Command, FloorMap, MapUpdate, Odometry, Route, Status, Tracks

MISSION_LOG_FILE = "mission.mcap"
# Increment it, and add a migration, when a stored field or topic is renamed, removed or changes meaning
FORMAT_VERSION = 2
METADATA_NAME = "mint_ros"

EVENT_TYPES = (Query, Answer, Command)  # every message is stored
# One message of each type is stored per period (s): the latest, or for MapUpdate the merge of all since the last.
STATE_PERIODS_S = {Odometry: 0.2, Battery: 2.0, Route: 2.0, MapUpdate: 5.0, FloorMap: 5.0, Tracks: 5.0, Status: 2.0}
LOGGED_TYPES = (*STATE_PERIODS_S, *EVENT_TYPES)
IMAGE_FIELDS = {Tracks: ("tracks",), Status: ("people", "possible_people")}  # the fields whose items have a picture


@dataclass(frozen=True)
class LogMetadata:
    """The metadata record that precedes the first message."""

    brief: Brief
    start_time: float  # Unix time
    flight: int = 1  # 1-based; each resumed flight increments it
    format: int = FORMAT_VERSION  # of the file that it was read from; `to_dict` always writes the current one

    def to_dict(self) -> dict[str, str]:
        """Return the MCAP metadata record."""
        brief = self.brief.model_dump_json(exclude_defaults=True)
        return {
            "format": str(FORMAT_VERSION),
            "brief": brief,
            "began": repr(self.start_time),
            "flight": str(self.flight),
        }

    @classmethod
    def from_dict(cls, metadata: dict[str, str]) -> "LogMetadata":
        """Parse an MCAP metadata record, as written by `to_dict`."""
        brief = Brief.model_validate_json(metadata["brief"])
        return cls(brief, float(metadata["began"]), int(metadata["flight"]), int(metadata["format"]))


class ImageDeduplicator:
    """Stores an image that is unchanged since the last message as empty, since images would dominate the log's size."""

    def __init__(self) -> None:
        self._last_images: dict[tuple[type, int], bytes] = {}

    def strip_repeated_images(self, message: Any) -> Any:
        """Return `message` with each unchanged image replaced by empty bytes."""
        return self._map_images(message, lambda image, last_image: b"" if image == last_image else image)

    def restore_images(self, message: Any) -> Any:
        """Return a stored message with its images restored. Messages must be passed in log order."""
        return self._map_images(message, lambda image, last_image: image or last_image)

    def _map_images(self, message: Any, select_image: Callable[[bytes, bytes], bytes]) -> Any:
        def replace_image(item: Any) -> Any:
            last_image = self._last_images.get((type(message), item.id), b"")
            self._last_images[type(message), item.id] = item.picture or last_image
            return replace(item, picture=select_image(item.picture, last_image))

        fields = {
            name: tuple(map(replace_image, getattr(message, name))) for name in IMAGE_FIELDS.get(type(message), ())
        }
        return replace(message, **fields) if fields else message
