"""Settings of the source `jsonl`."""

from typing import Literal

from shardwright.config.source import FileSource
from shardwright.config.text import TextSettings


class Jsonl(TextSettings, FileSource):
    """One JSON object a line, plain or compressed with gzip, zstd, bzip2 or xz."""

    code = "shardwright.formats.jsonl.read:JsonlSource"
    version = 3
    infers_by_reading = True
    guesses_types = True
    reads_by_ranges = True
    parallel = True
    mb_per_second = 5
    format: Literal["jsonl"]
