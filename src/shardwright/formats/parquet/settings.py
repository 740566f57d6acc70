"""Settings of the source and the output `parquet`."""

from typing import Literal

from shardwright.config.base import Count, Name, Size
from shardwright.config.output import OutputSettings, Splits
from shardwright.config.source import FileSource
from shardwright.formats.snippets import literal, python_line, scheme_of, wildcard


class Parquet(OutputSettings):
    """Parquet files and a dataset card, laid out as on the Hugging Face hub.

    A split's name has no `-`, and is not `all`. Pages are compressed with Snappy, except those of
    media. Times in seconds load as milliseconds.
    """

    code = "shardwright.formats.parquet.write:ParquetOutput"
    gathers_large = True  # every shard is a copy in any case
    libraries = ("pyarrow",)
    outside_parts = (*OutputSettings.outside_parts, "license", "description")
    ignored_files = ("*/index.json",)  # litdata's
    format: Literal["parquet"]

    samples_per_shard: Count | None = None
    """The most rows in one file."""
    bytes_per_shard: Size = 500_000_000
    """The largest file, before compression. A larger row gets a file to itself. Values that do not
    compress may pass a small bound."""
    license: Name | None = None
    """The card's licence, as the hub spells it: `cc-by-4.0`."""
    description: Name | None = None
    """The card's text, in Markdown."""

    def limits(self) -> tuple[int | None, int | None]:
        return self.samples_per_shard, self.bytes_per_shard

    @staticmethod
    def loading_lines(folder: str, name: str, splits: Splits) -> dict[str, str]:
        files = wildcard(f"{folder}/{name}", ".parquet")
        arguments = f"{literal(folder)}, split={literal(name)}"
        if scheme_of(folder):  # `datasets` reads a card only on a disk or the hub
            arguments = f'"parquet", data_files={files}, split="train"'
        return {
            "datasets": python_line(["datasets"], f"datasets.load_dataset({arguments})"),
            "DuckDB": python_line(["duckdb"], f"duckdb.read_parquet({files})"),
            "polars": python_line(["polars"], f"polars.scan_parquet({files})"),
        }

    @staticmethod
    def loading_line_for(shards: str, folder: str, name: str) -> str:
        call = f'datasets.load_dataset("parquet", data_files={shards}, split="train")'
        return python_line(["datasets"], call)


class ParquetFiles(FileSource):
    """Parquet files. Only the columns that are needed are read.

    A file with over 20,000 columns is bad. A pandas index is a column, unless it is unnamed
    integers. A partition folder's column is text unless all its values are integers, and yields to
    a column of that name in the file.
    """

    code = "shardwright.formats.parquet.read:ParquetSource"
    version = 4
    reads_by_ranges = True
    format: Literal["parquet"]
