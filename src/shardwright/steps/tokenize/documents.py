"""The step `tokenize` with `documents: true`."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.step import IDS
from shardwright.core.bounds import Bounds
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.nested import lists_of
from shardwright.core.step import Step
from shardwright.steps.columns.cast import text_field
from shardwright.steps.tokenize.settings import Tokenize
from shardwright.steps.tokenize.token_file import TokenFile
from shardwright.util.errors import BuildError

SMALL_VOCABULARY = 65_500
"""Below this many tokens, ids take two bytes, as with Megatron's own tool."""
TEXT_BYTES_A_THREAD = 1 << 20
"""While it is being encoded, text takes up to a hundred times its size."""


class DocumentsStep(Step[Tokenize]):
    def needs(self, wanted: Wanted) -> Wanted:
        return None if wanted is None else wanted - {IDS} | {self._text}

    def output_schema(self, schema: pa.Schema, sample: object) -> pa.Schema:
        text_field(schema, self._text)
        if IDS in schema.names:
            raise BuildError(f"it makes a column '{IDS}'. `rename` the one that is there first.")
        self._end  # noqa: B018  (a model without one is refused before any conversion)
        kind = pa.uint16() if self._tokenizer.largest_id() + 1 < SMALL_VOCABULARY else pa.int32()
        ids = self._tokenizer.noted(pa.field(IDS, pa.list_(kind)), self.settings.model)
        return columns.with_bookkeeping([*columns.user_fields(schema), ids])

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        batch = ledger.reject_nulls(batch, self._text)
        if not len(batch):
            return columns.empty_batch(self.schema)
        texts = batch[self._text]
        sizes = pc.binary_length(texts).to_numpy().astype(np.int64)
        pieces = Bounds(None, TEXT_BYTES_A_THREAD * self.context.threads).ranges(sizes)
        ids = pa.concat_arrays([self._ids(texts[start:stop]) for start, stop in pieces])
        arrays = [ids if name == IDS else batch[name] for name in self.schema.names]
        return pa.record_batch(arrays, schema=self.schema)

    def _ids(self, texts: pa.Array) -> pa.Array:
        documents = self._tokenizer.encode(texts.to_pylist())
        lengths = np.fromiter(map(len, documents), np.int64, len(documents))
        dtype = self.schema.field(IDS).type.value_type.to_pandas_dtype()
        start, end = self._start, np.array([self._end])
        pieces = [piece for document in documents for piece in (start, document, end)]
        ids = np.concatenate(pieces, dtype=dtype, casting="unsafe")
        return lists_of(len(start) + lengths + 1, pa.array(ids))

    @property
    def _text(self) -> str:
        return self.settings.input or "text"

    @cached_property
    def _tokenizer(self) -> TokenFile:
        (model,) = self.settings.models()
        return TokenFile(Path(self.context.models[model]))

    @cached_property
    def _start(self) -> NDArray[np.int64]:
        return np.array(self._tokenizer.start_ids() if self.settings.start_token else [], np.int64)

    @cached_property
    def _end(self) -> int:
        return self._tokenizer.end_id(self.settings.end_token)
