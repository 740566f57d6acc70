"""Reads the columns that curation goes by, in the forms that the planner takes.

They come from a build's own parts, whether or not its output stores them, or from a test set.
"""

import functools
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.errors import about
from shardwright.core.output import Output
from shardwright.core.parts.damage import Inspector
from shardwright.core.parts.part import Part
from shardwright.core.parts.writer import hash_name, hashes_of
from shardwright.core.recipes import Samples, groups
from shardwright.core.samples.columns import KEY, POSITION, describe, with_bookkeeping
from shardwright.core.samples.hashing import Hashes, hash_rows
from shardwright.core.stored_dataset import StoredDataset
from shardwright.index.cosines import Floats, Vectors, unit_rows
from shardwright.index.criteria_types import check_criterion
from shardwright.storage.build import Build
from shardwright.util.errors import BuildError

AT_ONCE = 4096
LARGEST = np.finfo(np.float64).max


class _Columns(ABC):
    """Reads columns whose samples are numbered through several groups: parts, or shards."""

    def __init__(self, name: str, sizes: Sequence[int], scratch: Path) -> None:
        self.name, self._scratch = name, scratch
        self.starts = np.cumsum([0, *sizes])
        self.vectors = functools.cache(self._map_vectors)

    @abstractmethod
    def _values(self, group: int, column: str) -> Iterator[pa.Array]: ...

    def _hashes(self, group: int, column: str) -> Iterator[Hashes]:
        return (hash_rows([values], len(values)) for values in self._values(group, column))

    def _groups(self) -> list[int]:
        return np.flatnonzero(np.diff(self.starts)).tolist()

    def owners(self, samples: Samples) -> NDArray[np.int64]:
        return np.searchsorted(self.starts, samples, side="right") - 1

    def keys(self, samples: Samples) -> pa.Array:
        found, places = [pa.array([], pa.large_string())], [samples[:0]]
        for group, own in groups(self.owners(samples)):
            keys = pa.chunked_array(self._values(group, KEY)).cast(pa.large_string())
            found += keys.take(samples[own] - self.starts[group]).chunks
            places.append(own)
        return pa.concat_arrays(found).take(np.argsort(np.concatenate(places)))

    def hashes(self, column: str) -> Hashes:
        found = (some for group in self._groups() for some in self._hashes(group, column))
        return np.concatenate([np.empty((0, 2), np.uint64), *found])

    def scores(self, column: str) -> Floats:
        """Read a column as floats. Infinities are clipped, since a manifest cannot hold them."""
        found = (values for group in self._groups() for values in self._values(group, column))
        return np.concatenate([np.empty(0), *map(_floats, found)]).clip(-LARGEST, LARGEST)

    def _map_vectors(self, column: str) -> tuple[Vectors, NDArray[np.bool_]]:
        """Write a column's unit vectors to a file and map it, to take only spare memory."""
        usable, start, size = np.zeros(self.starts[-1], bool), 0, 0
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            for values in self._in_pieces(column):
                lengths = pc.list_value_length(values).fill_null(0).to_numpy()
                size = size or int(lengths.max())
                present = lengths > 0
                wrong = np.flatnonzero(present & (lengths != size))
                if len(wrong):
                    row = wrong[0]
                    key = self.keys(np.array([start + row]))[0]
                    raise BuildError(
                        f"In '{self.name}', the column '{column}' has vectors of {size:,} numbers, "
                        f"but {lengths[row]:,} for the key {key}. "
                        "Give them one length, or leave such samples out with a step."
                    )
                if present.any():
                    rows = np.zeros((len(values), size))
                    rows[present] = _floats(values.flatten()).reshape(-1, size)
                    unit, usable[start : start + len(values)] = unit_rows(rows)
                    file.seek(start * size * unit.itemsize)
                    file.write(unit.data)
                start += len(values)
            if not size:
                return np.zeros((start, 0), np.float32), usable
            file.truncate(start * size * 4)
            return np.asarray(np.memmap(file, np.float32, "r", shape=(start, size))), usable

    def _in_pieces(self, column: str) -> Iterator[pa.Array]:
        for group in self._groups():
            for values in self._values(group, column):
                yield from (values[at : at + AT_ONCE] for at in range(0, len(values), AT_ONCE))


def _floats(values: pa.Array) -> Floats:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


class OwnColumns(_Columns):
    """The columns of the dataset that is being built."""

    def __init__(self, build: Build, parts: Sequence[Part], output: Output[Any]) -> None:
        super().__init__(build.name, [part.samples for part in parts], build.scratch)
        self._parts, self._output = parts, output
        self._embedded = build.dataset.embed.columns if build.dataset.embed else ()
        self._inspector = Inspector(build, (file for part in parts for file in part.files()))

    def _values(self, group: int, column: str) -> Iterator[pa.Array]:
        part = self._parts[group]
        if column == KEY:
            yield from part.index()[KEY].chunks
        elif column in self._embedded:
            for chunk in part.chunks:
                added = [file for file in chunk.files() if file.path.parent == part.added_folder]
                self._inspector.check(added)
                yield from self._output.added_column(chunk, column)
        else:
            file = part.criteria()
            self._inspector.check([file])
            with pa.OSFile(str(file.path)) as source:
                reader = pa.ipc.open_file(source)
                only = pa.ipc.IpcReadOptions(included_fields=[reader.schema.names.index(column)])
                reader = pa.ipc.open_file(source, options=only)
                yield from (reader.get_batch(n)[0] for n in range(reader.num_record_batches))

    def _hashes(self, group: int, column: str) -> Iterator[Hashes]:
        if column in self._embedded:
            return super()._hashes(group, column)
        return iter([hashes_of(self._parts[group].index()[hash_name(column)])])


class TestSet(_Columns):
    """A dataset that `decontaminate` names."""

    def __init__(self, build: Build, name: str) -> None:
        dataset = build.config.datasets[name]
        self._stored = StoredDataset(dataset, build.config.result_of(name))
        shards = {split: self._stored.shards(split) for split in dataset.splits}
        self._shards = [shard for own in shards.values() for shard in own]
        self.splits = pa.array([split for split, own in shards.items() for _ in own], pa.string())
        """The split of each shard."""
        self.schema = self._stored.schema
        super().__init__(name, [shard["samples"] for shard in self._shards], build.scratch)

    def _values(self, group: int, column: str) -> Iterator[pa.Array]:
        names = [] if column == KEY else [column]
        return (batch[column] for batch in self._stored.batches(self._shards[group], names))

    def row(self, sample: int) -> pa.RecordBatch:
        (shard,) = self.owners(np.array([sample]))
        wanted = sample - self.starts[shard]
        batches = self._stored.batches(self._shards[shard], self.schema.names)
        batch = next(batch for batch in batches if batch[POSITION][-1].as_py() >= wanted)
        return batch.slice(wanted - batch[POSITION][0].as_py(), 1)


def open_test_sets(build: Build, schema: pa.Schema) -> dict[str, TestSet]:
    """Open the datasets that `decontaminate` names, and check that they suit this schema."""
    settings = build.dataset.decontaminate
    if not settings:
        return {}
    tests = {name: TestSet(build, name) for name in settings.against}
    criterion = build.dataset.criteria["decontaminate.column"]
    for name, test in tests.items():
        with about(f"decontaminate.column, in the dataset '{name}'"):
            theirs = check_criterion(with_bookkeeping(test.schema), criterion)
            if settings.near or settings.column not in schema.names:
                continue
            ours = schema.field(settings.column)
            if ours.type != theirs.type:
                raise BuildError(
                    f"'{ours.name}' is {describe(theirs)}, but {describe(ours)} in '{build.name}', "
                    "so no values would be equal. Give both one type with the step `cast`."
                )
    return tests


def check_sizes(own: OwnColumns, tests: Iterable[TestSet], column: str) -> None:
    """Refuse test sets whose vectors have another length than the dataset's."""
    ours = own.vectors(column)[0].shape[1]
    for test in tests:
        theirs, usable = test.vectors(column)
        if not usable.any() or ours not in (0, theirs.shape[1]):
            held = f"vectors of {theirs.shape[1]:,} numbers" if usable.any() else "no vector"
            raise BuildError(
                f"decontaminate: '{column}' holds {held} in '{test.name}', and vectors of {ours:,} "
                f"numbers in '{own.name}'. Make both with one model."
            )
