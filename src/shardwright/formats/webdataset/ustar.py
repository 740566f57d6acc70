"""Writes and walks plain USTAR files, several times faster than `tarfile`.

Every header is the same but for the name and size: mode 0444, owner 0, time 0.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

BLOCK = 512
NAME_BYTES = 100
TRAILER = bytes(2 * BLOCK)
PADDING = [bytes(-size % BLOCK) for size in range(BLOCK)]
"""What follows a member's data, by its size modulo the block."""

Entry = tuple[str, int, int]
"""A member's name, and the offset and size of its data."""

_OWNERSHIP = b"0000444\0" + b"0000000\0" * 2
_TIME = b"00000000000\0"
_TAIL = (b"0" + bytes(100) + b"ustar\x0000").ljust(BLOCK - 156, b"\0")
_FIXED_SUM = sum(_OWNERSHIP + _TIME + b" " * 8 + _TAIL)


def header(name: bytes, size: int) -> bytes:
    """`name` has at most 100 bytes, and `size` is under 8 GiB."""
    octal = b"%011o\0" % size
    checksum = _FIXED_SUM + sum(name) + sum(octal)
    padded = name.ljust(NAME_BYTES, b"\0")
    return b"%b%b%b%b%06o\0 %b" % (padded, _OWNERSHIP, octal, _TIME, checksum, _TAIL)


def parse(head: bytes, offset: int) -> Entry | None:
    """The member whose header, written by this module, lies at `offset`. None in the trailer."""
    if not head[0]:
        return None
    return head[:NAME_BYTES].rstrip(b"\0").decode(), offset + BLOCK, int(head[124:135], 8)


def after(member: Entry) -> int:
    _, offset, size = member
    return offset + size + -size % BLOCK


def walk(path: Path) -> Iterator[Entry]:
    with path.open("rb", buffering=0) as file:
        offset = 0
        while member := parse(os.pread(file.fileno(), BLOCK, offset), offset):
            yield member
            offset = after(member)


def by_key(members: Iterable[Entry]) -> Iterator[tuple[str, Iterator[Entry]]]:
    return groupby(members, key=lambda member: member[0].partition(".")[0])
