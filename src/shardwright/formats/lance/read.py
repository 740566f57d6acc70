"""Lance tables that others made. Deleted rows are not read, and not counted."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import lance
import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.images import sniff
from shardwright.core.samples.notes import Notes
from shardwright.core.samples.schemas import (
    hub_features,
    plain_field,
    unify,
    with_own_keys,
)
from shardwright.core.samples.typed_rows import typed_rows
from shardwright.core.source import InputSchema, Source
from shardwright.formats.lance.settings import LanceTables
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BadFile

RANGE_BYTES = 2 * columns.BATCH_BYTES
ROWS_AT_ONCE = 8192
FIRST_ROWS, MOST_ROWS = 16, 8 * ROWS_AT_ONCE
"""Of a range. A table's first batch tells which columns hold images."""


class LanceSource(Source[LanceTables, str]):
    def infer_schema(self, item: Input) -> InputSchema[str]:
        with _opened(item) as table:
            first = next(_batches(table, None), None)
            schema = table.schema if first is None else first.schema
            features = hub_features(table.schema)
            fields = (_field(field, features.get(field.name), first) for field in schema)
            return InputSchema(columns.schema_to_text(pa.schema(fields)))

    def unify_schemas(
        self, inferred: Sequence[tuple[Input, str]], wanted: columns.Wanted
    ) -> pa.Schema:
        schemas = ((item.origin, columns.schema_from_text(text)) for item, text in inferred)
        return unify(schemas, wanted)

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        needed, start = with_own_keys(schema, self.settings.key_column), 0
        with _opened(item) as table:
            for name in sorted(set(needed.names) - set(table.schema.names)):
                ledger.warn(f"{{n}} <input has|inputs have> no column '{name}', so it is null.")
            names = set(needed.names)
            for batch in _batches(table, [n for n in table.schema.names if n in names]):
                yield typed_rows(batch, schema, item.name, start, ledger, self.settings.key_column)
                start += len(batch)


@contextmanager
def _opened(item: Input) -> Iterator[Any]:
    try:
        yield lance.dataset(os.path.abspath(item.path))
    except (ValueError, OSError) as error:  # Lance's own, which end in a line of its source
        cause = str(error).replace(os.path.abspath(item.path).lstrip("/"), item.name)
        raise BadFile(f"not a readable Lance table ({cause.partition(', /')[0]})") from None


def _batches(table: Any, names: list[str] | None) -> Iterator[pa.RecordBatch]:
    """Scan a table in ranges of about `RANGE_BYTES`, going by the rows just read and by its files.

    One long scan would hold gigabytes, whatever its options: all the blobs that it reads ahead, and
    whole pages, which are as large as the batches that they were written from.
    """
    # For files of version 2.0, Lance ignores this bound, and warns of that in each scan.
    batch_bytes = None if table.data_storage_version == "2.0" else columns.BATCH_BYTES
    fitting = FIRST_ROWS
    for fragment in table.get_fragments():
        start, count, most = 0, fragment.count_rows(), _stored_in_a_range(fragment)
        while start < count:
            rows, size = max(1, min(fitting, most, count - start)), 0
            scanner = fragment.scanner(
                columns=names,
                offset=start,
                limit=rows,
                batch_size=ROWS_AT_ONCE,
                batch_size_bytes=batch_bytes,
                blob_handling="all_binary",
            )
            for batch in scanner.to_batches():
                size += batch.nbytes
                yield batch
            start += rows
            fitting = min(RANGE_BYTES * rows // max(1, size), 8 * rows, MOST_ROWS)


def _stored_in_a_range(fragment: Any) -> int:
    """How many rows have `RANGE_BYTES` in the fragment's data files. Blobs may lie elsewhere."""
    size = sum(file.file_size_bytes or 0 for file in fragment.data_files())
    return int(RANGE_BYTES * fragment.physical_rows // max(1, size))


def _field(stored: pa.Field, feature: Any, first: pa.RecordBatch | None) -> pa.Field:
    """The column's field. A table of ours keeps its notes. In another, bytes that start as an
    image are images."""
    field, notes = plain_field(stored, feature), Notes.of(stored)
    if notes != Notes():
        return notes.on(field)
    if field.type == pa.binary() and not field.metadata and first is not None:
        kinds = {sniff(cell) for cell in first[field.name].drop_null().to_pylist()}
        if kinds and None not in kinds:
            return columns.image_field(field.name, kinds.pop() if len(kinds) == 1 else None)
    return field
