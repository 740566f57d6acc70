"""A part is one converted input: its data files (chunks), an index of them, and its drops."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.base.files import digest
from shardwright.cache import loans
from shardwright.cache.data_file import file_facts
from shardwright.cache.entries import Draft
from shardwright.outputs.base import ChunkFile, Encoded, Output
from shardwright.records.columns import KEY, PACKED, POSITION, joined_bytes
from shardwright.records.hashing import Hashes, hash_rows
from shardwright.records.ledger import Ledger

INDEX, DROPS_FILE = "index.arrow", "drops.arrow"
HASH = pa.binary(16)
COMPRESSED = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)


def write_arrow(path: Path, table: pa.Table) -> None:
    with pa.ipc.new_file(str(path), table.schema, options=COMPRESSED) as writer:
        writer.write_table(table, max_chunksize=1 << 20)


def read_arrow(path: Path) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        return pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def hashes_of(column: pa.ChunkedArray) -> Hashes:
    array = column.combine_chunks()
    return np.frombuffer(array.buffers()[1], "<u8", 2 * len(array), 16 * array.offset).reshape(
        -1, 2
    )


def source_samples(index: pa.Table | pa.RecordBatch) -> int:
    """How many samples of the source the stored rows hold."""
    if PACKED not in index.schema.names:
        return len(index)
    return int(pc.list_value_length(index[PACKED]).to_numpy().sum())


@dataclass
class _OpenChunk:
    path: Path
    file: ChunkFile
    borrows: bool
    samples: int = 0
    size: int = 0


class PartWriter:
    """Streams batches into chunks within the output's bounds.

    The index has a row for each stored sample: its key, position, length and content hash, and
    with `dedup: {column: ...}` that column's hash.
    """

    def __init__(
        self,
        draft: Draft,
        output: Output[Any],
        ledger: Ledger,
        input_bytes: int,
        places: loans.Places,
    ) -> None:
        """The source fills `places` as it reads."""
        self._input_bytes, self._places = input_bytes, places
        self._draft, self._output, self._ledger = draft, output, ledger
        self._chunks: list[dict[str, Any]] = []
        self._open: _OpenChunk | None = None
        self._index: list[pa.RecordBatch] = []
        self._stored = 0
        self._keys, self._key_lengths, self._contents = (hashlib.sha256() for _ in range(3))

    def write(self, batch: pa.RecordBatch) -> None:
        encoded = self._output.encode(batch, self._ledger)
        if not len(encoded.batch):
            return
        self._add_to_index(encoded)
        bounds, ends, start = self._output.bounds, np.cumsum(encoded.lengths), 0
        while start < len(ends):
            chunk = self._open or self._start_chunk(encoded)
            stop = bounds.stop(ends, start, chunk.samples, chunk.size)
            if stop > start:
                chunk.file.write(encoded, start, stop)
                chunk.samples += stop - start
                chunk.size += int(encoded.lengths[start:stop].sum())
            if stop < len(ends) or bounds.reached(chunk.samples, chunk.size):
                self._close_chunk(chunk, full=True)
            start = stop

    def finish(self) -> None:
        if self._open:
            self._close_chunk(self._open, full=not self._output.settings.merges_remainders)
        drops = self._ledger.drops()
        if self._ledger.read != self._stored + len(drops):
            raise AssertionError(
                f"{self._ledger.input_name}: {self._ledger.read} samples were read, but "
                f"{self._stored} stored and {len(drops)} dropped"
            )
        if self._index:
            write_arrow(self._draft.folder / INDEX, pa.Table.from_batches(self._index))
        if len(drops):
            write_arrow(self._draft.folder / DROPS_FILE, drops.combine_chunks())
        self._draft.meta.update(
            read=self._ledger.read,
            dropped=len(drops),
            chunks=self._chunks,
            content=digest(
                [h.hexdigest() for h in (self._keys, self._key_lengths, self._contents)]
            ),
            warnings=self._ledger.warnings,
        )

    def _add_to_index(self, encoded: Encoded) -> None:
        batch = encoded.batch

        def hashed(names: list[str]) -> pa.Array:
            hashes = hash_rows([batch[name] for name in names], len(batch))
            return pa.Array.from_buffers(HASH, len(batch), [None, pa.py_buffer(hashes)])

        index = {
            name: batch[name] for name in (KEY, POSITION, PACKED) if name in batch.schema.names
        }
        index |= {"length": encoded.lengths, "content": hashed(self._output.content_columns())}
        if column := self._output.dataset.dedup_column:
            index["column"] = hashed([column])
        self._index.append(pa.record_batch(index))
        self._stored += source_samples(batch)
        self._keys.update(joined_bytes(batch[KEY]))
        self._key_lengths.update(pc.binary_length(batch[KEY]).to_numpy().data)
        self._contents.update(index["content"].buffers()[1])

    def _start_chunk(self, encoded: Encoded) -> _OpenChunk:
        path = self._draft.folder / f"{len(self._chunks):06d}{self._output.suffix}"
        file = None
        if self._places and self._input_bytes >= loans.SMALLEST_LENDER:
            samples = int(self._input_bytes / encoded.lengths.mean())  # a guess will do
            if not self._output.bounds.reached(samples, self._input_bytes):
                file = self._output.create_borrowing(path, self._places)
        self._open = _OpenChunk(path, file or self._output.create(path), borrows=file is not None)
        return self._open

    def _close_chunk(self, chunk: _OpenChunk, full: bool) -> None:
        chunk.file.close()
        checksum = self._output.seal(chunk.path) if full and not chunk.borrows else None
        self._chunks.append(
            file_facts(chunk.path, chunk.samples, checksum) | {"borrows": chunk.borrows}
        )
        self._open = None
