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

ROWS_AT_ONCE = 8192
ROWS_LOOKED_AT = 16


class LanceSource(Source[LanceTables, str]):
    def infer_schema(self, item: Input) -> InputSchema[str]:
        with _opened(item) as table:
            first = next(_batches(table, None, limit=ROWS_LOOKED_AT), None)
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


def _batches(table: Any, names: list[str] | None, **options: Any) -> Iterator[pa.RecordBatch]:
    """Scan a table. By default Lance would read gigabytes ahead, and leave blobs unread."""
    scanner = table.scanner(
        columns=names,
        batch_size=_rows_at_once(table),
        batch_size_bytes=columns.BATCH_BYTES,
        batch_readahead=1,
        fragment_readahead=1,
        io_buffer_size=4 * columns.BATCH_BYTES,
        blob_handling="all_binary",
        scan_in_order=True,
        **options,
    )
    return iter(scanner.to_batches())


def _rows_at_once(table: Any) -> int:
    """Go by the fragment with the largest rows: Lance decodes first, and then cuts by bytes."""
    widest = 1
    for fragment in table.get_fragments():
        size = sum(file.file_size_bytes or 0 for file in fragment.data_files())
        widest = max(widest, size // max(1, fragment.physical_rows))
    return max(1, min(ROWS_AT_ONCE, 2 * columns.BATCH_BYTES // widest))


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
