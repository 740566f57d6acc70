"""Cuts a TFRecord file into blocks of records, and checks both checksums of each."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from google_crc32c import value as crc32c

from shardwright.formats.tfrecord.spans import Numbers
from shardwright.util.compression import open_unpacked
from shardwright.util.errors import BadFile
from shardwright.util.joined_streams import open_streams
from shardwright.util.magic import COMPRESSIONS, kind_of, what_it_is
from shardwright.util.opening import open_input

HEADER, FOOTER = 12, 4
BLOCK_BYTES = 4 << 20
LARGEST_RECORD = (1 << 31) - 2 * BLOCK_BYTES
"""Protobuf and Arrow both stop at 2 GiB."""


@dataclass(frozen=True)
class Block:
    """Consecutive records, whose payloads are `data[starts[n]:ends[n]]`."""

    data: bytes
    starts: Numbers
    ends: Numbers
    first: int
    """The number of the first record in its file."""
    damaged: list[int]
    """The rows whose payload fails its checksum."""


def masked(crc: Any) -> Any:
    """Mask a CRC, or an array of them, as the file stores it."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def frame(payload: bytes) -> bytes:
    """Wrap a payload in its length and checksums."""
    length = len(payload).to_bytes(8, "little")
    checks = [masked(crc32c(part)).to_bytes(4, "little") for part in (length, payload)]
    return b"".join([length, checks[0], payload, checks[1]])


def _is_header(header: bytes) -> bool:
    return masked(crc32c(header[:8])).to_bytes(4, "little") == header[8:]


def read_blocks(path: str) -> Iterator[Block]:
    """Stream the file's records, in blocks that end alike however it is compressed."""
    with open_input(path) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        head = file.read(HEADER)
        file.seek(0)
        # A plain file can start like a compressed one, so its checksum is asked first.
        is_zlib = len(head) > 1 and head[0] & 0x8F == 8 and int.from_bytes(head[:2]) % 31 == 0
        if _is_header(head) or not (is_zlib or kind_of(head) in COMPRESSIONS):
            yield from _Framer(file, size).blocks()
        elif is_zlib:
            yield from _Framer(open_streams(file, "zlib"), None).blocks()
        else:
            with open_unpacked(path) as unpacked:
                yield from _Framer(unpacked, None).blocks()


class _Framer:
    def __init__(self, file: BinaryIO, size: int | None) -> None:
        self._file, self._size = file, size
        self._offset = self._number = 0
        """The byte and the record at which the current block starts."""

    def blocks(self) -> Iterator[Block]:
        rest, missing = b"", 0
        while pieces := self._read(missing):
            data = b"".join([rest, *pieces])
            del pieces
            edges, crcs, missing = self._split(data)
            if crcs:
                yield self._block(data, np.array(edges, np.int64), crcs)
            self._offset += edges[-1]
            self._number += len(crcs)
            rest = data[edges[-1] :]
            if self._size is not None and self._offset + len(rest) + missing > self._size:
                break
        if len(rest) < HEADER and rest and not self._number:
            raise self._bad_header(rest, 0, 0)
        if rest:
            raise BadFile(f"it is cut short within {self._place(0, 0)}")

    def _read(self, missing: int) -> list[bytes]:
        """Read the next bytes, at least `missing` if the file has them.

        It goes piece by piece, so that memory follows the bytes that exist, not a stated length.
        """
        pieces = []
        for _ in range(missing // BLOCK_BYTES + 1):
            piece = self._file.read(BLOCK_BYTES)
            if not piece:
                break
            pieces.append(piece)
        return pieces

    def _split(self, data: bytes) -> tuple[list[int], list[int], int]:
        """Find the whole records' edges and CRCs, and how many bytes the next is known to lack."""
        edges, at, size = [0], 0, len(data)
        crcs: list[int] = []
        lengths: dict[bytes, int] = {}  # headers repeat, so most are checked only once
        while (start := at + HEADER) <= size:
            header = data[at:start]
            length = lengths.get(header)
            if length is None:
                length = lengths[header] = int.from_bytes(header[:8], "little")
                if not _is_header(header) or length > LARGEST_RECORD:
                    raise self._bad_header(data, at, len(crcs))
            at = start + length + FOOTER
            if at > size:
                return edges, crcs, at - size
            crcs.append(crc32c(data[start : start + length]))
            edges.append(at)
        return edges, crcs, 0

    def _block(self, data: bytes, edges: Numbers, crcs: list[int]) -> Block:
        ends = edges[1:] - FOOTER
        stored = np.frombuffer(data, np.uint8)[ends[:, None] + np.arange(FOOTER)].view("<u4")
        damaged = np.flatnonzero(masked(np.array(crcs, np.int64)) != stored[:, 0])
        return Block(data, edges[:-1] + HEADER, ends, self._number, damaged.tolist())

    def _place(self, at: int, row: int) -> str:
        unpacked = " of the unpacked data" if self._size is None else ""
        return f"record {self._number + row}, at byte {self._offset + at}{unpacked}"

    def _bad_header(self, data: bytes, at: int, row: int) -> BadFile:
        place = self._place(at, row)
        if _is_header(data[at : at + HEADER]):
            length = int.from_bytes(data[at : at + 8], "little")
            return BadFile(f"{place}, claims {length:,} bytes, which is more than a record holds")
        if self._offset + at:
            return BadFile(f"the length of {place}, fails its checksum")
        known = what_it_is(data)
        what = f"is {known}" if known else f"starts with {data[:16]!r}"
        return BadFile(f"not a TFRecord file: the length of {place}, fails its checksum. It {what}")
