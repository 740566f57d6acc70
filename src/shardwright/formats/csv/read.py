"""The source `csv`."""

from collections.abc import Iterator
from contextlib import contextmanager

from shardwright.core.ledger import Ledger
from shardwright.formats.csv.file import ColumnKinds, DelimitedFile
from shardwright.formats.csv.settings import Csv
from shardwright.formats.csv.template import open_delimited
from shardwright.formats.text.read import TextSource
from shardwright.storage.inputs.input import Input


class CsvSource(TextSource[Csv, ColumnKinds]):
    file_class = DelimitedFile

    @contextmanager
    def open(self, item: Input, ledger: Ledger) -> Iterator[DelimitedFile]:
        settings, threads = self.settings, self.context.threads
        yield open_delimited(item.path, item.name, settings, settings.key_column, threads)
