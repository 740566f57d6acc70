"""Turns a text file, plain or gzip and in any usual encoding, into blocks of UTF-8 lines."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
from isal import igzip, isal_zlib

from shardwright.base.errors import BadFile

BLOCK_BYTES = 2 << 20
MAX_ROW_BYTES = 256 << 20
"""Well above a book in one cell. It bounds the memory that a file without line ends takes."""

MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark starts it
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive or an Excel workbook. Unpack it, or save it as CSV",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook. Save it as CSV",
    rb"PAR1\x15": "a Parquet file. Set `format: parquet`",
    rb"\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY": "compressed, but not with gzip. Unpack it",
    rb"(?i)\s*<(!doctype html|html)": "a web page. Download it again",
    rb"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull`",
}
BARE_RETURN = re.compile(rb"\r[^\r\n]")


class TextStream:
    """Each pass over it reads the file again. Every block ends with a line feed.

    Blocks of a file that is UTF-8 are passed on unchecked: see `undecodable`.
    """

    def __init__(self, path: str, encoding: str | None, line_end: str | None = None) -> None:
        self.path, self.encoding, self.line_end = path, encoding, line_end
        self.guessed_western = False

    def __iter__(self) -> Iterator[bytes]:
        chunks = _chunks(self.path)
        head = next(chunks, b"")
        for signature, what in NOT_TEXT.items():
            if re.match(signature, head):
                raise BadFile(f"it is {what}")
        encoding = _announced_encoding(head) or self.encoding or _wide_encoding(head)
        chunks = chain([head], chunks)
        if encoding not in (None, "utf-8", "utf-8-sig"):
            chunks = _recoded(chunks, encoding)
        head = next(chunks, b"")
        while head.startswith(codecs.BOM_UTF8):
            head = head[3:]
        if head[:64].count(0) > 2:
            raise BadFile("it is not text. If it is, set `encoding`")
        chunks = chain([head], chunks)
        if self.line_end == "cr" or (self.line_end is None and _ends_lines_with_returns(head)):
            chunks = (chunk.replace(b"\r", b"\n") for chunk in chunks)
        blocks = _whole_lines(chunks)
        return blocks if encoding else self._utf8_or_western(blocks)

    def _utf8_or_western(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The two agree on ASCII, so the first block with anything else decides."""
        western = False
        for block in blocks:
            if block.isascii():
                yield block
            elif not is_utf8(block) and not _has_utf8_lines(block):
                western = self.guessed_western = True
                yield _from_western(block)
            elif western:
                raise BadFile("it mixes UTF-8 with another encoding. Set `encoding` to choose one")
            else:
                yield block
                yield from blocks


def is_utf8(data: bytes) -> bool:
    offsets = pa.py_buffer(np.array([0, len(data)], np.int32))
    whole = pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(data)])
    try:
        whole.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def undecodable(data: bytes) -> bool:
    """As `not is_utf8`, but quicker for a single line."""
    try:
        data.decode()
    except UnicodeDecodeError:
        return True
    return False


def _chunks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as raw:
        file = igzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        try:
            yield file.read(max(BLOCK_BYTES, 1 << 10))
            yield from iter(partial(file.read, BLOCK_BYTES), b"")
        except (igzip.BadGzipFile, EOFError, isal_zlib.error) as error:  # type: ignore[misc]
            raise BadFile(f"its gzip data is cut short or damaged ({error})") from None


def _announced_encoding(head: bytes) -> str | None:
    return next((name for mark, name in MARKS.items() if head.startswith(mark)), None)


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 without its mark shows in the zero halves of delimiters and line ends."""
    even, odd = head[:1024:2].count(0), head[1:1024:2].count(0)
    if max(even, odd) <= max(8 * min(even, odd), len(head[:1024]) // 8):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _recoded(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for chunk in chunks:
            text = decoder.decode(chunk)
            line += text.count("\n")
            yield text.encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise BadFile(f"line {line:,} is not valid {encoding}. Check `encoding`") from None


def _ends_lines_with_returns(head: bytes) -> bool:
    first = re.search(rb"\r*\n|\r", head)
    if first is None or first[0] != b"\r":
        return False
    return head.count(b"\r") > head.count(b"\n") or head.endswith(b"\r")


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending: list[bytes | memoryview] = []
    for chunk in chunks:
        view, end = memoryview(chunk), chunk.rfind(b"\n") + 1
        if end:
            yield b"".join([*pending, view[:end]])
            pending = []
        pending.append(view[end:])
        if sum(map(len, pending)) > MAX_ROW_BYTES:
            raise BadFile(f"it has a line of over {MAX_ROW_BYTES:,} bytes")
    if rest := b"".join(pending).removesuffix(b"\x1a"):  # the end mark of DOS's `copy`
        yield rest + b"\n"


def _has_utf8_lines(block: bytes) -> bool:
    """A few lines of Windows-1252 are valid UTF-8 by chance."""
    verdicts = [undecodable(line) for line in block.split(b"\n") if not line.isascii()]
    return 20 * verdicts.count(False) >= len(verdicts)


def _from_western(block: bytes) -> bytes:
    """Western languages have an accent here and there. Other scripts make runs of high bytes,
    and other code pages put letters where this one has signs."""
    high = sum(map(len, re.findall(rb"[\x80-\xff]+", block)))
    runs = re.findall(rb"[\x80-\xff]{4,}|(?:[\x81-\x9f][\x40-\xff]){3,}", block)
    signs = re.findall(rb"[a-z][\x83\x86-\x8c\x8e\x8f\x98\x9b\x9f\xa5\xb1\xb3\xb9\xbf][a-z]", block)
    try:
        if 4 * sum(map(len, runs)) <= high and 20 * len(signs) <= high:
            return block.decode("cp1252").encode()
    except UnicodeDecodeError:
        pass
    example = next(line for line in block.split(b"\n") if undecodable(line))
    raise BadFile(
        f"it is neither UTF-8 nor Windows-1252, as in {example[:60]!r}. Set `encoding`, such as "
        "cp1251, cp1250, shift_jis, gbk or mac_roman"
    )
