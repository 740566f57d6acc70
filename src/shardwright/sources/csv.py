"""CSV and TSV files."""

from shardwright.config.sources.text import Csv
from shardwright.readers.text.delimited import DelimitedFile
from shardwright.sources.text import TextSource


class CsvSource(TextSource[Csv]):
    reader = DelimitedFile
