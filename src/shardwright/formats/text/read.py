"""What the sources `csv` and `jsonl` share."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.schemas import numbered_batch, with_own_keys
from shardwright.core.source import InputSchema, S, Source
from shardwright.formats.text.file import TextFile
from shardwright.storage.inputs.input import Input


class TextSource(Source[S]):
    reader: ClassVar[Any]
    """The subclass of `TextFile` that reads one input."""

    def opener(self, *arguments: Any) -> TextFile:
        return self.reader(*arguments)

    def _open(self, item: Input) -> TextFile:
        return self.opener(
            item.path, item.name, self.settings, self.settings.key_column, self.context.threads
        )

    def infer_schema(self, item: Input) -> InputSchema:
        return InputSchema(self._open(item).infer_schema())

    def unify_schemas(
        self, facts: Sequence[tuple[Input, Any]], wanted: columns.Wanted
    ) -> pa.Schema:
        surveys = [(item.origin, survey) for item, survey in facts]
        settled = self.reader.unify_schemas(surveys, wanted, self.settings.key_column)
        return pa.schema(columns.user_fields(settled))

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        file = self._open(item)
        for rows in file.read(with_own_keys(schema, self.settings.key_column)):
            for position, reason in rows.bad.items():
                ledger.reject_unread(position, columns.row_key(item.name, position), reason)
            yield numbered_batch(schema, rows.arrays, item.name, rows.positions)
        for message, count in file.warnings.items():
            ledger.warn(message, count)
