"""Reads zip members straight into a caller's buffer, checking each CRC.

`zipfile` takes 3 times as long for stored members and 1.3 times for deflated ones, and inflates
bzip2 and LZMA without a bound.
"""

import os
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import compress, repeat
from typing import Any, BinaryIO
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED

import numpy as np
from deflate import crc32
from isal import igzip_lib

from shardwright.core.byte_ranges import LARGEST_DEFLATED, ByteRange, inflate
from shardwright.core.open_files import RangeReader, scatter
from shardwright.core.sink import Bytes
from shardwright.formats.files.members import BadMember, Members, NameDecoder, ReadResult
from shardwright.formats.files.zip_directory import extra_fields, read_directory
from shardwright.util.errors import BadFile

LOCAL_HEADER, LOCAL_MAGIC = struct.Struct("<4s22xHH"), b"PK\3\4"
LOCAL_HEADERS = np.dtype(
    [("magic", "S4"), ("", "V22"), ("name_length", "<u2"), ("extra_length", "<u2")]
)
ENCRYPTED, UTF8_NAME = 0x1, 0x800
UNICODE_PATH = 0x7075
METHODS = (ZIP_STORED, ZIP_DEFLATED, ZIP_BZIP2, ZIP_LZMA)
WRAP = 1 << 32
CHUNK = 1 << 20
LZMA_MEMORY = 1 << 28


class ZipArchive(Members):
    def __init__(self, file: BinaryIO, encoding: str | None = None) -> None:
        names, extras, self._entries = read_directory(file)
        self._file, self._size = file, file.seek(0, os.SEEK_END)
        self._reader = RangeReader()
        if names and self._entries["offset"].min() >= WRAP:
            self._unwrap_offsets()
        decode = NameDecoder(encoding, "cp437")
        flags = self._entries["flags"].tolist()
        self.names = [*map(_name, names, extras, flags, repeat(decode))]
        self.warnings = decode.warnings
        self._name_lengths = np.array([*map(len, names)], np.int64)
        self.sizes: list[int] = self._entries["size"].tolist()

    @cached_property
    def _descriptor(self) -> int:
        """Asked for late, as a streamed zip is listed without a download."""
        return self._file.fileno()

    def _unwrap_offsets(self) -> None:
        """Correct offsets that start again at 0 past 4 GiB, as the macOS Finder writes them."""
        floor, offsets = 0, self._entries["offset"]
        for member, offset in enumerate(offsets.tolist()):
            places = range(floor + (offset - floor) % WRAP, self._size, WRAP)
            found = (at for at in places if os.pread(self._descriptor, 4, at) == LOCAL_MAGIC)
            offsets[member] = next(found, offset)
            floor = int(offsets[member]) + 1

    def check(self, is_read: Callable[[str], bool]) -> None:
        """Raise `BadFile` for what would fail every member, or make a bomb of them."""
        encrypted, methods = self._entries["flags"] & ENCRYPTED, self._entries["method"]
        for member in np.flatnonzero(encrypted | ~np.isin(methods, METHODS)):
            name = self.names[member]
            if is_read(name) and encrypted[member]:
                raise BadFile(f"'{name}' is encrypted; zip it again without a password")
            if is_read(name):
                raise BadFile(
                    f"'{name}' uses compression method {methods[member]}; "
                    "zip it again with deflate or none"
                )
        claimed = sum(self._entries["packed_size"].tolist())
        if claimed > self._size:
            raise BadFile(
                f"its members claim {claimed:,} bytes of its {self._size:,}, so they overlap as in "
                "a zip bomb, or a part of it is missing"
            )

    def read_all(self, members: list[int], targets: list[memoryview]) -> list[ReadResult]:
        """Read the stored members together, and then each of the rest by itself."""
        entries = self._entries[members]
        room = self._size - LOCAL_HEADER.size - entries["packed_size"]
        stored = (entries["method"] == ZIP_STORED) & ((entries["flags"] & ENCRYPTED) == 0)
        chosen = (stored & (entries["offset"] >= 0) & (entries["offset"] <= room)).tolist()
        ranges = self._read_stored([*compress(members, chosen)], [*compress(targets, chosen)])
        return [
            ranges.get(member) or self._attempt(member, target)
            for member, target in zip(members, targets, strict=True)
        ]

    def _read_stored(self, members: list[int], targets: list[memoryview]) -> dict[int, ByteRange]:
        """Read members as if all headers had extra fields as long as the first one's.

        Returns the ranges of those whose header and CRC bear that out.
        """
        if not members:
            return {}
        entries, length = self._entries[members], LOCAL_HEADER.size
        offsets, crcs = entries["offset"], entries["crc"]
        *_, extra_length = LOCAL_HEADER.unpack(self._reader.read(self._file, offsets[0], length))
        starts = offsets + length + self._name_lengths[members] + extra_length
        headers = bytearray(length * len(members))
        view, buffers = memoryview(headers), targets * 2
        buffers[::2] = [view[at : at + length] for at in range(0, len(headers), length)]
        buffers[1::2] = targets
        scatter(self._file, np.column_stack([offsets, starts]).ravel(), buffers)
        found = np.frombuffer(headers, LOCAL_HEADERS)
        right = (
            (found["magic"] == LOCAL_MAGIC)
            & (found["name_length"] == self._name_lengths[members])
            & (found["extra_length"] == extra_length)
            & (crcs == [*map(crc32, targets)])
        )
        ranges = zip(starts.tolist(), map(len, targets), crcs.tolist(), repeat(0))
        return dict(compress(zip(members, ranges, strict=True), right.tolist()))

    def read_into(self, member: int, target: memoryview) -> ByteRange | None:
        """Fill `target`, which has the member's declared size. Nothing inflates past that."""
        flags, method, crc, packed_size, size, offset = self._entries.item(member)
        if flags & ENCRYPTED or method not in METHODS:
            raise BadMember("unreadable member: it is encrypted, or packed in an unknown way")
        if not 0 <= offset <= self._size - LOCAL_HEADER.size - packed_size:
            raise BadMember("damaged member: it lies outside the archive")
        header = self._reader.read(self._file, offset, LOCAL_HEADER.size)
        magic, name_length, extra_length = LOCAL_HEADER.unpack(header)
        if magic != LOCAL_MAGIC:
            raise BadMember(f"damaged member: no header at byte {offset}")
        start = offset + LOCAL_HEADER.size + name_length + extra_length
        pieces: Iterable[Bytes]
        byte_range: ByteRange | None
        if method == ZIP_STORED:
            pieces = self._reader.pieces(self._file, start, len(target))
            byte_range = start, size, crc, 0
        elif method == ZIP_DEFLATED and (data := self._inflate(start, packed_size, size)):
            pieces, byte_range = (data,), (start, size, crc, packed_size)
        else:
            pieces, byte_range = self._stream(method, start, start + packed_size, len(target)), None
        found = length = 0
        for piece in pieces:
            found = crc32(piece, found)
            target[length : length + len(piece)] = piece
            length += len(piece)
        if length != size:
            raise BadMember(f"damaged member: {length} bytes of {size}")
        if found != crc:
            raise BadMember("bad CRC: the member's bytes differ from those that were zipped")
        return byte_range

    def _inflate(self, start: int, packed_size: int, size: int) -> Bytes:
        """Inflate a member in one piece, as a merge can. Empty if it is large or damaged."""
        if not size or size > LARGEST_DEFLATED or packed_size > LARGEST_DEFLATED:
            return b""
        return inflate(self._reader.read(self._file, start, packed_size), size)

    def _stream(self, method: int, start: int, stop: int, room: int) -> Iterator[bytes]:
        """Decompress a member piece by piece, to at most `room` bytes."""
        try:
            codec, start = self._codec(method, start)
            while room and not codec.eof:
                packed = b""
                if codec.needs_input:
                    packed = os.pread(self._descriptor, max(0, min(CHUNK, stop - start)), start)
                    start += len(packed)
                data = codec.decompress(packed, min(CHUNK, room))
                if not data and not packed:
                    break
                yield data
                room -= len(data)
        except Exception as error:  # each codec has its own
            if getattr(error, "errno", None) or isinstance(error, MemoryError | ImportError):
                raise
            raise BadMember(f"damaged member: {error}") from None

    def _codec(self, method: int, start: int) -> tuple[Any, int]:
        """A decompressor, and where its data begins."""
        if method == ZIP_DEFLATED:
            return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE), start
        if method == ZIP_BZIP2:
            import bz2  # Python can be built without these two

            return bz2.BZ2Decompressor(), start
        import lzma

        # After a version and a length come the 5 bytes that start an .lzma file; its size follows.
        codec = lzma.LZMADecompressor(lzma.FORMAT_ALONE, LZMA_MEMORY)
        codec.decompress(os.pread(self._descriptor, 5, start + 4) + b"\xff" * 8)
        return codec, start + 9


def _name(raw: bytes, extra: bytes, flags: int, decode: NameDecoder) -> str:
    """Decode a member's name. Many tools write UTF-8 without the flag or in an extra field, and
    some write backslashes."""
    in_utf8 = raw if raw.isascii() or flags & UTF8_NAME else _unicode_path(extra, raw)
    name = decode(raw) if in_utf8 is None else in_utf8.decode(errors="backslashreplace")
    return name.replace("\\", "/").removeprefix("./")


def _unicode_path(extra: bytes, raw_name: bytes) -> bytes | None:
    """The UTF-8 name in the extra fields. It follows a version and the CRC of the raw name."""
    for data in extra_fields(extra, UNICODE_PATH):
        if data[:5] == struct.pack("<BI", 1, crc32(raw_name)):
            return data[5:] or None
    return None
