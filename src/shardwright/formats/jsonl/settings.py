"""Settings of the source `jsonl`."""

from typing import Literal

from shardwright.config.source import FileSource
from shardwright.config.text import TextSettings


class Jsonl(TextSettings, FileSource):
    """One JSON object a line, plain or compressed with gzip, zstd, bzip2 or xz.

    A file is bad if it has over 1,000 different top-level fields, or a line of over 256 MiB. A line
    of over 5,000,000 values is rejected. A nested value of over 1,000 fields or 16 levels is a
    `json` column.
    """

    code = "shardwright.formats.jsonl.read:JsonlSource"
    version = 3
    infers_by_reading = True
    guesses_types = True
    reads_by_ranges = True
    parallel = True
    mb_per_second = 5
    format: Literal["jsonl"]
