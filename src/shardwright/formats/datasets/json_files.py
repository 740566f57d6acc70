"""The builder `json`, with the loader's layouts and options, but the values of the source `jsonl`.

The loader rounds the floats of a JSON document to ten digits, and takes text for dates.
"""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.core.text_stream import TextStream
from shardwright.formats.datasets.settings import Datasets
from shardwright.formats.jsonl.file import JsonlFile
from shardwright.formats.jsonl.read import JsonlSource
from shardwright.formats.jsonl.settings import Jsonl
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BadFile, suggest

DOCUMENT = re.compile(rb"\s*(\[|\{\s*\n)")


class JsonSource(JsonlSource):
    def __init__(self, settings: Datasets, context: Context) -> None:
        self._field = settings.options.get("field")
        encoding = settings.options.get("encoding", settings.encoding)
        shared: dict[str, Any] = {"files": settings.files, "key_column": settings.key_column}
        super().__init__(
            Jsonl(format="jsonl", encoding=encoding, text_columns=settings.text_columns, **shared),
            context,
        )

    @contextmanager
    def open(self, item: Input, ledger: Ledger) -> Iterator[JsonlFile]:
        """Open the input, or a temporary copy with one object a line if it is a document."""
        encoding = self.settings.encoding
        stream = TextStream(item.path, encoding)
        with ExitStack() as stack:
            if self._field is not None or DOCUMENT.match(stream.head()):
                rows = self._rows(b"".join(stream))
                if stream.warning:
                    ledger.warn(stream.warning)
                copy = stack.enter_context(tempfile.NamedTemporaryFile("w", encoding=encoding))
                copy.writelines(json.dumps(row) + "\n" for row in rows)
                copy.flush()
                item = replace(item, files=(item.files[0]._replace(path=copy.name),))
            yield stack.enter_context(super().open(item, ledger))

    def _rows(self, text: bytes) -> list[Any]:
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise BadFile(f"it is not one JSON document ({error})") from None
        if self._field is not None:
            fields = document if isinstance(document, dict) else {}
            if self._field not in fields:
                raise BadFile(f"it has no field '{self._field}'. {suggest(self._field, fields)}")
            document = fields[self._field]
            if _is_columns(document):
                cells = zip(*document.values(), strict=True)
                return [dict(zip(document, row, strict=True)) for row in cells]
        rows = document if isinstance(document, list) else [document]
        if any(isinstance(row, dict) for row in rows):
            return rows
        return [{"text": row} for row in rows]


def _is_columns(value: Any) -> bool:
    """Whether it is an object of lists that are all of one length."""
    if not isinstance(value, dict) or not all(isinstance(cells, list) for cells in value.values()):
        return False
    return len(set(map(len, value.values()))) == 1
