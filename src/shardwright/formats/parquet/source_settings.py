"""Settings of the source `parquet`."""

from typing import Literal

from shardwright.config.source import FileSource


class Parquet(FileSource):
    """Parquet files. Only the columns that are needed are read."""

    code = "shardwright.formats.parquet.read:ParquetSource"
    version = 2
    format: Literal["parquet"]
