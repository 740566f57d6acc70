"""Reads the files of one batch of samples, kind by kind, and makes columns of them."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.byte_ranges import SMALLEST_RANGE, ByteRanges
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.notes import Notes
from shardwright.formats.files import sidecars
from shardwright.formats.files.members import (
    BadMember,
    Members,
    binary_array,
    read_member,
    too_large,
)
from shardwright.formats.files.settings import SampleFileSettings
from shardwright.formats.jsonl.inference import to_array

Found = Sequence[int | None]
"""The member that holds one kind of file for each sample of the input, if it has such a file."""


class FileBatch:
    """A sample of which one file fails leaves `positions`, and its other files are not read."""

    def __init__(self, members: Members, positions: range, settings: SampleFileSettings) -> None:
        self._members, self._settings = members, settings
        self.positions: Sequence[int] = positions
        self.reasons: dict[int, str] = {}
        """Why each of the others is rejected."""
        self._texts: dict[str, dict[int, str]] = {}
        self._records: dict[int, dict[str, Any]] = {}
        self._media: pa.Array | None = None

    def read_texts(self, kind: str, found: Found, ledger: Ledger) -> None:
        texts = self._texts[kind] = {}
        for at in self.positions:
            try:
                if (member := found[at]) is not None:
                    texts[at] = read_text(self._members, member, self._settings, ledger)
                    if kind == "json":
                        self._records[at] = sidecars.parse_record(texts[at])
            except BadMember as error:
                self.reasons[at] = str(error)
        self._drop_rejected()

    def read_media(self, found: Sequence[int], byte_ranges: ByteRanges) -> None:
        """Read them straight into their column's buffer, so after all else that can fail."""
        members, limit = self._members, self._settings.max_member_bytes
        for at in self.positions:
            if (size := members.sizes[found[at]]) > limit:
                self.reasons[at] = too_large(members.names[found[at]], size, limit)
        self._drop_rejected()
        positions = self.positions
        edges = [0, *accumulate(members.sizes[found[at]] for at in positions)]
        buffer = _allocate(edges[-1])
        view = memoryview(buffer).cast("B")
        for at, (start, stop) in zip(positions, pairwise(edges), strict=True):
            try:
                byte_range = members.read_into(found[at], view[start:stop])
                if byte_range and stop - start >= SMALLEST_RANGE:
                    byte_ranges[at] = byte_range
            except BadMember as error:
                self.reasons[at] = str(error)
        byte_ranges.note_read(buffer, dict(zip(positions, edges[:-1], strict=True)))
        self._drop_rejected()
        self._media = binary_array(buffer, edges)
        if len(self.positions) < len(positions):  # the cell of a bad member holds any bytes
            self._media = self._media.filter([at not in self.reasons for at in positions])

    def _drop_rejected(self) -> None:
        self.positions = [at for at in self.positions if at not in self.reasons]

    def column(self, field: pa.Field, kind: str, from_path: list[dict[str, str]]) -> pa.Array:
        """Make a column from the files of a kind, or else from what each sample's path says."""
        if (name := Notes.of(field).json_field) is not None:
            return to_array([self._records.get(at, {}).get(name) for at in self.positions], field)
        if kind == "media":
            return self._media
        if kind:
            texts = pa.array(map(self._texts[kind].get, self.positions), pa.string())
        else:
            texts = pa.array([from_path[at].get(field.name) for at in self.positions], pa.string())
        classes = columns.class_names(field)
        return pc.index_in(texts, pa.array(classes)).cast(field.type) if classes else texts


def _allocate(size: int) -> pa.Buffer:
    """Take memory in whole MiB, so that a batch fits where one of nearly its size was.

    Arrow's pool would hold 40 MB more.
    """
    return pa.py_buffer(np.empty(size + -size % (1 << 20), np.uint8)[:size])


def read_text(members: Members, member: int, settings: SampleFileSettings, ledger: Ledger) -> str:
    name, size = members.names[member], members.sizes[member]
    if size > settings.max_member_bytes:
        raise BadMember(too_large(name, size, settings.max_member_bytes))
    try:
        return sidecars.decode_text(read_member(members, member), settings.encoding, ledger)
    except BadMember as error:
        raise BadMember(f"{error} ('{name}')") from None


def memory_for(members: Members, found: Found, settings: SampleFileSettings) -> NDArray[np.int64]:
    """The bytes that reading each file takes: none for one that is absent or will be refused."""
    limit = settings.max_member_bytes
    sizes = (0 if member is None else members.sizes[member] for member in found)
    return np.array([size if size <= limit else 0 for size in sizes], np.int64)
