"""Turns a text file, compressed or not and in any usual encoding, into blocks of UTF-8 lines."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, filterfalse, islice

import numpy as np

from shardwright.util.compression import open_unpacked
from shardwright.util.errors import BadFile
from shardwright.util.magic import what_it_is
from shardwright.util.text import MARKS, decode, is_utf8

BLOCK_BYTES = 4 << 20
HEAD_BYTES = 2 << 20
"""What is guessed about a file is guessed from so much of it, wherever its blocks end."""
MAX_ROW_BYTES = 256 << 20
"""Well above a book in one cell. It bounds the memory that a file without line ends takes."""


class TextStream:
    """A text file as blocks of UTF-8, each of which ends with a line feed.

    Each pass over it reads the file again. Blocks of a file that is UTF-8 are passed on unchecked,
    so that a damaged line costs one row.
    """

    def __init__(self, path: str, encoding: str | None = None, line_end: str | None = None) -> None:
        self.path, self.encoding, self.line_end = path, encoding, line_end
        self.warning: str | None = None

    def __iter__(self) -> Iterator[bytes]:
        with open_unpacked(self.path) as file:
            head = file.read(HEAD_BYTES)
            if what := what_it_is(head):
                raise BadFile(f"it is {what}")
            rest: Iterator[bytes] = iter(partial(file.read, BLOCK_BYTES), b"")
            encoding = self.encoding
            if head.startswith(codecs.BOM_UTF8):
                encoding = "utf-8"
            elif head.startswith(MARKS):
                encoding = self._encoding_of(head[:4])
            elif _has_zeros(head) and not encoding:
                encoding = self._encoding_of(head[:256])
            if encoding not in (None, "utf-8", "utf-8-sig"):
                rest = _recoded(chain([head], rest), encoding)
                head = next(rest, b"")
            while head.startswith(codecs.BOM_UTF8):
                head = head.removeprefix(codecs.BOM_UTF8)
            if _has_zeros(head):
                raise BadFile("it is not text. If it is, set `encoding`")
            pieces = (head[at : at + BLOCK_BYTES] for at in range(0, len(head), BLOCK_BYTES))
            chunks: Iterator[bytes] = chain(pieces, rest)
            if self.line_end == "cr" or (not self.line_end and _ends_lines_with_returns(head)):
                chunks = (chunk.replace(b"\r", b"\n") for chunk in chunks)
            blocks = _whole_lines(chunks)
            yield from blocks if encoding else self._by_first_accents(blocks)

    def after(self, lines: int) -> Iterator[bytes]:
        """Stream the blocks without the first `lines` lines."""
        for block in self:
            if lines:
                *skipped, block = block.split(b"\n", lines)
                lines -= len(skipped)
            if block:
                yield block

    def head(self, after: int = 0) -> bytes:
        """Read the first lines, about `HEAD_BYTES` of them."""
        return _first_lines(self.after(after))[0]

    def _by_first_accents(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Recode the blocks by the encoding of the first lines that are not ASCII.

        If some of those lines are UTF-8, the others count as damaged.
        """
        for block in blocks:
            if block.isascii():
                yield block
                continue
            start = block.rfind(b"\n", 0, (np.frombuffer(block, np.uint8) > 127).argmax()) + 1
            head, rest = _first_lines(chain([block[start:]], blocks))
            lines = list(islice(filterfalse(bytes.isascii, io.BytesIO(head)), 20))
            whole = chain([block[:start] + head + rest], blocks)
            if any(map(is_utf8, lines)):
                yield from whole
            else:
                yield from _recoded(whole, self._encoding_of(b"".join(lines).replace(b"\0", b"")))

    def _encoding_of(self, sample: bytes) -> str:
        try:
            _, encoding, self.warning = decode(sample)
        except UnicodeError as error:
            raise BadFile(
                f"it is not text, or {error}, as in {sample[:60]!r}. Set `encoding`, such as "
                "cp1252, cp1251, shift_jis, gbk or mac_roman"
            ) from None
        return encoding


def _has_zeros(head: bytes) -> bool:
    """Whether it starts as UTF-16, UTF-32 or a binary file would."""
    return head[:64].count(0) > 2


def _first_lines(blocks: Iterator[bytes]) -> tuple[bytes, bytes]:
    """Take whole lines of about `HEAD_BYTES`. Also give what is left of the last block taken."""
    taken = bytearray()
    for block in blocks:
        taken += block
        if len(taken) > HEAD_BYTES:
            break
    end = taken.find(b"\n", HEAD_BYTES) + 1 or len(taken)
    return bytes(taken[:end]), bytes(taken[end:])


def _recoded(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        yield from (decoder.decode(chunk).encode() for chunk in chunks)
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        start = getattr(error, "start", 0)
        near = getattr(error, "object", b"")[max(0, start - 40) : start + 20]
        raise BadFile(f"it is not valid {encoding}, as in {near!r}. Check `encoding`") from None


def _ends_lines_with_returns(head: bytes) -> bool:
    first = re.search(rb"\r*\n|\r", head)
    if first is None or first[0] != b"\r":
        return False
    return head.count(b"\r") > head.count(b"\n") or head.endswith(b"\r")


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Cut the same bytes anew, each piece after a line feed."""
    pending: list[bytes | memoryview] = []
    size = 0
    for chunk in chunks:
        view, end = memoryview(chunk), chunk.rfind(b"\n") + 1
        if end:
            yield b"".join([*pending, view[:end]])
            pending, size = [], 0
        pending.append(view[end:])
        size += len(chunk) - end
        if size > MAX_ROW_BYTES:
            raise BadFile(f"it has a line of over {MAX_ROW_BYTES:,} bytes")
    if rest := b"".join(pending).removesuffix(b"\x1a"):  # the end mark of DOS's `copy`
        yield rest + b"\n"
