"""Read a mission log, which may be truncated, using the message definitions stored in it."""

import array
import dataclasses
import functools
import logging
import pkgutil
import struct
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import zstandard
from mcap import records
from mcap.exceptions import EndOfFile, McapError
from mcap.stream_reader import StreamReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore
from rosidl_parser.definition import NamespacedType

from mint_ros.errors import InputError
from mint_ros.messages import FloorMap, MapUpdate
from mint_ros.nodes.mission_log import format_1
from mint_ros.nodes.mission_log.schema import (
    FORMAT_VERSION,
    LOGGED_TYPES,
    METADATA_NAME,
    ImageDeduplicator,
    LogMetadata,
)
from mint_ros.nodes.topics import TOPICS

CORRUPTION_ERRORS = (McapError, struct.error, zstandard.ZstdError, ValueError, OverflowError, MemoryError)

log = logging.getLogger(__name__)


def read_metadata(path: Path) -> LogMetadata:
    """Return the log's metadata. Raise InputError if `path` is not a mission log of a supported format."""
    first_record = next((record for record in _read_records(path) if not isinstance(record, records.Header)), None)
    if not isinstance(first_record, records.Metadata) or first_record.name != METADATA_NAME:
        raise InputError(f"{path}: not a mission log: no {METADATA_NAME} metadata. Use the file that mint-ros wrote")
    try:
        if int(format_version := first_record.metadata["format"]) > FORMAT_VERSION:
            raise InputError(
                f"{path}: its format is {format_version}, but this version reads {FORMAT_VERSION}. Upgrade mint_ros"
            )
        return LogMetadata.from_dict(first_record.metadata)
    except (KeyError, ValueError):
        raise InputError(f"{path}: its brief is damaged, or from a newer version. Upgrade mint_ros") from None


def read_messages(path: Path, message_types: Collection[type] = LOGGED_TYPES) -> Iterator[tuple[float, Any]]:
    """Yield the time (s) and the dataclass of each message of these types, migrated to the current format.

    Raises InputError for a stored topic or field that the current messages lack.
    """
    metadata = read_metadata(path)
    if metadata.format != 1:
        yield from _decode_messages(path, message_types)
        return
    stored_types = {FloorMap if message_type is MapUpdate else message_type for message_type in message_types}
    stored_messages = _decode_messages(path, stored_types, format_1.DECODERS)
    for t, message in format_1.migrate_messages(stored_messages, metadata.brief):
        if type(message) in message_types:
            yield t, message


def _decode_messages(
    path: Path, message_types: Collection[type], decoders: Mapping[str, Callable[[Any], Any]] | None = None
) -> Iterator[tuple[float, Any]]:
    """Yield the time (s) and dataclass of each message. `decoders`, by type name, override conversion by field name."""
    known_topics = {f"/{topic.name}" for message_type in LOGGED_TYPES for topic in TOPICS[message_type]}
    requested_topics = {f"/{TOPICS[message_type][0].name}": TOPICS[message_type][0] for message_type in message_types}
    schemas: dict[int, records.Schema] = {}
    channels: dict[int, records.Channel] = {}
    deduplicator = ImageDeduplicator()
    for record in _read_records(path):
        match record:
            case records.Schema():
                schemas[record.id] = record
            case records.Channel() if record.topic not in known_topics:
                raise InputError(f"{path}: stored topic {record.topic} is unknown to this version. Upgrade mint_ros")
            case records.Channel() if record.topic in requested_topics:
                channels[record.id] = record
            case records.Message() if channel := channels.get(record.channel_id):
                schema, topic = schemas[channel.schema_id], requested_topics[channel.topic]
                stored = _build_typestore(schema.name, schema.data).deserialize_cdr(record.data, schema.name)
                assert topic.decode
                if decoders and schema.name in decoders:
                    message = decoders[schema.name](stored)
                else:
                    message = topic.decode(_fill_message(stored, topic.type(), path))
                yield record.log_time / 1e9, deduplicator.restore_images(message)


def _read_records(path: Path) -> Iterator[records.McapRecord]:
    try:
        with path.open("rb") as file:
            try:
                yield from StreamReader(file, validate_crcs=True).records
            except EndOfFile:
                return
            except CORRUPTION_ERRORS:
                # A truncated last record is expected after a crash. Warn only about earlier corruption.
                if file.read(1):
                    log.warning("%s is damaged near byte %d. The remaining records are skipped.", path, file.tell())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Pass a mission's output directory") from None


@functools.cache
def _build_typestore(name: str, definition: bytes) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition.decode(), name))
    return store


def _fill_message(stored: Any, message: Any, path: Path) -> Any:
    """Fill a ROS message from one that rosbags read from `path`. Fields added since it was stored keep their defaults.

    Raises InputError for a stored field that `message` lacks, since a renamed field would be lost without notice.
    """
    field_names = message.get_fields_and_field_types()
    for field in dataclasses.fields(stored):
        if field.name.islower() and not field.name.startswith("_") and field.name not in field_names:
            raise InputError(
                f"{path}: stored field {stored.__msgtype__}.{field.name} is unknown to this version. Upgrade mint_ros"
            )
    for name, slot in zip(field_names, message.SLOT_TYPES, strict=True):
        if (value := getattr(stored, name, None)) is None:
            continue
        default = getattr(message, name)
        if dataclasses.is_dataclass(value):
            _fill_message(value, default, path)
        elif isinstance(default, array.array):
            default.frombytes(np.asarray(value, default.typecode).tobytes())
        elif isinstance(item_type := getattr(slot, "value_type", None), NamespacedType):
            message_type = pkgutil.resolve_name(".".join(item_type.namespaced_name()))
            setattr(message, name, [_fill_message(stored_item, message_type(), path) for stored_item in value])
        else:
            setattr(message, name, value.tolist() if isinstance(value, np.ndarray) else value)
    return message
