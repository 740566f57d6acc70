"""Writes and walks plain USTAR files, several times faster than `tarfile`.

Every header is the same but for the name and size: mode 0444, owner 0, time 0.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shardwright.core.open_files import bytes_at

BLOCK = 512
NAME_BYTES = 100
SIZE_FIELD, CHECKSUM_FIELD = slice(124, 135), slice(148, 154)
NAME_AND_SIZE = struct.Struct("100s24x11s")
TRAILER = bytes(2 * BLOCK)
PADDING = [bytes(-size % BLOCK) for size in range(BLOCK)]
"""What follows a member's data, by its size modulo the block."""

Entry = tuple[str, int, int]
"""A member's name, and the offset and size of its data."""

_BLANK_HEADER = b"".join(
    [
        bytes(NAME_BYTES),
        b"0000444\0",  # mode
        b"0000000\0" * 2,  # owner and group
        b"00000000000\0" * 2,  # size and time
        b" " * 8,  # the checksum, as it counts in itself
        b"0",  # a regular file
        bytes(100),  # the target of a link
        b"ustar\x0000",
    ]
).ljust(BLOCK, b"\0")
_REST_SUM = sum(_BLANK_HEADER[SIZE_FIELD.stop :])


def headers(names: NDArray[np.bytes_], sizes: NDArray[np.int64]) -> list[bytes]:
    """The header of each member. A name has at most 100 bytes, and a size is under 8 GiB."""
    blocks = np.frombuffer(bytearray(_BLANK_HEADER) * len(names), np.uint8).reshape(-1, BLOCK)
    blocks[:, :NAME_BYTES].view(f"S{NAME_BYTES}")[:, 0] = names
    _put_octal(blocks[:, SIZE_FIELD], sizes)
    sums = blocks[:, : SIZE_FIELD.stop].sum(axis=1, dtype=np.int32) + _REST_SUM
    _put_octal(blocks[:, CHECKSUM_FIELD], sums)
    blocks[:, CHECKSUM_FIELD.stop] = 0
    return blocks.view(f"V{BLOCK}").ravel().tolist()


def stored_lengths(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """The bytes that each member takes, with its header and padding."""
    return BLOCK + sizes + -sizes % BLOCK


def _put_octal(digits: NDArray[np.uint8], numbers: NDArray[np.integer]) -> None:
    shifts = 3 * np.arange(digits.shape[1])[::-1]
    digits[:] = ord("0") + (numbers[:, None] >> shifts & 7)


def walk(path: Path) -> Iterator[Entry]:
    """List the members of a tar that this module wrote."""
    with path.open("rb", buffering=0) as file:
        offset = 0
        while True:
            name, digits = NAME_AND_SIZE.unpack_from(bytes_at(file.fileno(), offset, BLOCK))
            if not name[0]:  # the trailer
                return
            size = int(digits, 8)
            yield name.rstrip(b"\0").decode(), offset + BLOCK, size
            offset += BLOCK + size + -size % BLOCK


def by_key(members: Iterable[Entry]) -> Iterator[tuple[str, Iterator[Entry]]]:
    return groupby(members, key=lambda member: member[0].partition(".")[0])
