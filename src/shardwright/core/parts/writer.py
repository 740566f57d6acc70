"""A part is one converted input: its data files (chunks), an index of them, and its drops."""

import hashlib
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.step import IDS
from shardwright.core.bounds import Bounds
from shardwright.core.ledger import Ledger
from shardwright.core.output import ChunkFile, Encoded, Origin, Output
from shardwright.core.parts.part import ONE_THREAD, ChunkFacts, PartMeta
from shardwright.core.samples.columns import KEY, PACKED, POSITION, is_list, joined_bytes
from shardwright.core.samples.hashing import as_array, hash_rows
from shardwright.core.samples.measures import Measurer
from shardwright.core.sink import Sink
from shardwright.storage.cache.data_file import FileInfo
from shardwright.storage.cache.entries import Draft
from shardwright.util.files import digest

PLAIN = pa.ipc.IpcWriteOptions(use_threads=False)
COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
FEW_ROWS = 100
"""A table that starts with fewer is not worth compressing."""
TOKENS = "tokens"


def write_arrow(path: Path, table: pa.Table) -> FileInfo:
    path.unlink(missing_ok=True)  # a retried job writes its files again
    file = _ArrowFile(path, table.schema, compress=len(table) >= FEW_ROWS)
    for batch in table.to_batches(1 << 20):
        file.write(batch)
    return file.finish()


class _ArrowFile:
    def __init__(self, path: Path, schema: pa.Schema, compress: bool) -> None:
        self._sink = Sink(path, sha256=False)
        self._pending = io.BytesIO()
        """Arrow writes in many small pieces, which this takes sooner than the sink."""
        options = COMPRESSED if compress else PLAIN
        self._writer = pa.ipc.new_file(self._pending, schema, options=options)

    def write(self, batch: pa.RecordBatch) -> None:
        self._writer.write_batch(batch)
        self._pass_on()

    def finish(self) -> FileInfo:
        self._writer.close()
        self._pass_on()
        return self._sink.finish()

    def _pass_on(self) -> None:
        self._sink.write(self._pending.getvalue())
        self._pending.seek(0)
        self._pending.truncate()


def read_arrow(path: Path) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        return pa.ipc.open_file(file, options=ONE_THREAD).read_all()


def read_batches(path: Path) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_file(file, options=ONE_THREAD)
        yield from map(reader.get_batch, range(reader.num_record_batches))


def counts_tokens(output: Output[Any]) -> bool:
    """Whether it stores lists of ids. The index then has their lengths as `TOKENS`."""
    kind = output.schema.field(IDS).type if IDS in output.content_columns() else pa.null()
    return is_list(kind) and pa.types.is_integer(kind.value_type)


def source_samples(index: pa.Table | pa.RecordBatch) -> int:
    """How many samples of the source the stored rows hold."""
    if PACKED not in index.schema.names:
        return len(index)
    return int(pc.list_value_length(index[PACKED]).to_numpy().sum())


class TableFile:
    """An Arrow file that is written batch by batch. Without a batch, there is no file."""

    def __init__(self, path: Path, compress: bool = True) -> None:
        self.path, self._compress = path, compress
        self._file: _ArrowFile | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        if self._file is None:
            compress = self._compress and len(batch) >= FEW_ROWS
            self._file = _ArrowFile(self.path, batch.schema, compress)
        self._file.write(batch)

    def finish(self) -> FileInfo | None:
        return self._file.finish() if self._file else None


class KeyRange:
    """Watches whether keys ascend, as row numbers do. None of those can be a repeat."""

    def __init__(self) -> None:
        self.ends: list[str] | None = []
        """The first and the last key, or None once they do not ascend."""

    def add(self, keys: pa.Array) -> None:
        if self.ends is None:
            return
        first, last = keys[0].as_py(), keys[-1].as_py()
        follows = not self.ends or self.ends[1] < first
        if follows and not pc.less(keys[:-1], keys[1:]).false_count:
            self.ends = [self.ends[0] if self.ends else first, last]
        else:
            self.ends = None


class BoundedFile:
    """A file that takes samples until it reaches the bounds."""

    def __init__(self, file: ChunkFile, bounds: Bounds) -> None:
        self._file, self._bounds, self._size = file, bounds, 0
        self.samples, self.full = 0, False

    def take(self, encoded: Encoded, start: int) -> int:
        """Write the samples from `start` that fit, and return where they stop."""
        stop = self._bounds.stop(encoded.ends, start, self.samples, self._size)
        if stop > start:
            self._file.write(encoded, start, stop)
            self.samples += stop - start
            self._size += int(encoded.lengths[start:stop].sum())
        self.full = stop < len(encoded.lengths) or self._bounds.reached(self.samples, self._size)
        return stop

    def close(self) -> FileInfo:
        return self._file.close()


class PartWriter:
    """Streams batches into chunks within the output's bounds.

    The index has a row for each stored sample: its key, position and length. The columns that
    selections go by are in a file of their own, since the output need not store them.
    """

    def __init__(
        self,
        draft: Draft,
        output: Output[Any],
        ledger: Ledger,
        origin: Callable[[Encoded], Origin],
        criteria: Callable[[pa.RecordBatch], pa.RecordBatch | None],
    ) -> None:
        """Start a part in `draft`. `origin` describes its input, given the first batch."""
        self._origin = origin
        self._draft, self._output, self._ledger = draft, output, ledger
        self._chunks: list[ChunkFacts] = []
        self._open: BoundedFile | None = None
        self._index = TableFile(draft.folder / "index.arrow")
        self._criteria_of = criteria
        self._criteria = TableFile(draft.folder / "criteria.arrow")
        stored = [output.schema.field(name) for name in output.content_columns()]
        self._measurer = Measurer(stored, ledger.input_name)
        self._stored = 0
        self._keys_intact = True
        self._key_range = KeyRange()
        self._counts_tokens = counts_tokens(output)
        self._hashes_rows = output.dataset.hashes_rows
        self._keys, self._key_lengths, self._values = (hashlib.sha256() for _ in range(3))

    def write(self, encoded: Encoded) -> None:
        if not len(encoded.batch):
            return
        self._add_to_index(encoded)
        self._measurer.add(encoded.batch)
        if (criteria := self._criteria_of(encoded.batch)) is not None:
            self._criteria.write(criteria)
        self._keys_intact &= encoded.keys_intact
        start = 0
        while start < len(encoded.batch):
            chunk = self._open or self._start_chunk(encoded)
            start = chunk.take(encoded, start)
            if chunk.full:
                self._close_chunk(chunk)

    def finish(self) -> None:
        if self._open:
            self._close_chunk(self._open)
        drops = self._ledger.drops()
        if self._ledger.read != self._stored + len(drops):
            raise AssertionError(
                f"{self._ledger.input_name}: {self._ledger.read} samples were read, but "
                f"{self._stored} stored and {len(drops)} dropped"
            )
        meta = PartMeta(
            read=self._ledger.read,
            chunks=self._chunks,
            key_range=self._key_range.ends,
            keys_intact=self._keys_intact,
            warnings=self._ledger.warnings,
        )
        if self._hashes_rows:
            meta["values"] = self._values.hexdigest()[:32]
            meta["content"] = digest(
                self._keys.hexdigest(), self._key_lengths.hexdigest(), meta["values"]
            )
        elif all(chunk["data"]["sha256"] or "xxh3" in chunk["data"] for chunk in self._chunks):
            meta["content"] = digest(self._chunks)
        folder = self._draft.folder
        if index := self._index.finish():
            meta["index"] = index
            meta["measures"] = write_arrow(folder / "measures.arrow", self._measurer.finish())
        if criteria := self._criteria.finish():
            meta["criteria"] = criteria
        if len(drops):
            meta["drops"] = write_arrow(folder / "drops.arrow", drops.combine_chunks())
        if any(self._ledger.examples):
            examples = self._ledger.examples.to_table()
            meta["examples"] = write_arrow(folder / "examples.arrow", examples)
        self._draft.meta.update(meta)

    def _add_to_index(self, encoded: Encoded) -> None:
        batch = encoded.batch
        index = {
            name: batch[name] for name in (KEY, POSITION, PACKED) if name in batch.schema.names
        }
        index["length"] = encoded.lengths
        if self._counts_tokens:
            index[TOKENS] = batch[IDS].value_lengths().fill_null(0)
        if self._hashes_rows:
            stored = [batch[name] for name in self._output.content_columns()]
            index["content"] = as_array(hash_rows(stored, len(batch)))
            self._values.update(index["content"].buffers()[1])
            self._keys.update(joined_bytes(batch[KEY]))
            self._key_lengths.update(pc.binary_length(batch[KEY]).to_numpy().data)
        self._index.write(pa.record_batch(index))
        self._key_range.add(batch[KEY])
        self._stored += source_samples(batch)

    def _start_chunk(self, encoded: Encoded) -> BoundedFile:
        path = self._draft.folder / f"{len(self._chunks):06d}{self._output.suffix}"
        origin = None if self._chunks else self._origin(encoded)
        self._open = BoundedFile(self._output.create(path, origin), self._output.bounds)
        return self._open

    def _close_chunk(self, chunk: BoundedFile) -> None:
        self._chunks.append(ChunkFacts(data=chunk.close(), samples=chunk.samples, full=chunk.full))
        self._open = None
