"""Read the complete rows of a truncated SQLite file, by the layout in sqlite.org/fileformat.html.

SQLite finds rows through interior pages that it writes after them, so a truncation can make every row unreachable.
With `PRAGMA writable_schema`, it also reads a partial last page as valid, and returns corrupt rows. The `.recover`
command needs the sqlite_dbpage table, which APSW's build lacks.
"""

import os
from collections.abc import Iterator
from typing import Any, BinaryIO

TABLE_LEAF = 0x0D
NUMBER_BYTES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0)  # by serial type; 8 and 9 stand for 0 and 1


def read_complete_rows(file: BinaryIO, column_types: tuple[type, ...]) -> Iterator[tuple[int, list[Any]]]:
    """Yield (id, values) in order of id, for the rows whose columns after the id begin with `column_types`."""
    header = os.pread(file.fileno(), 18, 0)
    if len(header) < 18 or not header.startswith(b"SQLite format 3\0"):
        return
    page_bytes = _read_uint(header, 16, 2) if header[16] else 65536

    def read_page(page_number: int) -> bytes:
        return os.pread(file.fileno(), page_bytes, (page_number - 1) * page_bytes)

    cells = []
    for page_number in range(2, os.fstat(file.fileno()).st_size // page_bytes + 1):
        leaf = read_page(page_number)
        for index in range(_read_uint(leaf, 3, 2) if leaf[0] == TABLE_LEAF else 0):
            size, offset = _read_varint(leaf, _read_uint(leaf, 8 + 2 * index, 2))
            row_id, offset = _read_varint(leaf, offset)
            if (
                tuple(
                    _get_python_type(serial_type)
                    for serial_type in _read_serial_types(leaf, offset)[0][1 : 1 + len(column_types)]
                )
                == column_types
            ):
                cells.append((row_id, page_number, offset, size))
    for row_id, page_number, offset, size in sorted(cells):
        leaf, end = read_page(page_number), offset + _compute_local_size(size, page_bytes)
        record, next_page = bytearray(leaf[offset:end]), _read_uint(leaf, end, 4)
        while len(record) < size and next_page and len(overflow := read_page(next_page)) == page_bytes:
            record += overflow[4:]
            next_page = _read_uint(overflow, 0, 4)
        if len(record) < size:
            return
        yield row_id, _decode_record(bytes(record))[1:]


def _read_uint(data: bytes, offset: int, size: int) -> int:
    return int.from_bytes(data[offset : offset + size], "big")


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return the variable-length integer (seven bits per byte) at `offset`, and the offset after it."""
    value = 0
    while data[offset] & 0x80:
        value, offset = value << 7 | data[offset] & 0x7F, offset + 1
    return value << 7 | data[offset], offset + 1


def _compute_local_size(size: int, page_bytes: int) -> int:
    """Return how many bytes of a record are in its leaf page. The rest is in a chain of overflow pages."""
    max_local, min_local = page_bytes - 35, (page_bytes - 12) * 32 // 255 - 23
    remainder = min_local + (size - min_local) % (page_bytes - 4)
    return size if size <= max_local else remainder if remainder <= max_local else min_local


def _read_serial_types(data: bytes, start: int) -> tuple[list[int], int]:
    """Return the serial type of each column of the record at `start`, and the offset of their values."""
    (length, offset), serial_types = _read_varint(data, start), []
    while offset < start + length:
        serial_type, offset = _read_varint(data, offset)
        serial_types.append(serial_type)
    return serial_types, offset


def _get_python_type(serial_type: int) -> type:
    return int if serial_type < len(NUMBER_BYTES) else str if serial_type % 2 else bytes


def _decode_record(record: bytes) -> list[Any]:
    serial_types, offset = _read_serial_types(record, 0)
    values: list[Any] = []
    for serial_type in serial_types:
        size = NUMBER_BYTES[serial_type] if _get_python_type(serial_type) is int else (serial_type - 12) // 2
        if _get_python_type(serial_type) is int:
            values.append(_read_uint(record, offset, size) + (serial_type == 9))
        else:
            values.append(
                record[offset : offset + size].decode()
                if _get_python_type(serial_type) is str
                else record[offset : offset + size]
            )
        offset += size
    return values
