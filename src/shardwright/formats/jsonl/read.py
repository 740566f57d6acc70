"""The source `jsonl`."""

from collections.abc import Iterator
from contextlib import contextmanager

from shardwright.core.ledger import Ledger
from shardwright.formats.jsonl.file import FieldTypes, JsonlFile
from shardwright.formats.jsonl.settings import Jsonl
from shardwright.formats.text.read import TextSource
from shardwright.storage.inputs.input import Input


class JsonlSource(TextSource[Jsonl, FieldTypes]):
    file_class = JsonlFile

    @contextmanager
    def open(self, item: Input, ledger: Ledger) -> Iterator[JsonlFile]:
        settings = self.settings
        yield JsonlFile(item.path, item.name, settings, settings.key_column, self.context.threads)
