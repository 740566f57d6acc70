"""Settings of the output `huggingface`."""

from typing import Literal

from shardwright.config.base import Count, Size
from shardwright.config.output import OutputSettings, Splits
from shardwright.formats.snippets import literal


class Huggingface(OutputSettings):
    """A `DatasetDict` for `datasets.load_from_disk`. Maps become lists of `key` and `value`, and
    arrays of varying shape become nested lists."""

    code = "shardwright.formats.huggingface.write:HuggingfaceOutput"
    opened_whole = True
    ignored_files = ("*/cache-*.arrow",)  # the results of `map`
    format: Literal["huggingface"]

    samples_per_shard: Count | None = None
    """The most rows in one Arrow file."""
    bytes_per_shard: Size = 500_000_000
    """The largest Arrow file. A larger row gets a file to itself."""

    def limits(self) -> tuple[int | None, int | None]:
        return self.samples_per_shard, self.bytes_per_shard

    @staticmethod
    def loading_lines(folder: str, name: str, splits: Splits) -> dict[str, str]:
        call = f"datasets.load_from_disk({literal(folder)})[{literal(name)}]"
        return {"datasets": f"import datasets; data = {call}"}

    @staticmethod
    def loading_line_for(shards: str, folder: str, name: str) -> str:
        each = f"[datasets.Dataset.from_file(file) for file in {shards}]"
        return f"import datasets; data = datasets.concatenate_datasets({each})"
