from typing import Literal

from shardwright.plugin import FileSource


class Lines(FileSource):
    """Text files, plain or compressed. Each line is a sample, in the column `text`."""

    code = "shardwright_lines.read:LinesSource"
    format: Literal["lines"]
