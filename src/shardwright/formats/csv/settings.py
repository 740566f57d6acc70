"""Settings of the source `csv`."""

from typing import Literal

from shardwright.config.source import FileSource
from shardwright.config.text import DelimitedSettings


class Csv(DelimitedSettings, FileSource):
    """CSV or TSV files, plain or compressed with gzip, zstd, bzip2 or xz.

    A file is bad if it has over 20,000 columns, a line of over 256 MiB, or a row of several lines
    and over 67,108,864 characters. A column without a name is called by its place, as `column_1`.
    """

    code = "shardwright.formats.csv.read:CsvSource"
    version = 4
    infers_by_reading = True
    guesses_types = True
    reads_by_ranges = True
    parallel = True
    mb_per_second = 20
    format: Literal["csv"]
