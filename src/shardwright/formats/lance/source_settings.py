"""Settings of the source `lance`."""

from typing import Literal

from shardwright.config.source import FileSource


class LanceTables(FileSource):
    """Local Lance tables, each in its latest version. `files` names their folders."""

    code = "shardwright.formats.lance.read:LanceSource"
    an_input_is = "a table"
    format: Literal["lance"]
