"""Read a bag file sequentially, up to its truncation. rosbags needs the index at the end of the file."""

import bz2
import contextlib
import io
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import lz4.frame
import zstandard
from rosbags.typesys.msg import normalize_msgtype

from mint_ros.recording.sqlite_rows import read_complete_rows

RawMessage = tuple[str, str, bytes]  # topic, type and serialised message

# Unlike the one-shot functions, these return partial output for a truncated stream.
DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"": bytes,
    b"none": bytes,
    b"bz2": lambda data: bz2.BZ2Decompressor().decompress(data),
    b"lz4": lambda data: lz4.frame.LZ4FrameDecompressor().decompress(data),
    b"zstd": lambda data: zstandard.ZstdDecompressor().decompressobj().decompress(data),
}
MCAP_SCHEMA, MCAP_CHANNEL, MCAP_MESSAGE, MCAP_CHUNK = 3, 4, 5, 6
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
MAX_RECORD_BYTES = 1 << 29  # a larger length field is corrupt
CORRUPTION_ERRORS = (struct.error, zstandard.ZstdError, OSError, RuntimeError, LookupError, ValueError)


def read_complete_messages(path: Path) -> Iterator[RawMessage]:
    """Yield every complete message before the truncation or corruption."""
    with contextlib.suppress(*CORRUPTION_ERRORS), path.open("rb") as file:
        if path.suffix == ".db3":
            yield from _read_sqlite_messages(file)
        elif path.suffix == ".mcap":
            yield from _read_mcap_messages(file, {}, {}) if file.read(8) == b"\x89MCAP0\r\n" else ()
        else:
            yield from _read_ros1_messages(file, {}) if file.read(13) == b"#ROSBAG V2.0\n" else ()


def _read_length_prefixed(file: BinaryIO, size_format: str = "<I") -> tuple[bytes, bool]:
    """Read a length-prefixed field. Return its bytes, and whether it is complete."""
    (size,) = struct.unpack(size_format, file.read(struct.calcsize(size_format)))
    data = file.read(min(size, MAX_RECORD_BYTES))
    return data, len(data) == size


def _read_mcap_messages(
    file: BinaryIO, types: dict[bytes, str], channels: dict[bytes, tuple[str, str]]
) -> Iterator[RawMessage]:
    while opcode := file.read(1):
        data, is_complete = _read_length_prefixed(file, "<Q")
        record = io.BytesIO(data)
        if opcode[0] == MCAP_CHUNK:
            record.seek(28)  # two times, a size and a checksum
            decompress = DECOMPRESSORS[_read_length_prefixed(record)[0]]
            yield from _read_mcap_messages(
                io.BytesIO(decompress(_read_length_prefixed(record, "<Q")[0])), types, channels
            )
        elif not is_complete:
            return
        elif opcode[0] == MCAP_SCHEMA:
            record_id = record.read(2)
            types[record_id] = _read_length_prefixed(record)[0].decode()
        elif opcode[0] == MCAP_CHANNEL:
            record_id, schema = record.read(2), record.read(2)
            channels[record_id] = _read_length_prefixed(record)[0].decode(), types.get(schema, "")
        elif opcode[0] == MCAP_MESSAGE:
            yield *channels[data[:2]], data[22:]  # after the channel, a sequence number and two times


def _read_ros1_messages(file: BinaryIO, connections: dict[bytes, tuple[str, str]]) -> Iterator[RawMessage]:
    while True:
        try:
            header = _parse_ros1_fields(_read_length_prefixed(file)[0])
        except struct.error:
            return
        data, is_complete = _read_length_prefixed(file)
        if header[b"op"] == ROS1_CHUNK:
            # A recorder that crashes leaves its last chunk's size at zero, with the contents after it.
            chunk = DECOMPRESSORS[header[b"compression"]](data or file.read(MAX_RECORD_BYTES))
            yield from _read_ros1_messages(io.BytesIO(chunk), connections)
        elif not is_complete:
            return
        elif header[b"op"] == ROS1_CONNECTION:
            message_type = normalize_msgtype(_parse_ros1_fields(data)[b"type"].decode())
            connections[header[b"conn"]] = header[b"topic"].decode(), message_type
        elif header[b"op"] == ROS1_MESSAGE:
            yield *connections[header[b"conn"]], data


def _parse_ros1_fields(data: bytes) -> dict[bytes, bytes]:
    fields, stream = {}, io.BytesIO(data)
    while stream.tell() < len(data):
        name, _, fields[name] = _read_length_prefixed(stream)[0].partition(b"=")
    return fields


def _read_sqlite_messages(file: BinaryIO) -> Iterator[RawMessage]:
    # The table of message definitions has text columns too, but its first one is the type.
    topics = {row_id: values[:2] for row_id, values in read_complete_rows(file, (str, str, str)) if "/" in values[1]}
    for _, (topic, _, data) in read_complete_rows(file, (int, int, bytes)):
        yield topics[topic][0], topics[topic][1], data
