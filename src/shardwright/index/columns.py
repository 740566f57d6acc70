"""Streams the columns that selections go by, from a build's own parts or from a test set."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.config.curation import Criterion
from shardwright.core.database import Rebatcher, in_bulk
from shardwright.core.output import Output
from shardwright.core.parts.damage import Inspector
from shardwright.core.parts.part import Part
from shardwright.core.recipes import Samples
from shardwright.core.samples.columns import KEY, POSITION
from shardwright.core.samples.fields import all_possible_columns
from shardwright.core.stored_dataset import StoredDataset
from shardwright.index.criteria import as_read, to_store
from shardwright.storage.build import Build

Column = str | Criterion
"""A criterion, or a column of every index: `KEY`, `POSITION`, `length`, and some have more."""
Wanted = Mapping[str, Column]
"""Columns, by the names that they get in a relation."""
Chooser = Callable[[int, int], NDArray[np.bool_]]
"""Says which of the samples from a start to a stop are wanted."""
SAMPLE = pa.field("__sample__", pa.int64())
LOADED = "loaded"
"""With `source.load`: for each sample, a hash of the path of each file that it loaded."""


class Columns(ABC):
    """A dataset's samples, which are numbered in order through its pieces: parts, or shards."""

    def __init__(self, name: str, sizes: Sequence[int]) -> None:
        self.name = name
        self.starts = np.cumsum([0, *sizes])
        """The number of each piece's first sample, and then the total."""

    @abstractmethod
    def _read(self, piece: int, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        """Yield one piece's rows, with the stored columns under the names that `str` gives."""

    def __len__(self) -> int:
        return int(self.starts[-1])

    def owners(self, samples: Samples) -> NDArray[np.int64]:
        """Return the piece of each sample."""
        return np.searchsorted(self.starts, samples, side="right") - 1

    def scan(
        self, wanted: Wanted, chosen: Chooser | None = None, pieces: Iterable[int] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Yield `sample` and the wanted columns of the chosen samples, piece by piece.

        If none is chosen there is one empty batch, unless the dataset has no samples at all.
        """
        filled = np.flatnonzero(np.diff(self.starts)).tolist()
        pieces = filled if pieces is None else pieces
        found = False
        for batch in in_bulk(self._numbered(pieces, [*wanted.values()], chosen)):
            found = True
            yield _as_wanted(batch, wanted)
        if filled and not found:
            yield _as_wanted(next(self._numbered(filled, [*wanted.values()], None))[:0], wanted)

    def _numbered(
        self, pieces: Iterable[int], columns: Sequence[Column], chosen: Chooser | None
    ) -> Iterator[pa.RecordBatch]:
        """Yield the chosen rows as they are stored, with their numbers."""
        for piece in pieces:
            first, last = self.starts[piece : piece + 2].tolist()
            mask = chosen(first, last) if chosen else None
            count = last - first if mask is None else np.count_nonzero(mask)
            stop = 0
            for stored in self._read(piece, columns) if count else ():
                start, stop = stop, stop + len(stored)
                numbers = pa.array(np.arange(first + start, first + stop))
                rows = stored.append_column(SAMPLE, numbers)
                yield rows if mask is None or count == len(mask) else rows.filter(mask[start:stop])

    def take(self, samples: Samples, **wanted: Column) -> pa.Table:
        """Return the wanted columns of these samples, in their order. There is at least one."""
        distinct, places = np.unique(samples, return_inverse=True)

        def chosen(start: int, stop: int) -> NDArray[np.bool_]:
            low, high = np.searchsorted(distinct, [start, stop])
            mask = np.zeros(stop - start, bool)
            mask[distinct[low:high] - start] = True
            return mask

        pieces = np.unique(self.owners(distinct)).tolist()
        return pa.Table.from_batches(self.scan(wanted, chosen, pieces)).take(places)


def _as_wanted(stored: pa.RecordBatch, wanted: Wanted) -> pa.RecordBatch:
    batch = pa.record_batch({"sample": stored[SAMPLE.name]})
    for name, column in wanted.items():
        field, values = stored.field(str(column)), stored[str(column)]
        if isinstance(column, Criterion):
            field, values = as_read(column, field, values)
        batch = batch.append_column(field.with_name(name), values)
    return batch


class OwnColumns(Columns):
    """The stored samples of the dataset that is being built."""

    def __init__(self, build: Build, parts: Sequence[Part], output: Output[Any]) -> None:
        super().__init__(build.name, [part.samples for part in parts])
        self._build, self._parts, self._output = build, parts, output
        self._embedded = build.dataset.embed.columns if build.dataset.embed else ()

    def _read(self, piece: int, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        part, own_key = self._parts[piece], Criterion(KEY, "value")
        criteria = {column.stored for column in columns if isinstance(column, Criterion)}
        embedded = {
            each: self._added(part, each) for each in criteria if each.column in self._embedded
        }
        stored = {str(each) for each in criteria - {own_key, *embedded}} | ({LOADED} & {*columns})
        indexed = {"length", *(column for column in columns if isinstance(column, str))} - {LOADED}
        if own_key in criteria:
            indexed.add(KEY)
        others = part.batches("criteria", *stored) if stored else None
        for batch in part.batches("index", *indexed):
            if own_key in criteria:
                batch = batch.append_column(str(own_key), batch[KEY])
            more = [next(others)] if others else []
            more += [
                pa.concat_batches(rows.next(len(batch)).to_batches()) for rows in embedded.values()
            ]
            for other in more:
                for field, values in zip(other.schema, other.columns, strict=True):
                    batch = batch.append_column(field, values)
            yield batch

    def _added(self, part: Part, criterion: Criterion) -> Rebatcher:
        """Read a column that `embed` made."""

        def batches() -> Iterator[pa.RecordBatch]:
            for chunk in part.chunks:
                added = [
                    file for file in chunk.files() if str(file.path.parent) == part.added_folder
                ]
                self._inspector.check(added)
                for values in self._output.added_column(chunk, criterion.column):
                    yield to_store(pa.record_batch({criterion.column: values}), [criterion])

        return Rebatcher(batches())

    @cached_property
    def _inspector(self) -> Inspector:
        return Inspector(self._build, (file for part in self._parts for file in part.files()))


class TestSet(Columns):
    """A dataset that `decontaminate` names."""

    def __init__(self, build: Build, name: str) -> None:
        dataset = build.config.datasets[name]
        self._stored = StoredDataset(dataset, build.config.result_of(name))
        shards = {split: self._stored.shards(split) for split in dataset.splits}
        self._shards = [shard for own in shards.values() for shard in own]
        self.splits = pa.array([split for split, own in shards.items() for _ in own], pa.string())
        """The split of each shard."""
        self.schema = self._stored.schema
        super().__init__(name, [shard["samples"] for shard in self._shards])

    def _read(self, piece: int, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        criteria = [column for column in columns if isinstance(column, Criterion)]
        roots = all_possible_columns(each.column for each in criteria)
        names = [name for name in self.schema.names if name in roots]
        for batch in self._stored.batches(self._shards[piece], names):
            yield to_store(batch, criteria).append_column(KEY, batch[KEY])

    def row(self, sample: int) -> pa.RecordBatch:
        (shard,) = self.owners(np.array([sample]))
        wanted = sample - self.starts[shard]
        batches = self._stored.batches(self._shards[shard], self.schema.names)
        batch = next(batch for batch in batches if batch[POSITION][-1].as_py() >= wanted)
        return batch.slice(wanted - batch[POSITION][0].as_py(), 1)
