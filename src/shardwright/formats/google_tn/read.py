"""The source `google_tn`."""

import random
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.bounds import Bounds
from shardwright.core.ledger import Ledger
from shardwright.core.open_files import bytes_at
from shardwright.core.samples import columns
from shardwright.core.samples.notes import Notes
from shardwright.core.source import Source
from shardwright.core.text_stream import BLOCK_BYTES, TextStream
from shardwright.formats.google_tn.instances import InstanceMaker
from shardwright.formats.google_tn.sentences import Rejection, Sentence, find_sentences
from shardwright.formats.google_tn.settings import GoogleTn
from shardwright.storage.inputs.input import Input
from shardwright.util.processes import Workers

BLOCK_SENTENCES = 4096
FEWEST_PARALLEL_BLOCKS = 16
"""Fewer are done before worker processes have started."""

Made = tuple[pa.RecordBatch, list[Rejection]]


class GoogleTnSource(Source[GoogleTn, None]):
    """Reads sentences as instances.

    A first pass notes where the sentences are, so shuffling never holds a file in memory.
    An instance's position is its token's line number.
    """

    def unify_schemas(
        self, inferred: Sequence[tuple[Input, None]], wanted: columns.Wanted
    ) -> pa.Schema:
        return pa.schema(
            [
                pa.field("input", pa.string()),
                Notes(tokenize=True).field("input_center", pa.string()),
                pa.field("target", pa.string()),
                pa.field("direction", pa.int64()),
                columns.label_field("semiotic_class_id", self.settings.classes),
            ]
        )

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        stream = TextStream(item.path, self.settings.encoding)
        with tempfile.TemporaryFile() as text:  # as plain UTF-8, which can be read in any order
            text.writelines(stream)
            text.seek(0)
            for instances, rejected in self._instances(self._sentences(item, text), text):
                for line, reason in rejected:
                    ledger.reject_unread(line, columns.row_key(item.name, line), reason)
                arrays = [instances[field.name].cast(field.type) for field in schema]
                lines = instances["line"].to_numpy()
                keys = columns.row_keys(item.name, lines)
                keys = pc.binary_join_element_wise(keys, instances["variant"], "-")
                yield columns.make_batch(schema, arrays, keys, lines)
        if stream.warning:
            ledger.warn(stream.warning)

    def _sentences(self, item: Input, text: IO[bytes]) -> NDArray[np.int64]:
        """List the sentences in the order of reading: each one's `SentenceSpan`, and its seed."""
        # Of all that `random` offers, only this method is promised never to change.
        draw = random.Random(f"{self.context.seed} {item.name}").random
        blocks = iter(lambda: text.read(BLOCK_BYTES) + text.readline(), b"")
        rows = ((*span, int(draw() * 2**53)) for span in find_sentences(blocks))
        sentences = np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 4)
        if not self.settings.shuffle_sentences:
            return sentences
        return sentences[np.argsort(sentences[:, -1], kind="stable")]

    def _instances(self, sentences: NDArray[np.int64], text: IO[bytes]) -> Iterator[Made]:
        """Convert each block of sentences in turn, in worker processes if that pays."""

        def loaded(block: NDArray[np.int64]) -> list[Sentence]:
            file, rows = text.fileno(), block.tolist()
            return [Sentence(bytes_at(file, at, size), line, seed) for at, size, line, seed in rows]

        ranges = Bounds(BLOCK_SENTENCES, columns.BATCH_BYTES).ranges(sentences[:, 1])
        blocks = [sentences[start:stop] for start, stop in ranges]
        if self.context.threads == 1 or len(blocks) < FEWEST_PARALLEL_BLOCKS:
            return map(self._maker.of_block, map(loaded, blocks))
        return self._workers.map(map(loaded, blocks))

    @cached_property
    def _maker(self) -> InstanceMaker:
        settings = self.settings
        return InstanceMaker(settings.mode, settings.lang, settings.augment, settings.classes)

    @cached_property
    def _workers(self) -> Workers[Sequence[Sentence], Made]:
        return Workers(self.context.threads, self._maker.of_block, "the source `google_tn`")
