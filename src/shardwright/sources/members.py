"""What archives and folders share: reading named files into columns, and keys from names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa

from shardwright.base.media import split_extension
from shardwright.cache.loans import Place
from shardwright.records.ledger import Ledger

MOST_ROWS = 4096


class BadMember(Exception):
    """The message is the reason for rejecting the sample."""


class Members(Protocol):
    """Named files, each known by its number."""

    names: list[str]
    sizes: list[int]

    def read_into(self, member: int, target: memoryview) -> Place | None:
        """Fill `target`, which has the member's size, or raise `BadMember`.

        Returns the place of a member that its archive holds uncompressed.
        """


def too_large(name: str, size: int, limit: int) -> str:
    return f"member too large: '{name}' has {size:,} bytes, and `max_member_bytes` is {limit:,}"


def binary_array(buffer: pa.Buffer, offsets: Sequence[int]) -> pa.Array:
    """Cells that already lie one after another in `buffer`, without a copy."""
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


def warn_of_others(names: Iterable[str], ledger: Ledger) -> None:
    for kind, count in count_kinds(names).items():
        why = (
            "no image has the same name"
            if kind in (".txt files", ".json files")
            else "they are not in a known image format"
        )
        ledger.warn(f"{{n}} {kind} were passed over: {why}.", count)
