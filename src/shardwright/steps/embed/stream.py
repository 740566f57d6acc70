"""Streams the rows of data files through decoding and the model, in order."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from shardwright.core.output import Output
from shardwright.core.samples.images import BadImage
from shardwright.steps.embed.columns import vector_schema
from shardwright.steps.embed.encoder import Encoder, Vectors, unit
from shardwright.steps.embed.pixels import Pixels
from shardwright.steps.embed.processes import FORK, in_processes
from shardwright.steps.embed.settings import Embed
from shardwright.storage.cache.data_file import DataFile
from shardwright.util.threads import ahead, read_ahead

T = TypeVar("T")
Mask = NDArray[np.bool_]

ROWS_A_TASK = 16


@dataclass(slots=True)
class PendingRow:
    file: Path
    image: bytes | None
    text: str | None
    pixels: Pixels | None = None
    reason: str | None = None
    """Why it gets no vector."""


class Embedded(NamedTuple):
    file: Path
    vectors: pa.RecordBatch
    """One row for each of the batch, null where it is rejected."""
    reasons: dict[int, str]
    """By row of the batch."""


class Embedder:
    def __init__(self, encoder: Encoder, settings: Embed, output: Output[Any]) -> None:
        self._encoder, self._settings, self._output = encoder, settings, output
        self._size = encoder.vector_size()
        self.schema = vector_schema(settings, self._size)

    def stream(self, files: Iterable[DataFile], threads: int) -> Generator[Embedded, None, None]:
        """Yield the vectors of the files' rows, a batch at a time.

        Work runs ahead from one file into the next, but no batch spans two: a vector never
        depends on what else its job was given.

        On a CPU each thread takes whole batches through the model, which keeps cores busier than
        sharing one batch, and gives the same bits at any thread count.
        """
        torch.set_num_threads(1)
        if self._encoder.device == "cuda":
            yield from self._feed_gpu(files, threads)
            return
        with ThreadPoolExecutor(threads) as workers:
            rows = ahead(workers, self._decode, self._read(files), 4 * threads)
            yield from ahead(workers, self._embed, self._batches(rows), 2 * threads)

    def _feed_gpu(self, files: Iterable[DataFile], processes: int) -> Iterator[Embedded]:
        """Decode in processes, as threads would take the interpreter's lock from the feeder."""
        rows = self._read(read_ahead(files, 1))  # the next file is checked meanwhile
        with ExitStack() as stack:
            if self._settings.image:
                self._encoder.preprocessor.one_large_image = FORK.Lock()
                groups = iter(lambda: list(islice(rows, ROWS_A_TASK)), [])
                decoded = stack.enter_context(in_processes(self._decode_all, groups, processes))
            else:
                decoded = iter([map(self._decode, rows)])
            feeder = stack.enter_context(ThreadPoolExecutor(1))
            yield from ahead(feeder, self._embed, self._batches(chain.from_iterable(decoded)), 2)

    def _decode_all(self, rows: list[PendingRow]) -> Iterable[PendingRow]:
        for row in map(self._decode, rows):
            if row.pixels:  # a cropped view would be pickled byte by byte
                row.pixels = {name: np.ascontiguousarray(one) for name, one in row.pixels.items()}
        return rows

    def _read(self, files: Iterable[DataFile]) -> Iterator[PendingRow]:
        image, text = self._settings.image, self._settings.text
        for file in files:
            for table in self._output.stored_columns(file, list(filter(None, (image, text)))):
                texts = table[text].to_pylist() if text else [None] * len(table)
                for row, caption in enumerate(texts):
                    yield PendingRow(
                        file.path, table[image][row].as_py() if image else None, caption
                    )

    def _decode(self, row: PendingRow) -> PendingRow:
        data, row.image = row.image, None
        if data is not None:
            try:
                row.pixels = self._encoder.preprocessor.decode(data)
            except BadImage as error:
                row.reason = str(error)
        elif self._settings.image or row.text is None:
            row.reason = f"null in column '{self._settings.image or self._settings.text}'"
        return row

    def _batches(self, rows: Iterable[PendingRow]) -> Iterator[list[PendingRow]]:
        for _, own in groupby(rows, lambda row: row.file):
            while batch := list(islice(own, self._encoder.batch_size)):
                yield batch

    def _embed(self, rows: Sequence[PendingRow]) -> Embedded:
        columns = []
        if self._settings.image:
            images, no_image = self._apply(self._encoder.images, [row.pixels for row in rows])
            columns.append(self._column(images, no_image))
        if self._settings.text:
            captions = [None if row.reason else row.text for row in rows]
            texts, no_text = self._apply(self._encoder.texts, captions)
            columns.append(self._column(texts, no_text))
        if len(columns) == 2:
            columns.append(pa.array(np.einsum("ij,ij->i", unit(images), unit(texts)), mask=no_text))
        reasons = {number: row.reason for number, row in enumerate(rows) if row.reason}
        return Embedded(rows[0].file, pa.record_batch(columns, schema=self.schema), reasons)

    def _apply(
        self, encode: Callable[[list[T]], Vectors], items: Sequence[T | None]
    ) -> tuple[Vectors, Mask]:
        """Return the items' vectors, and a mask of the absent items."""
        absent = np.array([item is None for item in items])
        vectors = np.zeros((len(items), self._size), np.float32)
        if not absent.all():
            vectors[~absent] = encode([item for item in items if item is not None])
        return vectors, absent

    def _column(self, vectors: Vectors, absent: Mask) -> pa.Array:
        values = unit(vectors) if self._settings.normalize else vectors
        return pa.FixedSizeListArray.from_arrays(values.ravel(), self._size, mask=pa.array(absent))
