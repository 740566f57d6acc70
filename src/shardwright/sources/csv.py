"""CSV and TSV files."""

from typing import Any

from shardwright.config.sources.text import Csv
from shardwright.readers.text.delimited import DelimitedFile
from shardwright.readers.text.lines import open_delimited
from shardwright.sources.text import TextSource


class CsvSource(TextSource[Csv]):
    reader = DelimitedFile

    def opener(self, *arguments: Any) -> DelimitedFile:
        return open_delimited(*arguments)
