"""Reads zip members straight into a caller's buffer, checking each CRC.

`zipfile` parses the directory. Its member reader takes 3 times as long for stored members and 1.3
times for deflated ones, and inflates bzip2 and LZMA without a bound, so members are read here.
"""

import os
import struct
import zipfile
from collections.abc import Callable
from functools import cached_property
from typing import Any, BinaryIO

from isal import igzip_lib, isal_zlib

from shardwright.formats.files.members import BadMember, NameDecoder
from shardwright.storage.cache.byte_ranges import LARGEST_DEFLATED, ByteRange, inflate
from shardwright.util.errors import BadFile

LOCAL_HEADER = struct.Struct("<4s22xHH")
EXTRA_FIELD = struct.Struct("<HH")
ENCRYPTED, UTF8_NAME = 0x1, 0x800
UNICODE_PATH = 0x7075
METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
WRAP = 1 << 32
CHUNK = 1 << 20
LZMA_MEMORY = 1 << 28


class ZipArchive:
    def __init__(self, file: BinaryIO, encoding: str | None = None) -> None:
        try:
            self._infos = zipfile.ZipFile(file).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error) as error:
            raise BadFile(f"not a zip archive, or one that is cut short ({error})") from None
        self._file, self._size = file, file.seek(0, os.SEEK_END)
        if self._infos and min(info.header_offset for info in self._infos) >= WRAP:
            self._unwrap_offsets()
        decode = NameDecoder(encoding, "cp437")
        self.names = [_name(info, decode) for info in self._infos]
        self.warnings = decode.warnings
        self.sizes = [info.file_size for info in self._infos]

    @cached_property
    def _descriptor(self) -> int:
        """Asked for late, as a streamed zip is listed without a download."""
        return self._file.fileno()

    def _unwrap_offsets(self) -> None:
        """Correct offsets that start again at 0 past 4 GiB, as the macOS Finder writes them."""
        floor = 0
        for info in self._infos:
            places = range(floor + (info.header_offset - floor) % WRAP, self._size, WRAP)
            found = (at for at in places if os.pread(self._descriptor, 4, at) == b"PK\3\4")
            info.header_offset = next(found, info.header_offset)
            floor = info.header_offset + 1

    def check(self, is_read: Callable[[str], bool]) -> None:
        """Raise `BadFile` for what would fail every member, or make a bomb of them."""
        for info, name in zip(self._infos, self.names, strict=True):
            if info.flag_bits & ENCRYPTED and is_read(name):
                raise BadFile(f"'{name}' is encrypted; zip it again without a password")
            if info.compress_type not in METHODS and is_read(name):
                raise BadFile(
                    f"'{name}' uses compression method {info.compress_type}; "
                    "zip it again with deflate or none"
                )
        claimed = sum(info.compress_size for info in self._infos)
        if claimed > self._size:
            raise BadFile(
                f"its members claim {claimed:,} bytes of its {self._size:,}, so they overlap as in "
                "a zip bomb, or a part of it is missing"
            )

    def read_into(self, member: int, target: memoryview) -> ByteRange | None:
        """Fill `target`, which has the member's declared size. Nothing inflates past that."""
        info = self._infos[member]
        if info.flag_bits & ENCRYPTED or info.compress_type not in METHODS:
            raise BadMember("unreadable member: it is encrypted, or packed in an unknown way")
        if not 0 <= info.header_offset <= self._size - LOCAL_HEADER.size - info.compress_size:
            raise BadMember("damaged member: it lies outside the archive")
        header = os.pread(self._descriptor, LOCAL_HEADER.size, info.header_offset)
        magic, name_length, extra_length = LOCAL_HEADER.unpack(header)
        if magic != b"PK\3\4":
            raise BadMember(f"damaged member: no header at byte {info.header_offset}")
        start = info.header_offset + LOCAL_HEADER.size + name_length + extra_length
        if info.compress_type == zipfile.ZIP_STORED:
            length = os.preadv(self._descriptor, [target], start)
            byte_range: ByteRange | None = ByteRange(start, length, info.CRC)
        elif data := self._inflate(info, start):
            target[:], length = data, len(data)
            byte_range = ByteRange(start, length, info.CRC, info.compress_size)
        else:
            length = self._stream(info.compress_type, start, start + info.compress_size, target)
            byte_range = None
        if length != info.file_size:
            raise BadMember(f"damaged member: {length} bytes of {info.file_size}")
        if isal_zlib.crc32(target) != info.CRC:
            raise BadMember("bad CRC: the member's bytes differ from those that were zipped")
        return byte_range

    def _inflate(self, info: zipfile.ZipInfo, start: int) -> memoryview | None:
        """Inflate a member in one piece, as a merge can. None if it is large, packed in another
        way, or damaged."""
        if info.compress_type != zipfile.ZIP_DEFLATED or not info.file_size:
            return None
        if max(info.file_size, info.compress_size) > LARGEST_DEFLATED:
            return None
        return inflate(os.pread(self._descriptor, info.compress_size, start), info.file_size)

    def _stream(self, method: int, start: int, stop: int, target: memoryview) -> int:
        """Decompress a member piece by piece, and return how much of `target` that filled."""
        filled = 0
        try:
            codec, start = self._codec(method, start)
            while filled < len(target) and not codec.eof:
                packed = b""
                if codec.needs_input:
                    packed = os.pread(self._descriptor, max(0, min(CHUNK, stop - start)), start)
                    start += len(packed)
                data = codec.decompress(packed, min(CHUNK, len(target) - filled))
                if not data and not packed:
                    break
                target[filled : filled + len(data)] = data
                filled += len(data)
        except Exception as error:  # each codec has its own
            if getattr(error, "errno", None) or isinstance(error, MemoryError | ImportError):
                raise
            raise BadMember(f"damaged member: {error}") from None
        return filled

    def _codec(self, method: int, start: int) -> tuple[Any, int]:
        """A decompressor, and where its data begins."""
        if method == zipfile.ZIP_DEFLATED:
            return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE), start
        if method == zipfile.ZIP_BZIP2:
            import bz2  # Python can be built without these two

            return bz2.BZ2Decompressor(), start
        import lzma

        # After a version and a length come the 5 bytes that start an .lzma file; its size follows.
        codec = lzma.LZMADecompressor(lzma.FORMAT_ALONE, LZMA_MEMORY)
        codec.decompress(os.pread(self._descriptor, 5, start + 4) + b"\xff" * 8)
        return codec, start + 9


def _name(info: zipfile.ZipInfo, decode: NameDecoder) -> str:
    """Decode a member's name. Many tools write UTF-8 without the flag or in an extra field, and
    some write backslashes."""
    name = info.orig_filename
    if not name.isascii() and not info.flag_bits & UTF8_NAME:
        raw = name.encode("cp437")
        stated = _unicode_path(info.extra, raw)
        name = stated.decode(errors="backslashreplace") if stated else decode(raw)
    return name.replace("\\", "/").removeprefix("./")


def _unicode_path(extra: bytes, raw_name: bytes) -> bytes | None:
    """The UTF-8 name in the extra fields. It follows a version and the CRC of the raw name."""
    while len(extra) >= EXTRA_FIELD.size:
        kind, length = EXTRA_FIELD.unpack_from(extra)
        data, extra = extra[EXTRA_FIELD.size :][:length], extra[EXTRA_FIELD.size + length :]
        if kind == UNICODE_PATH and data[:5] == struct.pack("<BI", 1, isal_zlib.crc32(raw_name)):
            return data[5:]
    return None
