"""Settings of the source and the output `lance`."""

from typing import Literal

from shardwright.config.base import Size
from shardwright.config.output import OutputSettings, Splits
from shardwright.config.source import FileSource
from shardwright.formats.snippets import literal


class Lance(OutputSettings):
    """One Lance table a split, searchable when `embed` is set.

    A data file has up to 1,048,576 rows and 8 GB. A column's name has no dot or backtick, and is
    none of Lance's own, such as `_rowid`.
    """

    code = "shardwright.formats.lance.write:LanceOutput"
    fork_safe = False
    stores_vectors = True
    outside_parts = (*OutputSettings.outside_parts, "bytes_per_fragment")
    opened_whole = True
    varying_files = ("*.lance/_*",)
    format: Literal["lance"]

    shard_names: Literal["content"] = "content"
    """A table's data files are always named by their content."""
    bytes_per_fragment: Size = 500_000_000
    """The size up to which small inputs share a fragment. One more input rewrites a few."""

    def limits(self) -> tuple[int | None, int | None]:
        return 1 << 20, 8 * 10**9

    def gathered_bytes(self) -> int:
        return self.bytes_per_fragment

    @staticmethod
    def loading_lines(folder: str, name: str, splits: Splits) -> dict[str, str]:
        call = f"lancedb.connect({literal(folder)}).open_table({literal(name)})"
        return {
            "lancedb": f"import lancedb; data = {call}",
            "lance": f"import lance; data = lance.dataset({literal(f'{folder}/{name}.lance')})",
        }

    @staticmethod
    def loading_line_for(shards: str, folder: str, name: str) -> str:
        table = f"table = lance.dataset({literal(f'{folder}/{name}.lance')})"
        names = f"names = set(map(os.path.basename, {shards}))"
        own = "[one for one in table.get_fragments() if one.data_files()[0].path in names]"
        return f"import lance, os; {table}; {names}; data = table.scanner(fragments={own})"


class LanceTables(FileSource):
    """Local Lance tables, each in its latest version. `files` names their folders."""

    code = "shardwright.formats.lance.read:LanceSource"
    version = 2
    fork_safe = False
    gather = "shardwright.formats.lance.listing:gather_tables"
    matches_folders = True
    format: Literal["lance"]
