"""Reads zip members straight into a caller's buffer, checking each CRC.

`zipfile` takes 3 times as long for stored members and 1.3 times for deflated ones, and inflates
bzip2 and LZMA without a bound.
"""

import os
import struct
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import repeat
from typing import Any, BinaryIO
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED

import numpy as np
from deflate import crc32
from isal import igzip_lib

from shardwright.core.byte_ranges import LARGEST_DEFLATED, ByteRange, inflate
from shardwright.core.open_files import bytes_at, read_at
from shardwright.core.sink import Bytes
from shardwright.formats.files.members import BadMember, Members, NameDecoder
from shardwright.formats.files.zip_directory import LOCAL_MAGIC, WRAP, extra_fields, read_directory
from shardwright.util.errors import BadFile

LOCAL_HEADER = struct.Struct("<4s22xHH")
ENCRYPTED, UTF8_NAME = 0x1, 0x800
UNICODE_PATH = 0x7075
METHODS = (ZIP_STORED, ZIP_DEFLATED, ZIP_BZIP2, ZIP_LZMA)
CHUNK = 1 << 20
LZMA_MEMORY = 1 << 28


class ZipArchive(Members):
    def __init__(self, file: BinaryIO, encoding: str | None = None) -> None:
        names, extras, self._entries = read_directory(file)
        self._raw_names = names
        self._file, self._size = file, file.seek(0, os.SEEK_END)
        if names and self._entries["offset"].min() >= WRAP:
            self._unwrap_offsets()
        decode = NameDecoder(encoding, "cp437")
        flags = self._entries["flags"].tolist()
        self.names = [*map(_name, names, extras, flags, repeat(decode))]
        self.warnings = decode.warnings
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
            found = (at for at in places if bytes_at(self._descriptor, at, 4) == LOCAL_MAGIC)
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

    def read_into(self, member: int, target: memoryview) -> ByteRange | None:
        """Fill `target`, which has the member's declared size. Nothing inflates past that."""
        flags, method, crc, packed_size, size, offset = self._entries.item(member)
        if flags & ENCRYPTED or method not in METHODS:
            raise BadMember("unreadable member: it is encrypted, or packed in an unknown way")
        if not 0 <= offset <= self._size - LOCAL_HEADER.size - packed_size:
            raise BadMember("damaged member: it lies outside the archive")
        start = self._after_header(offset, self._raw_names[member])
        byte_range: ByteRange | None
        if method == ZIP_STORED:
            length, byte_range = read_at(self._descriptor, start, target), (start, size, crc, 0)
        elif method == ZIP_DEFLATED and (data := self._inflate(start, packed_size, size)):
            target[:] = data
            length, byte_range = size, (start, size, crc, packed_size)
        else:
            length, byte_range = 0, None
            for piece in self._stream(method, start, start + packed_size, len(target)):
                target[length : length + len(piece)] = piece
                length += len(piece)
        if length != size:
            raise BadMember(f"damaged member: {length} bytes of {size}")
        if crc32(target) != crc:
            raise BadMember("bad CRC: the member's bytes differ from those that were zipped")
        return byte_range

    def _after_header(self, offset: int, name: bytes) -> int:
        """Check a member's own header, and return where its data starts. No CRC covers a name."""
        header = bytes_at(self._descriptor, offset, LOCAL_HEADER.size + len(name))
        magic, name_length, extra_length = LOCAL_HEADER.unpack_from(header)
        if magic != LOCAL_MAGIC:
            raise BadMember(f"damaged member: no header at byte {offset}")
        start = offset + LOCAL_HEADER.size
        if name_length != len(name) or not header.endswith(name):
            own = bytes_at(self._descriptor, start, name_length)
            if _plain_part(own) != _plain_part(name):
                raise BadMember(f"damaged member: its own header names it {own[:80]!r}")
        return int(start + name_length + extra_length)

    def _inflate(self, start: int, packed_size: int, size: int) -> Bytes:
        """Inflate a member in one piece, as a merge can. Empty if it is large or damaged."""
        if not size or size > LARGEST_DEFLATED or packed_size > LARGEST_DEFLATED:
            return b""
        return inflate(bytes_at(self._descriptor, start, packed_size), size)

    def _stream(self, method: int, start: int, stop: int, room: int) -> Iterator[bytes]:
        """Decompress a member piece by piece, to at most `room` bytes."""
        try:
            codec, start = self._codec(method, start)
            while room and not codec.eof:
                packed = b""
                if codec.needs_input:
                    packed = bytes_at(self._descriptor, start, min(CHUNK, stop - start))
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
        codec.decompress(bytes_at(self._descriptor, start + 4, 5) + b"\xff" * 8)
        return codec, start + 9


def _name(raw: bytes, extra: bytes, flags: int, decode: NameDecoder) -> str:
    """Decode a member's name. Many tools write UTF-8 without the flag or in an extra field, and
    some write backslashes."""
    in_utf8 = raw if raw.isascii() or flags & UTF8_NAME else _unicode_path(extra, raw)
    name = decode(raw) if in_utf8 is None else in_utf8.decode(errors="backslashreplace")
    return name.replace("\\", "/").removeprefix("./")


def _plain_part(name: bytes) -> str:
    """What a name's two copies share. Some tools write them with other code pages or slashes."""
    return name.decode("ascii", "ignore").replace("\\", "/")


def _unicode_path(extra: bytes, raw_name: bytes) -> bytes | None:
    """The UTF-8 name in the extra fields. It follows a version and the CRC of the raw name."""
    for data in extra_fields(extra, UNICODE_PATH):
        if data[:5] == struct.pack("<BI", 1, crc32(raw_name)):
            return data[5:] or None
    return None
