"""Finds a column that says which split each row is in."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from shardwright.base.errors import BuildError
from shardwright.base.naming import SPLITS, split_named, splits_among, words
from shardwright.config.sources.text import Table
from shardwright.inputs import File, Input
from shardwright.scaffold.draft import Draft, one, some
from shardwright.scaffold.sheets import Sheet
from shardwright.tables.read import TableReader

HEADINGS = {"split", "usage", "set", "subset", "partition", "phase", "fold", "mode", "dataset"}
MOST_VALUES = 12


def whole_column(table: Table, name: str, path: str, local: str) -> list[Any]:
    """As Arrow arrays. The trial tells of a file that cannot be read."""
    try:
        contents = TableReader(table, {name}).read(
            [Input(path, "", (File(path, local, 0, None, path),))]
        )
    except BuildError:
        return []
    return contents.columns.get(name) or contents.columns[contents.key]


def split_by_column(
    draft: Draft, sheet: Sheet, files: Mapping[str, str], key: str | None = None
) -> dict[str, int] | None:
    """Give the draft its `split_by`, and return the rows of each split. `files` maps the path of
    each file like the sheet's to where it can be opened."""
    likely = (
        name
        for name, cells in sheet.columns.items()
        if HEADINGS.intersection(words(name))
        and any(isinstance(c, str) and split_named(c) for c in cells)
    )
    if (column := next(likely, None)) is None:
        return None
    table = Table.model_validate({"files": "*", "key": key or column, **sheet.settings})
    chunks = (chunk for file in files.items() for chunk in whole_column(table, column, *file))
    counts = Counter(str(value or "") for chunk in chunks for value in chunk.to_pylist())
    if len(counts) > MOST_VALUES or not (named := splits_among(counts)):
        return None
    values = {s: own for s in SPLITS.values() if (own := sorted(v for v in named if named[v] == s))}
    draft.source["split_by"] = {
        "column": column,
        "values": {s: one(own) for s, own in values.items()},
    }
    draft.facts.append(f"the column `{column}` names the splits")
    if strays := sorted(counts.keys() - named.keys()):
        draft.doubts.append(
            f"Rows whose `{column}` is {some(map(repr, strays))} are in no split, and are "
            "filtered. Add that to `split_by.values`."
        )
    return {split: sum(counts[value] for value in own) for split, own in values.items()}
