"""Write a mission log: CDR messages on their topics, with their message definitions."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mcap.writer import Writer
from rclpy.serialization import serialize_message
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from mint_ros.core.share import get_share_directory
from mint_ros.nodes.mission_log.schema import METADATA_NAME, ImageDeduplicator, LogMetadata
from mint_ros.nodes.topics import TOPICS, Topic


class MissionLogWriter:
    """Data that cannot be written stays in memory, and is written once disk space is available."""

    def __init__(
        self, path: Path, log_metadata: LogMetadata, initial_messages: Iterable[tuple[float, object]] = ()
    ) -> None:
        """Start a log with `initial_messages`. The first `flush_to_disk` atomically replaces any file at `path`."""
        self._file = _BufferedFile(path)
        self._mcap = Writer(self._file)  # type: ignore[arg-type]
        self._mcap.start("ros2", "mint_ros")
        self._mcap.add_metadata(METADATA_NAME, log_metadata.to_dict())
        self._channel_ids: dict[str, int] = {}
        self._deduplicator = ImageDeduplicator()
        for t, message in initial_messages:
            self.add_message(t, message)

    def add_message(self, t: float, message: object) -> None:
        """Append a dataclass that was received at `t` (s)."""
        message, time_ns = self._deduplicator.strip_repeated_images(message), round(t * 1e9)
        for topic in TOPICS[type(message)]:
            if (encoded := topic.encode(message)) is not None:
                self._mcap.add_message(self._get_channel_id(topic), time_ns, serialize_message(encoded), time_ns)

    def flush_to_disk(self, *, sync: bool = True) -> None:
        """Write all buffered data to the file, and with `sync` to the device. Raise OSError on failure."""
        self._mcap.flush()
        self._file.drain_buffer(sync)

    def close(self) -> None:
        """Write the index and close the file. Raise OSError on failure."""
        self._mcap.finish()
        try:
            self._file.drain_buffer(sync=True)
        finally:
            self._file.close()

    def _get_channel_id(self, topic: Topic) -> int:
        if topic.name not in self._channel_ids:
            name = f"{topic.type.__module__.partition('.')[0]}/msg/{topic.type.__name__}"
            definition, _ = _build_typestore().generate_msgdef(name, ros_version=2)
            schema = self._mcap.register_schema(name, "ros2msg", definition.encode())
            metadata = {"offered_qos_profiles": ""}
            self._channel_ids[topic.name] = self._mcap.register_channel(f"/{topic.name}", "cdr", schema, metadata)
        return self._channel_ids[topic.name]


@functools.cache
def _build_typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    custom_types: dict[str, Any] = {}
    for path in (get_share_directory() / "mint_msgs" / "msg").glob("*.msg"):
        custom_types |= get_types_from_msg(path.read_text("utf-8"), f"mint_msgs/msg/{path.stem}")
    store.register(custom_types)
    return store


class _BufferedFile:
    """A stream whose writes never fail, so that a full disk cannot interrupt the MCAP writer within a record."""

    def __init__(self, path: Path) -> None:
        self._path, self._temporary_path = path, path.with_name(f"{path.name}.new")
        self._descriptor: int | None = None
        self._is_renamed = False
        self._buffer = bytearray()
        self._size = 0

    def write(self, data: bytes) -> None:
        self._buffer += data
        self._size += len(data)

    def tell(self) -> int:
        return self._size

    def flush(self) -> None:
        """Do nothing: only `drain_buffer` writes to disk."""

    def drain_buffer(self, sync: bool) -> None:
        if self._descriptor is None:
            self._descriptor = os.open(self._temporary_path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        while self._buffer:
            del self._buffer[: os.write(self._descriptor, self._buffer)]
        if sync or not self._is_renamed:
            os.fdatasync(self._descriptor)
        if not self._is_renamed:
            self._temporary_path.replace(self._path)
            self._is_renamed = True

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
