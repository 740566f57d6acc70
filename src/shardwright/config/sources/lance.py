"""Settings of the source `lance`."""

from typing import Literal

from shardwright.config.sources.base import FileSource


class LanceTables(FileSource):
    """Local Lance tables, each in its latest version. `files` names their folders."""

    code = "sources.lance:LanceSource"
    an_input_is = "a table"
    format: Literal["lance"]
