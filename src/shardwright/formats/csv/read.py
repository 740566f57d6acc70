"""CSV and TSV files."""

from typing import Any

from shardwright.formats.csv.file import DelimitedFile
from shardwright.formats.csv.settings import Csv
from shardwright.formats.csv.template import open_delimited
from shardwright.formats.text.read import TextSource


class CsvSource(TextSource[Csv]):
    reader = DelimitedFile

    def opener(self, *arguments: Any) -> DelimitedFile:
        return open_delimited(*arguments)
