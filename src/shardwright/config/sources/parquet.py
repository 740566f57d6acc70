"""Settings of the source `parquet`."""

from typing import Literal

from shardwright.config.sources.base import FileSource


class Parquet(FileSource):
    """Parquet files. Only the columns that are needed are read."""

    code = "sources.parquet:ParquetSource"
    version = 2
    format: Literal["parquet"]
