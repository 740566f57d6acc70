"""What the sources `csv` and `jsonl` share."""

from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager

import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.schemas import numbered_batch, with_own_keys
from shardwright.core.source import InputSchema, S, Source, T
from shardwright.formats.text.file import TextFile
from shardwright.storage.inputs.input import Input


class TextSource(Source[S, T]):
    file_class: type[TextFile[T]]

    @abstractmethod
    def open(self, item: Input, ledger: Ledger) -> AbstractContextManager[TextFile[T]]:
        """Make the reader of one input."""

    def infer_schema(self, item: Input) -> InputSchema[T]:
        with self.open(item, Ledger()) as file:
            return InputSchema(file.infer_schema())

    def guess_schema(self, item: Input) -> T:
        with self.open(item, Ledger()) as file:
            return file.infer_schema(blocks=1)

    def unify_schemas(
        self, inferred: Sequence[tuple[Input, T]], wanted: columns.Wanted
    ) -> pa.Schema:
        by_path = [(item.origin, types) for item, types in inferred]
        schema = self.file_class.unify_schemas(by_path, wanted, self.settings.key_column)
        return pa.schema(columns.user_fields(schema))

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        with self.open(item, ledger) as file:
            yield from self._batches(file, item.name, schema, ledger, infer=False)

    def read_and_infer(
        self, item: Input, schema: pa.Schema, ledger: Ledger
    ) -> Generator[pa.RecordBatch, None, T]:
        with self.open(item, ledger) as file:
            yield from self._batches(file, item.name, schema, ledger, infer=True)
            return file.learnt()

    def _batches(
        self, file: TextFile[T], name: str, schema: pa.Schema, ledger: Ledger, infer: bool
    ) -> Iterator[pa.RecordBatch]:
        for rows in file.read(with_own_keys(schema, self.settings.key_column), infer):
            for position, reason in rows.bad.items():
                ledger.reject_unread(position, columns.row_key(name, position), reason)
            yield numbered_batch(schema, rows.arrays, name, rows.positions)
        for message, count in file.warnings.items():
            ledger.warn(message, count)
