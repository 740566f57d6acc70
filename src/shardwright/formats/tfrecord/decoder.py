"""Decodes a block of `Example` or `SequenceExample` records into columns, all records at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardwright.formats.tfrecord.framing import Block
from shardwright.formats.tfrecord.spans import Buffer, Flags, Numbers, Spans
from shardwright.formats.tfrecord.wire import (
    BYTES,
    FLOATS,
    INTS,
    NO_KIND,
    SIZED,
    Malformed,
    plain_form,
)

FIRST, SECOND = 1 << 3 | SIZED, 2 << 3 | SIZED
"""The tags of the fields 1 and 2."""

FeatureId = tuple[str, bool]
"""A feature's name, and whether it is a feature list."""


@dataclass(frozen=True)
class FeatureCells:
    """A column's cells of one kind. A cell is one `Feature`: a list of values."""

    numbers: Numbers
    """Which of the column's cells these are."""
    counts: Numbers
    values: pa.Array


@dataclass(frozen=True)
class FeatureColumn:
    """What a block holds under one name."""

    rows: Numbers
    """The records that have it."""
    steps: Numbers | None
    """For a feature list, how many cells each of these has. Otherwise each has one."""
    kinds: dict[int, FeatureCells]
    """A cell without a kind is in none of them."""

    def row_of_each_cell(self) -> Numbers:
        return self.rows if self.steps is None else np.repeat(self.rows, self.steps)


@dataclass(frozen=True)
class DecodedBlock:
    first: int
    """The number of the first record in its file."""
    rows: int
    columns: dict[FeatureId, FeatureColumn]
    rejected: dict[int, str]
    """The reason for each row that could not be decoded. No column has such a row."""


def decode(block: Block) -> DecodedBlock:
    """Decode all records. If some are not in the plain form, rewrite those and start again."""
    data, ends = block.data, block.ends.copy()
    ends[block.damaged] = block.starts[block.damaged]
    rejected = dict.fromkeys(block.damaged, "bad checksum: the record is damaged")
    reader = _PlainReader(data, Spans(block.starts, ends))
    if reader.unusual.any():
        payloads = [data[start:end] for start, end in zip(block.starts, ends, strict=True)]
        for row in np.flatnonzero(reader.unusual).tolist():
            try:
                payloads[row] = plain_form(payloads[row])
            except Malformed as error:
                payloads[row], rejected[row] = b"", f"not an Example: {error}"
        edges = np.cumsum([0, *map(len, payloads)])
        reader = _PlainReader(b"".join([*payloads, b"\0\0"]), Spans(edges[:-1], edges[1:]))
        assert not reader.unusual.any()
    return DecodedBlock(block.first, len(block.starts), reader.columns, rejected)


class _PlainReader:
    """Reads the plain form (see `wire`), and marks the records that are in any other.

    `columns` is right only if no record is marked. Methods take, beside the spans of some
    messages, the `rows` that these lie in.
    """

    def __init__(self, data: bytes, records: Spans) -> None:
        self._buffer = Buffer(data)
        self.unusual = np.zeros(len(records.starts), bool)
        self.columns: dict[FeatureId, FeatureColumn] = {}
        _, tags, maps, rows = self._fields(records, np.arange(len(records.starts)), SECOND)
        for is_list, which in ((False, tags == FIRST), (True, tags == SECOND)):
            for name, values, own in self._entries(maps.pick(which), rows[which]):
                read = self._feature_lists if is_list else self._features
                self.columns[name, is_list] = read(values, own)

    def _keep(self, good: Flags, spans: Spans, rows: Numbers) -> Spans:
        """Mark the rows of the spans that are not good, and make those spans harmless."""
        if good.all():
            return spans
        self.unusual[rows[~good]] = True
        edges = np.maximum.accumulate(np.where(good, spans.ends, 0))
        return Spans(np.where(good, spans.starts, edges), edges)

    def _fields(
        self, messages: Spans, rows: Numbers, other_tag: int = FIRST
    ) -> tuple[Numbers, np.ndarray, Spans, Numbers]:
        """Read a repeated field: the count in each message, then each tag, content and row."""
        counts, tags, contents = self._buffer.fields(messages)
        rows = np.repeat(rows, counts)
        good = (tags == FIRST) | (tags == other_tag)
        good &= contents.ends <= np.repeat(messages.ends, counts)
        return counts, tags, self._keep(good, contents, rows), rows

    def _entries(self, maps: Spans, rows: Numbers) -> Iterator[tuple[str, Spans, Numbers]]:
        """Yield each name in the maps, with its values and their rows."""
        _, _, entries, rows = self._fields(maps, rows)
        if not len(rows):
            return
        key_tags, keys = self._buffer.field(entries.starts)
        value_tags, values = self._buffer.field(keys.ends)
        good = (key_tags == FIRST) & (value_tags == SECOND) & (values.ends == entries.ends)
        keys, values = self._keep(good, keys, rows), self._keep(good, values, rows)

        coded = self._buffer.strings(keys).dictionary_encode()
        codes = coded.indices.to_numpy().astype(np.min_scalar_type(len(coded.dictionary)))
        order = np.argsort(codes, kind="stable")  # narrow codes get a radix sort
        groups = np.split(order, np.cumsum(np.bincount(codes))[:-1])
        for key, group in zip(coded.dictionary.to_pylist(), groups, strict=True):
            own = rows[group]
            self.unusual[own[1:][own[1:] == own[:-1]]] = True
            try:
                name = key.decode()
            except UnicodeDecodeError:
                self.unusual[own] = True
            else:
                yield name, values.pick(group), own

    def _features(self, features: Spans, rows: Numbers) -> FeatureColumn:
        return FeatureColumn(rows, None, self._kinds(features, rows))

    def _feature_lists(self, lists: Spans, rows: Numbers) -> FeatureColumn:
        steps, _, features, cell_rows = self._fields(lists, rows)
        kinds = self._kinds(features, cell_rows)
        if len(kinds) > 1:
            own = np.concatenate([np.unique(cell_rows[cells.numbers]) for cells in kinds.values()])
            self.unusual[np.flatnonzero(np.bincount(own) > 1)] = True
        return FeatureColumn(rows, steps, kinds)

    def _kinds(self, features: Spans, rows: Numbers) -> dict[int, FeatureCells]:
        tags, lists = self._buffer.field(features.starts)
        whole = (lists.ends == features.ends) & (tags & 7 == SIZED)
        kinds = np.where(whole & (tags >> 3 <= INTS), tags >> 3, NO_KIND)
        self.unusual[rows[(kinds == NO_KIND) & (features.starts < features.ends)]] = True
        found = {}
        for kind in (BYTES, FLOATS, INTS):
            numbers = np.flatnonzero(kinds == kind)
            if len(numbers):
                which = slice(None) if len(numbers) == len(rows) else numbers
                found[kind] = FeatureCells(
                    numbers, *self._values(kind, lists.pick(which), rows[which])
                )
        return found

    def _values(self, kind: int, lists: Spans, rows: Numbers) -> tuple[Numbers, pa.Array]:
        if kind == BYTES:
            counts, _, values, _ = self._fields(lists, rows)
            return counts, self._buffer.strings(values)
        tags, runs = self._buffer.field(lists.starts)
        good = (tags == FIRST) & (runs.ends == lists.ends)
        if kind == FLOATS:
            good &= (runs.ends - runs.starts) & 3 == 0
        self.unusual[rows[~good & (lists.starts < lists.ends)]] = True
        runs = Spans(np.where(good, runs.starts, lists.ends), lists.ends)
        if kind == FLOATS:
            return (runs.ends - runs.starts) >> 2, pa.array(self._buffer.joined(runs).view("<f4"))
        numbers, counts, broken = self._buffer.varints(runs)
        self.unusual[rows[broken]] = True
        return counts, pa.array(numbers)
