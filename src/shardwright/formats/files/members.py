"""What archives and folders share: reading named files into columns, and keys from names."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from shardwright.core.byte_ranges import ByteRange
from shardwright.core.ledger import Ledger
from shardwright.formats.files.settings import SampleFileSettings
from shardwright.util.media import CAPTION_EXTENSIONS, split_extension
from shardwright.util.text import decode, is_utf8

MOST_ROWS = 4096
GUESSED_NAMES = (
    "{n} <name in an archive is|names in archives are> not UTF-8. If keys or classes look wrong, "
    "set `encoding`, such as gbk, shift_jis or cp866."
)
ALSO_UTF8 = "{n} <name in an archive|names in archives> could be UTF-8, but `encoding` was applied."


class BadMember(Exception):
    """The message is the reason for rejecting the sample."""


class Members(ABC):
    """Named files, each known by its number."""

    names: list[str]
    sizes: list[int]
    warnings: Counter[str]

    @abstractmethod
    def read_into(self, member: int, target: memoryview) -> ByteRange | None:
        """Fill `target`, which has the member's size, or raise `BadMember`.

        Returns the member's byte range, if a merge could read it from there.
        """


def read_member(members: Members, member: int) -> bytes:
    data = bytearray(members.sizes[member])
    members.read_into(member, memoryview(data))
    return bytes(data)


def member_text(data: bytes, encoding: str | None, ledger: Ledger) -> str:
    try:
        text, _, warning = decode(data, encoding)
    except UnicodeError as error:
        what = f"not {encoding}" if encoding else "not UTF-8, UTF-16 or Windows-1252"
        raise BadMember(f"bad text: {what}, starting {data[:24]!r}. Set `encoding`") from error
    if warning:
        ledger.warn(warning)
    return text


class NameDecoder:
    """Decodes an archive's names by the user's `encoding`, or else as UTF-8, or else as is `usual`
    in its format. An archive does not say how they are encoded, and they are too short to tell."""

    def __init__(self, encoding: str | None, usual: str) -> None:
        self._encoding = None if (encoding or "").startswith("utf") else encoding
        self._usual, self._guessed = usual, 0
        self._also_utf8: Counter[bool] = Counter()

    def __call__(self, raw: bytes) -> str:
        if self._encoding and not raw.isascii():
            with suppress(UnicodeError):
                name = raw.decode(self._encoding)
                self._also_utf8[is_utf8(raw)] += 1
                return name
        if is_utf8(raw):
            return raw.decode()
        self._guessed += 1
        return raw.decode(self._usual, errors="backslashreplace")

    @property
    def warnings(self) -> Counter[str]:
        ambiguous = 0 if self._also_utf8[False] else self._also_utf8[True]
        return +Counter({GUESSED_NAMES: self._guessed, ALSO_UTF8: ambiguous})


def too_large(name: str, size: int, limit: int) -> str:
    return f"member too large: '{name}' has {size:,} bytes, and `max_member_bytes` is {limit:,}"


def binary_array(buffer: pa.Buffer, offsets: Sequence[int]) -> pa.Array:
    """Wrap cells that already lie one after another in `buffer`, without a copy."""
    buffers = [None, pa.py_buffer(np.array(offsets, np.int32)), buffer]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


class Numbering:
    """Makes names unique, as an archive can hold one path twice: the second gains `#2`."""

    def __init__(self) -> None:
        self._seen: dict[str, int] = {}

    def __call__(self, name: str) -> str:
        count = self._seen[name] = self._seen.get(name, 0) + 1
        return name if count == 1 else self(f"{name}#{count}")


def count_kinds(names: Iterable[str]) -> Counter[str]:
    """How many files have each extension, in words that stay few whatever the names."""
    extensions = (split_extension(name)[1] for name in names)
    return Counter(
        f".{extension} files"
        if extension.isalnum() and not extension.isdigit() and len(extension) <= 8
        else "files without a usual extension"
        for extension in extensions
    )


def warn_of_others(names: Iterable[str], settings: SampleFileSettings, ledger: Ledger) -> None:
    sidecars = [f".{extension} files" for extension in settings.roles.sidecars]
    for kind, count in count_kinds(names).items():
        extension = kind[1:].partition(" ")[0]
        why = f"<it is|they are> not in a known {settings.media} format"
        if kind in sidecars:
            why = f"no {settings.noun} has the same name"
        elif extension in CAPTION_EXTENSIONS[1:]:
            why = f"for captions, set `caption_extension: {extension}`"
        files = kind.replace("files", "<file|files>")
        ledger.warn(f"{{n}} {files} <was|were> passed over: {why}.", count)
