"""The step `tokenize`."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardwright.config.step import IGNORED_LABEL
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.columns import KEY, PACKED, POSITION, Wanted
from shardwright.core.samples.notes import Notes
from shardwright.core.step import Step
from shardwright.steps.columns.cast import text_field
from shardwright.steps.rowwise import in_pieces
from shardwright.steps.tokenize.padding import Padded, grouped
from shardwright.steps.tokenize.settings import Tokenize
from shardwright.steps.tokenize.tokenizer import Encode, Tokenizer, load_tokenizer
from shardwright.util.errors import BuildError
from shardwright.util.words import plural

MATRIX = pa.list_(pa.list_(pa.int32()))
FROM_INPUT, FROM_TARGET = ("input_ids", "attention_mask"), ("decoder_input_ids", "labels")
ROWS_AT_ONCE = 4096
TEXT_BYTES_AT_ONCE = 1 << 20
"""While it is being encoded, text takes about a hundred times its size."""

# The ids travel with their rows until a batch is full. No user's column has such a name.
INPUT_IDS, TARGET_IDS = "__input_ids__", "__target_ids__"


class TokenizeStep(Step[Tokenize]):
    """Packs ids into padded batches. A column with the note `tokenize` is encoded as well.

    Padding is the tokenizer's pad id, or else its end id, and -100 in `labels`. Columns of numbers
    and tensors go along with a row for each sample, and a null in one rejects its sample.
    """

    def needs(self, wanted: Wanted) -> Wanted:
        if wanted is None:
            return None
        made, texts = set(FROM_INPUT), {self.settings.input or "input"}
        if self.settings.target:
            made.update(FROM_TARGET)
            texts.add(self.settings.target)
        elif not self.settings.input:
            texts.add("target")
        return wanted - made | texts

    def output_schema(self, schema: pa.Schema, sample: object) -> pa.Schema:
        texts = self._texts(schema)
        for name in texts.values():
            text_field(schema, name)
        first = [pa.field(name, MATRIX) for name in FROM_INPUT]
        last = [pa.field(name, MATRIX) for name in FROM_TARGET if TARGET_IDS in texts]
        carried = [self._batched(field) for field in self._carried(schema)]
        if clashes := {field.name for field in carried} & {field.name for field in first + last}:
            name = min(clashes)
            raise BuildError(f"it makes a column '{name}'. `rename` the one that is there first.")
        fields = columns.with_bookkeeping([*first, *carried, *last])
        return fields.append(pa.field(PACKED, pa.list_(pa.int64())))

    def run(self, batches: Iterator[pa.RecordBatch], ledger: Ledger) -> Iterator[pa.RecordBatch]:
        size, packed = self.settings.batch_size, 0
        waiting = None
        for batch in chain.from_iterable(map(self._pieces, batches)):
            rows = self._encode(batch, ledger)
            if waiting is not None:
                rows = pa.concat_batches([waiting, rows])
            count = len(rows) // size
            waiting = rows.slice(count * size)
            if count:
                yield self._pack(rows.slice(0, count * size), ledger.input_name, packed)
                packed += count
        if waiting is not None:
            reason = f"partial batch: too few rows at the input's end for a batch of {size}"
            ledger.drop(waiting, np.ones(len(waiting), bool), "filtered", reason)
        if packed and self._tokenizer.pad_id is None:
            ledger.warn(
                "The tokenizer has no pad token, so {n} <batch is|batches are> padded with its end "
                "token.",
                packed,
            )

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        (model,) = self.settings.models()
        return load_tokenizer(Path(self.context.models[model]), model.name)

    @property
    def _pad_id(self) -> int:
        for known in (self._tokenizer.pad_id, self._tokenizer.end_id):
            if known is not None:
                return known
        raise BuildError(
            f"The tokenizer '{self.settings.model}' has neither a pad token nor an end token. Set "
            "its `pad_token`, save it with `save_pretrained`, and give that folder as `model`."
        )

    def _texts(self, schema: pa.Schema) -> dict[str, str]:
        """Return the text column that each column of ids is made from."""
        texts = {INPUT_IDS: self.settings.input or "input"}
        if self.settings.target or (not self.settings.input and "target" in schema.names):
            texts[TARGET_IDS] = self.settings.target or "target"
        return texts

    def _carried(self, schema: pa.Schema) -> list[pa.Field]:
        """Return the columns that go into a batch under their own names."""
        return [
            field
            for field in columns.user_fields(schema)
            if columns.is_number(field.type) or _is_marked(field) or _is_tensor(field)
        ]

    def _batched(self, field: pa.Field) -> pa.Field:
        if (shape := columns.tensor_shape(field)) is not None:
            batch_shape = [self.settings.batch_size, *shape]
            return columns.tensor_field(field.name, field.type.value_type, batch_shape)
        return pa.field(field.name, MATRIX if _is_marked(field) else pa.list_(pa.list_(field.type)))

    def _pieces(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        text_bytes = sum(batch[name].nbytes for name in self._texts(batch.schema).values())
        rows = min(ROWS_AT_ONCE, 1 + TEXT_BYTES_AT_ONCE * len(batch) // (text_bytes + 1))
        return in_pieces([batch], rows)

    def _encode(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        """Return the rows of a fitting length, with ids in place of text."""
        texts, carried = self._texts(batch.schema), self._carried(batch.schema)
        for name in [*texts.values(), *(field.name for field in carried)]:
            batch = ledger.reject_nulls(batch, name)
        tokenizer, settings = self._tokenizer, self.settings
        for ids, name in texts.items():
            encode = tokenizer.encode_targets if ids == TARGET_IDS else tokenizer.encode
            batch = batch.append_column(ids, _ids(batch[name], encode))
            reason = f"too long: '{name}' has more than {plural(settings.max_length, 'id')}"
            too_long = batch[ids].value_lengths().to_numpy() > settings.max_length
            batch = ledger.drop(batch, too_long, "filtered", reason)
            reason = f"too short: '{name}' has fewer than {plural(settings.min_length, 'id')}"
            too_short = batch[ids].value_lengths().to_numpy() < settings.min_length
            batch = ledger.drop(batch, too_short, "filtered", reason)
        for field in filter(_is_marked, carried):
            encoded = _ids(batch[field.name], tokenizer.encode)
            batch = columns.replace_column(batch, field.with_type(encoded.type), encoded)
        return batch.select([*texts, *(field.name for field in carried), KEY, POSITION])

    def _pack(self, rows: pa.RecordBatch, input_name: str, first: int) -> pa.RecordBatch:
        """Make one row of each `batch_size` rows. `first` is the number of the first batch."""
        size, pad = self.settings.batch_size, self._pad_id
        inputs = Padded(rows[INPUT_IDS], size)
        made = {"input_ids": inputs.ids(pad), "attention_mask": inputs.mask()}
        if TARGET_IDS in rows.schema.names:
            targets, start = Padded(rows[TARGET_IDS], size), self.settings.decoder_start_id
            made["decoder_input_ids"] = targets.shifted(pad if start is None else start, pad)
            made["labels"] = targets.ids(IGNORED_LABEL)
        made[KEY] = columns.row_keys(f"{input_name}/batch", first + np.arange(len(rows) // size))
        made[POSITION] = pa.array(rows[POSITION].to_numpy()[::size])
        made[PACKED] = grouped(rows[POSITION], size)
        for field in self.schema:
            if field.name in made:
                continue
            column = rows[field.name]
            if _is_tensor(field):
                made[field.name] = pa.FixedSizeListArray.from_arrays(
                    column.flatten(), type=field.type
                )
            elif columns.is_number(column.type):
                made[field.name] = grouped(grouped(column, 1), size)
            else:
                made[field.name] = Padded(column, size).ids(pad)
        return pa.record_batch([made[name] for name in self.schema.names], schema=self.schema)


def _ids(texts: pa.Array, encode: Encode) -> pa.Array:
    """Encode each distinct text once, since short texts repeat."""
    distinct = texts.cast(pa.string()).dictionary_encode()
    return encode(distinct.dictionary).take(distinct.indices)


def _is_tensor(field: pa.Field) -> bool:
    return columns.tensor_shape(field) is not None


def _is_marked(field: pa.Field) -> bool:
    return Notes.of(field).tokenize
