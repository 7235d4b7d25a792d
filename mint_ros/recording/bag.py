"""Read the messages of a ROS 2 bag (MCAP or SQLite) or a ROS 1 bag, complete or truncated."""

import functools
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from mint_ros.errors import InputError
from mint_ros.recording.truncated_bag import read_complete_messages

ROS1_SUFFIXES, ROS2_SUFFIXES = (".bag", ".active"), (".mcap", ".db3")
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


class Bag:
    """A bag that can be read repeatedly. `read_errors` describes, for each file, what could not be read."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == "metadata.yaml" and path.exists() else path
        self.read_errors = _find_unmerged_logs(self.path)
        if not path.exists():
            raise InputError(f"{path}: no such file or directory. Give a bag directory, or a .mcap, .db3 or .bag file")
        if self.path.is_dir() and (self.path / "metadata.yaml").exists() and not _get_open_error(self.path):
            self._parts, self._truncated_parts = [self.path], set()
            return
        try:
            files = list(self.path.iterdir()) if self.path.is_dir() else [self.path]
            self._parts = sorted(
                (file for file in files if file.suffix in ROS1_SUFFIXES + ROS2_SUFFIXES), key=_get_natural_sort_key
            )
            for part in self._parts:
                part.open("rb").close()
        except OSError as error:
            raise InputError(f"{error.filename}: cannot be read ({error.strerror}). Check its permissions") from None
        open_errors = {part: open_error for part in self._parts if (open_error := _get_open_error(part))}
        self._truncated_parts = set(open_errors)
        if all(part in open_errors and not any(read_complete_messages(part)) for part in self._parts):
            cause = "".join(f" ({open_error})" for open_error in list(open_errors.values())[:1])
            raise InputError(
                f"{path}: is not a bag, or has no complete message{cause}. "
                "Give a bag directory, or a .mcap, .db3 or .bag file"
            )
        self.read_errors |= {
            part: f"is truncated, damaged or was never closed ({open_error})"
            for part, open_error in open_errors.items()
        }
        if not open_errors and (self.path / "metadata.yaml").exists():
            self.read_errors[self.path] = (
                f"may be truncated: it does not match its metadata.yaml ({_get_open_error(self.path)})"
            )

    def read_messages(self, is_selected: Callable[[str, str], bool]) -> Iterator[tuple[str, str, Any]]:
        """Yield (topic, type, message) in recorded order, for each message that passes `is_selected(topic, type)`."""
        for part in self._parts:
            try:
                yield from (
                    _read_truncated_messages(part, is_selected)
                    if part in self._truncated_parts
                    else _read_indexed_messages(part, is_selected)
                )
            except Exception as error:  # rosbags propagates the exceptions of SQLite and of each decompressor
                self.read_errors.setdefault(part, f"is damaged part of the way through ({error})")


def _find_unmerged_logs(path: Path) -> dict[Path, str]:
    """Return a read error for each SQLite file with a write-ahead log, which the read-only readers ignore."""
    files = path.glob("*.db3") if path.is_dir() else [path]
    return {
        file: f"was never closed, and the messages in {log.name} are not read "
        f"(to merge them, run: sqlite3 {shlex.quote(str(file))} 'PRAGMA wal_checkpoint')"
        for file in files
        if (log := Path(f"{file}-wal")).is_file() and log.stat().st_size
    }


def _open_reader(path: Path) -> AnyReader:
    return AnyReader([path], default_typestore=_get_typestore(ros1=False))


def _get_open_error(path: Path) -> str:
    """Return the reason why rosbags cannot open `path`, or an empty string if it can."""
    try:
        with _open_reader(path):
            return ""
    except Exception as error:
        return str(error).partition("\n")[0].rstrip(".") or type(error).__name__


def _read_indexed_messages(path: Path, is_selected: Callable[[str, str], bool]) -> Iterator[tuple[str, str, Any]]:
    with _open_reader(path) as reader:
        if connections := [
            connection_info
            for connection_info in reader.connections
            if is_selected(connection_info.topic, connection_info.msgtype)
        ]:
            for connection, _, data in reader.messages(connections):
                yield connection.topic, connection.msgtype, reader.deserialize(data, connection.msgtype)


def _read_truncated_messages(path: Path, is_selected: Callable[[str, str], bool]) -> Iterator[tuple[str, str, Any]]:
    store = _get_typestore(ros1=path.suffix in ROS1_SUFFIXES)
    deserialise = store.deserialize_ros1 if path.suffix in ROS1_SUFFIXES else store.deserialize_cdr
    return (
        (topic, message_type, deserialise(data, message_type))
        for topic, message_type, data in read_complete_messages(path)
        if is_selected(topic, message_type)
    )


@functools.cache
def _get_typestore(*, ros1: bool) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    for message_type in TF_TYPES if ros1 else ():
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", message_type))
    return store


def _get_natural_sort_key(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)
