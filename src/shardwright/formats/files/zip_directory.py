"""Parses a zip's central directory into columns.

`zipfile` makes an object of each entry, which takes three times as long.
"""

import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.util.errors import BadFile

END, END_MAGIC = struct.Struct("<10xHII2x"), b"PK\5\6"
"""The record that ends a zip, but for a comment. It has the directory's count, size and offset."""
END_64, LOCATOR_BYTES = struct.Struct("<4s28xQQQ"), 20
"""A Zip64 has these two before it."""
LONGEST_COMMENT = 0xFFFF
ENTRY_BYTES, ENTRY_MAGIC = 46, b"PK\1\2"
LENGTHS = struct.Struct("<4s24xHHH")
"""Of an entry's name, extra fields and comment, which follow it."""
FIELDS = {"flags": 8, "method": 10, "crc": 16, "packed_size": 20, "size": 24, "offset": 42}
AS_STORED = np.dtype(
    {
        "names": [*FIELDS],
        "offsets": [*FIELDS.values()],
        "formats": ["<u2", "<u2", "<u4", "<u4", "<u4", "<u4"],
    }
)
ENTRY = np.dtype([(name, np.int64) for name in FIELDS])
EXTRA_FIELD, ZIP64 = struct.Struct("<HH"), 1
SEE_ZIP64, UNCOUNTED = 0xFFFFFFFF, 0xFFFF
LOCAL_MAGIC = b"PK\3\4"
"""It starts a member's own header."""
WRAP = 1 << 32
"""The macOS Finder lets offsets start again at 0 here."""


class Directory(NamedTuple):
    names: list[bytes]
    extras: list[bytes]
    entries: NDArray[Any]
    """Of the type `ENTRY`. An `offset` is that of the member's own header in the file."""


def read_directory(file: BinaryIO) -> Directory:
    try:
        stop, count, size, stated_start = _find(file)
        file.seek(stop - size)
        directory = _parse(file.read(size))
        before = stop - size - stated_start  # a program may precede it
        directory.entries["offset"] += before
    except (ValueError, OverflowError, struct.error) as error:
        raise BadFile(f"not a zip archive, or one that is cut short ({error})") from None
    if before > 0 and before % WRAP and _starts_as_zip(file):
        raise BadFile(
            f"its directory is that of another zip, which starts at byte {before:,}. So it is cut "
            "short, or several zips were joined"
        )
    listed = len(directory.names)
    if listed < count:  # it may list more, as some programs let the count overflow
        raise BadFile(f"its directory lists {listed:,} of {count:,} members, so it is damaged")
    return directory


def _starts_as_zip(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(len(LOCAL_MAGIC)) == LOCAL_MAGIC


def _find(file: BinaryIO) -> tuple[int, int, int, int]:
    """Return where the directory ends, its count, its size, and where it is said to start."""
    longest = END_64.size + LOCATOR_BYTES + END.size + LONGEST_COMMENT
    start = file.seek(max(0, file.seek(0, os.SEEK_END) - longest))
    tail = file.read()
    at = tail.rfind(END_MAGIC, 0, len(tail) - END.size + len(END_MAGIC))
    if at < 0:
        raise ValueError("its directory is missing")
    count, size, offset = END.unpack_from(tail, at)
    if count == UNCOUNTED:
        count = 0
    if at >= END_64.size + LOCATOR_BYTES and tail.startswith(b"PK\6\7", at - LOCATOR_BYTES):
        at -= END_64.size + LOCATOR_BYTES
        magic, count, size, offset = END_64.unpack_from(tail, at)
        if magic != b"PK\6\6":
            raise ValueError("the end of its directory is damaged")
    if size > start + at:
        raise ValueError("the start of its directory is missing")
    return start + at, count, size, offset


def _parse(data: bytes) -> Directory:
    fixed, names, extras, at = bytearray(), [], [], 0
    while at < len(data):
        magic, name_length, extra_length, comment_length = LENGTHS.unpack_from(data, at)
        if magic != ENTRY_MAGIC:
            raise ValueError("its directory is damaged")
        name_at = at + ENTRY_BYTES
        extra_at = name_at + name_length
        fixed += data[at:name_at]
        names.append(data[name_at:extra_at])
        extras.append(data[extra_at : extra_at + extra_length])
        at = extra_at + extra_length + comment_length
    entries = np.frombuffer(fixed, AS_STORED).astype(ENTRY)

    wide = ("size", "packed_size", "offset")
    for number in np.flatnonzero(np.any([entries[name] == SEE_ZIP64 for name in wide], 0)):
        names_in_extra = [name for name in wide if entries[name][number] == SEE_ZIP64]
        for values in extra_fields(extras[number], ZIP64):
            for place, name in enumerate(names_in_extra):
                (entries[name][number],) = struct.unpack_from("<Q", values, 8 * place)
    return Directory(names, extras, entries)


def extra_fields(extra: bytes, wanted: int) -> Iterator[bytes]:
    """Yield the data of an entry's extra fields of one kind."""
    at = 0
    while at + EXTRA_FIELD.size <= len(extra):
        kind, length = EXTRA_FIELD.unpack_from(extra, at)
        at += EXTRA_FIELD.size + length
        if kind == wanted:
            yield extra[at - length : at]
