"""Unpacks xz, bzip2 and bare zlib, also where a file has many streams, as `cat` and pbzip2 make.

Python's own readers take padding, or damage near the start of a later stream, for the file's end,
and would lose the rest without a word. They have none for zlib, which TensorFlow writes.
"""

import io
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

from shardwright.util.errors import BadFile

PACKED_BYTES, UNPACKED_BYTES = 1 << 16, 1 << 18


def open_streams(file: BinaryIO, codec: str) -> BinaryIO:
    return io.BufferedReader(_JoinedStreams(file, codec), UNPACKED_BYTES)


def _library(codec: str) -> tuple[Callable[[], Any], Any]:
    """Return what makes a stream's decompressor, and its error. Python may lack two of them."""
    if codec == "xz":
        import lzma

        return partial(lzma.LZMADecompressor, lzma.FORMAT_XZ), lzma.LZMAError
    if codec == "bz2":
        import bz2

        return bz2.BZ2Decompressor, OSError
    from isal import igzip_lib

    return partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_ZLIB), igzip_lib.IsalError


class _JoinedStreams(io.RawIOBase):
    def __init__(self, file: BinaryIO, codec: str) -> None:
        self._file, self._codec = file, codec
        self._decompressor, self._error = _library(codec)
        self._stream, self._position = self._decompressor(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Unpack up to the place. Going back starts the file again."""
        goal = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position}[whence]
        if goal < self._position:
            self._file.seek(0)
            self._stream, self._position = self._decompressor(), 0
        while self._position < goal and self._unpack(goal - self._position):
            pass
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._unpack(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _unpack(self, most: int) -> bytes:
        """Return the next bytes, or none at the end of the file."""
        while True:
            packed = b""
            if self._stream.eof:
                if not (packed := self._after_padding()):
                    return b""
                self._stream = self._decompressor()
            elif self._stream.needs_input and not (packed := self._file.read(PACKED_BYTES)):
                raise self._bad("cut short at")
            try:
                data: bytes = self._stream.decompress(packed, min(most, UNPACKED_BYTES))
            except self._error:
                raise self._bad("damaged before") from None
            if data:
                self._position += len(data)
                return data

    def _after_padding(self) -> bytes:
        """Return the start of the next stream, if there is one. Zeros may come first."""
        packed: bytes = self._stream.unused_data.lstrip(b"\0")
        while not packed and (block := self._file.read(PACKED_BYTES)):
            packed = block.lstrip(b"\0")
        return packed

    def _bad(self, fault: str) -> BadFile:
        place = f"{fault} byte {self._file.tell()}"
        return BadFile(f"its {self._codec} stream is {place}, or other bytes follow its end")
