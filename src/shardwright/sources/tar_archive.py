"""Streams the files of a tar: USTAR, PAX or GNU, plain or gzip.

`tarfile` takes a damaged header or a missing end for the end of the archive, without a word,
and its PAX parser costs more than the rest of a conversion. So headers are read here.
"""

import errno
import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from isal import igzip, isal_zlib

from shardwright.base.errors import BadFile

BLOCK = 512
BLANK = bytes(BLOCK)
REGULAR, LINKS, SPARSE = b"07\0", b"12", b"S"
PAX, LONG_NAME, IGNORED_RECORDS = b"xX", b"L", b"gK"
WITHOUT_DATA = b"123456"
LONGEST_RECORD = 1 << 20
PAX_RECORD = re.compile(rb"(\d{1,7}) ([^=]+)=")
OTHER_FORMATS = {b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"PK\3\4": "zip"}


@contextmanager
def open_tar(path: str) -> Iterator["TarArchive"]:
    with open(path, "rb") as file:
        if file.peek(2)[:2] != b"\x1f\x8b":
            yield TarArchive(file)
            return
        try:
            with igzip.IGzipFile(fileobj=file) as unzipped:
                yield TarArchive(unzipped)
        except (EOFError, gzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
            raise BadFile(f"its gzip stream is cut short or damaged ({error})") from None


class TarArchive:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._at = 0
        self._place = "at its start"
        self.links = 0
        """How many links were passed over so far."""

    def files(self) -> Iterator[tuple[str, int]]:
        """The name and size of each regular file. Call `read` before the next, or leave it."""
        stated: dict[bytes, bytes] = {}
        ended = False
        # Going on past the end marker reads joined tars whole, and checks gzip's CRC.
        while len(header := self._stream.read(BLOCK)) == BLOCK:
            self._at += BLOCK
            if ended := header == BLANK:
                continue
            kind, size = header[156:157], self._checked_size(header)
            if kind in PAX or kind == LONG_NAME or kind in IGNORED_RECORDS:
                stated |= self._record(kind, size)
                continue
            name = _name(header, stated)
            if kind == SPARSE or any(key.startswith(b"GNU.sparse.") for key in stated):
                raise BadFile(f"'{name}' is a sparse file; pack it again without --sparse")
            size = 0 if kind in WITHOUT_DATA else int(stated.get(b"size", size))
            following = self._at + size + -size % BLOCK
            self._place, stated = f"in or after '{name}'", {}
            if kind in REGULAR and not name.endswith("/"):
                yield name, size
            self.links += kind in LINKS
            self._skip_to(following)
        if not ended or stated or header.strip(b"\0"):
            raise self._cut_short(header)

    def read(self, size: int) -> bytes:
        data: bytes = self._stream.read(size)
        self._at += len(data)
        if len(data) < size:
            raise self._cut_short()
        return data

    def _skip_to(self, offset: int) -> None:
        """Skipping past the end shows at the next header."""
        if (gap := offset - self._at) < BLOCK:
            self._stream.read(gap)
        else:
            try:
                self._stream.seek(gap, io.SEEK_CUR)
            except (OverflowError, ValueError):
                raise self._cut_short() from None
            except OSError as error:
                raise self._cut_short() if error.errno == errno.EINVAL else error from None
        self._at = offset

    def _checked_size(self, header: bytes) -> int:
        try:
            # The checksum counts its own field as eight spaces.
            if _number(header[148:156]) == sum(header) - sum(header[148:156]) + 8 * 32:
                return _number(header[124:136])
        except ValueError:
            pass
        raise self._not_a_header(header)

    def _record(self, kind: bytes, size: int) -> dict[bytes, bytes]:
        """What an extended header says about the entry that follows it."""
        if size > LONGEST_RECORD:
            raise self._damaged()
        data = self.read(size + -size % BLOCK)[:size]
        if kind == LONG_NAME:
            return {b"path": data.partition(b"\0")[0]}
        stated, start = {}, 0
        while kind in PAX and start < size and data[start]:
            match = PAX_RECORD.match(data, start)
            if not match or not match.end() < (stop := start + int(match[1])) <= size:
                raise self._damaged()
            stated[match[2]], start = data[match.end() : stop - 1], stop
        if not re.fullmatch(rb"\d{1,20}", stated.get(b"size", b"0")):
            raise self._damaged()
        return stated

    def _not_a_header(self, data: bytes) -> BadFile:
        if self._at > BLOCK:
            return self._damaged()
        for signature, kind in OTHER_FORMATS.items():
            if data.startswith(signature):
                return BadFile(f"it is a {kind} file, and a tar has to be plain or gzip")
        return BadFile(f"not a tar archive: it starts {data[:16]!r}" if data else "it is empty")

    def _damaged(self) -> BadFile:
        return BadFile(f"a header is damaged, {self._place}")

    def _cut_short(self, rest: bytes = b"") -> BadFile:
        if self._at == 0:
            return self._not_a_header(rest)
        return BadFile(f"it is cut short, {self._place}")


def _number(field: bytes) -> int:
    """Octal text, or for 8 GiB and more a flag and big-endian bytes."""
    if field[0] == 0x80:
        return int.from_bytes(field[1:])
    digits = field.partition(b"\0")[0].strip() or b"0"
    if not digits.isdigit():
        raise ValueError(field)
    return int(digits, 8)


def _name(header: bytes, stated: dict[bytes, bytes]) -> str:
    name = stated.get(b"path")
    if not name:
        name = header[:100].partition(b"\0")[0]
        if header[345] and header[257:263] == b"ustar\0":
            name = header[345:500].partition(b"\0")[0] + b"/" + name
    return name.decode(errors="backslashreplace")
