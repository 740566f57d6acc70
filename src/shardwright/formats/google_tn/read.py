"""The source `google_tn`."""

import os
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import IO, TypeVar

import numpy as np
import pyarrow as pa
from joblib import Parallel, delayed
from numpy.typing import NDArray

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.notes import Notes
from shardwright.core.source import Source
from shardwright.core.text_stream import BLOCK_BYTES, TextStream
from shardwright.formats.google_tn.instances import InstanceMaker
from shardwright.formats.google_tn.sentences import find_sentences
from shardwright.formats.google_tn.settings import GoogleTn
from shardwright.storage.inputs.input import Input

BLOCK_SENTENCES = 4096
FEWEST_PARALLEL_BLOCKS = 8
"""Fewer are done before worker processes have started."""
BLOCKS_AHEAD = 16
"""How far each worker may run ahead of the steps."""

T = TypeVar("T")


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
        settings = self.settings
        class_ids = {name: number for number, name in enumerate(settings.classes)}
        maker = InstanceMaker(settings.mode, settings.lang, settings.augment, class_ids)
        stream = TextStream(item.path, settings.encoding)
        with tempfile.TemporaryFile() as text:  # as plain UTF-8, which can be read in any order
            text.writelines(stream)
            text.seek(0)
            sentences = self._sentences(item, text)
            for instances, rejected in self._each_block(maker.of_block, sentences, text):
                for line, reason in rejected:
                    ledger.reject_unread(line, columns.row_key(item.name, line), reason)
                arrays = [pa.array([getattr(i, f.name) for i in instances], f.type) for f in schema]
                keys = [f"{columns.row_key(item.name, i.line)}-{i.variant}" for i in instances]
                yield columns.make_batch(schema, arrays, keys, [i.line for i in instances])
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

    def _each_block(
        self,
        work: Callable[[list[tuple[bytes, int, int]]], T],
        sentences: NDArray[np.int64],
        text: IO[bytes],
    ) -> Iterator[T]:
        """Apply `work` to each block of sentences in turn, in worker processes if that pays."""

        def loaded(block: NDArray[np.int64]) -> list[tuple[bytes, int, int]]:
            file = text.fileno()
            return [(os.pread(file, size, at), n, seed) for at, size, n, seed in block.tolist()]

        blocks = np.split(sentences, range(BLOCK_SENTENCES, len(sentences), BLOCK_SENTENCES))
        threads = self.context.threads
        if threads == 1 or len(blocks) < FEWEST_PARALLEL_BLOCKS:
            yield from (work(loaded(block)) for block in blocks)
            return
        workers = Parallel(threads, return_as="generator", batch_size=1)
        for start in range(0, len(blocks), BLOCKS_AHEAD * threads):
            some = blocks[start : start + BLOCKS_AHEAD * threads]
            yield from workers(delayed(work)(loaded(block)) for block in some)
