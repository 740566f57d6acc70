"""One way to read some files as a dataset, and how much of them it explains."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from shardwright.cli.scaffold.tables import Table
from shardwright.formats.table.read import CLASH_PREFIX
from shardwright.util.words import counted


@dataclass(frozen=True)
class Column:
    """A column that the samples get from a table."""

    table: Table
    name: str
    key: str = ""
    match: "Column | None" = None
    """The column that the table's `key` is matched with, if it is joined on one."""

    def cells(self) -> Iterator[Any]:
        """Yield each sample's value."""
        if not self.match:
            return (cell for (cell,) in self.table.rows([self.name]))
        by_key = {str(key): cell for key, cell in self.table.rows([self.key, self.name])}
        return (by_key.get(str(value)) for value in self.match.cells())


@dataclass
class Reading:
    source: dict[str, Any]
    files: list[str]
    """Its samples, or the files whose rows are."""
    explained: int = 0
    """The measure: how many rows, cells and further files it ties to a sample."""
    steps: list[dict[str, Any]] = field(default_factory=list)
    """Those without which the samples would be wrong."""
    counts: dict[str, int] = field(default_factory=dict)
    """The samples of each split, where they are known without a trial."""
    tables: list[Table] = field(default_factory=list)
    also_reads: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    """Of all its columns."""
    columns: dict[str, Column] = field(default_factory=dict)
    """Those that a further table or the splits may go by."""
    nullable: set[str] = field(default_factory=set)
    checks: list[str] = field(default_factory=list)
    """What it leaves unexplained. Each names the setting for it."""

    @property
    def splits(self) -> list[str]:
        files = self.source["files"]
        return list(self.counts or (files if isinstance(files, dict) else ["train"]))

    def is_free(self, table: Table) -> bool:
        """Whether none of the table's rows are read yet."""
        return not any(map(table.shares_rows, self.tables))

    def add_table(self, table: Table, skip: Collection[str | None] = ()) -> dict[str, str]:
        """Give the samples a table's columns. Return the table's name for each of them."""
        self.tables.append(table)
        self.also_reads.update(table.paths, table.tree.on_disk(table.paths))
        added = {}
        for column in (column for column in table.head if column not in skip):
            name = column
            while name in self.names:
                name = CLASH_PREFIX + name
            self.names.add(name)
            added[name] = column
            if any(column not in part.head for part in table.parts):
                self.nullable.add(name)
        return added

    def lacks(self, count: int, what: str, columns: Iterable[str], hint: str) -> None:
        """Note that so many samples go without something that the others have."""
        if count > 0:
            self.nullable.update(columns)
            samples = counted("{n} <sample has|samples have>", count)
            self.checks.append(f"{samples} no {what}. {hint}")
