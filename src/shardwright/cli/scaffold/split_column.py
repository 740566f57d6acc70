"""Finds a column that says which split each row is in."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from shardwright.cli.scaffold.draft import DatasetDraft, one, some
from shardwright.cli.scaffold.keys import Candidate
from shardwright.cli.scaffold.sheets import Sheet
from shardwright.cli.scaffold.warnings import DIVIDING
from shardwright.config.table import Table
from shardwright.formats.table.read import TableReader
from shardwright.storage.inputs.input import File, Input
from shardwright.util.errors import BuildError
from shardwright.util.naming import SPLITS, split_named, splits_among, words

HEADINGS = {"split", "usage", "set", "subset", "partition", "phase", "fold", "mode", "dataset"}
MOST_VALUES = 12


def whole_column(table: Table, name: str, path: str, local: str) -> list[Any]:
    """As Arrow arrays. The trial tells of a file that cannot be read."""
    file = Input(path, "", (File(path, local, 0, None, path),))
    with tempfile.TemporaryDirectory() as scratch, suppress(BuildError):
        contents = TableReader(table, {name}, Path(scratch)).read([file])
        column = name if name in contents.kept.names else contents.key
        return [batch[column] for _, batch in contents.batches]
    return []


def _naming(sheet: Sheet) -> Iterator[str]:
    """The columns with values such as `train`."""
    for name, cells in sheet.columns.items():
        if HEADINGS.intersection(words(name)) and any(map(_split_in, cells)):
            yield name


def _split_in(cell: Any) -> str | None:
    return split_named(cell) if isinstance(cell, str) else None


def _is_coded(name: str) -> bool:
    """As `partition` or `is_valid`, whose values only the owner can explain."""
    own = words(name)
    return bool(DIVIDING.intersection(own[-1:]) or (own[:1] == ["is"] and split_named(name)))


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return str(value).lower() if type(value) is bool else str(value)


def other_splits(table: Candidate, splits: Mapping[str, list[str]]) -> Iterator[str]:
    """A warning if the table puts a sample in another split than its folder does."""
    key, columns = table.keys[0], table.sheet.columns
    split_of = {path: split for split, paths in splits.items() for path in paths}
    for column in islice(_naming(table.sheet), 1):
        for value, said in zip(columns[key.column], columns[column], strict=True):
            path = key.found.get(str(value), "")
            own_split = split_of.get(path)
            if own_split and _split_in(said) not in (None, own_split):
                yield (
                    f"The folders name the splits, but `{column}` has '{said}' for {path}. To go "
                    "by it, let `files` be one list of all folders, and set `split_by`."
                )
                return


def split_by_column(
    draft: DatasetDraft, sheet: Sheet, files: Mapping[str, str], key: str | None = None
) -> dict[str, int] | None:
    """Give the draft its `split_by`, and return the rows of each split. `files` maps the path of
    each file like the sheet's to where it can be opened."""
    if (column := next(chain(_naming(sheet), filter(_is_coded, sheet.columns)), None)) is None:
        return None
    table = Table.model_validate({"files": "*", "key": key or column, **sheet.settings})
    chunks = (chunk for file in files.items() for chunk in whole_column(table, column, *file))
    counts = Counter(_as_text(value) for chunk in chunks for value in chunk.to_pylist())
    if not 1 < len(counts) <= MOST_VALUES:
        return None
    if not (named := splits_among(counts)):
        draft.warnings.append(
            f"All samples are in `train`, though `{column}` ({some(sorted(counts))}) may name "
            f"splits. See `split_by: {{column: {column}, values: {{train: ..., test: ...}}}}`."
        )
        return None
    values = {s: own for s in SPLITS.values() if (own := sorted(v for v in named if named[v] == s))}
    draft.source["split_by"] = {
        "column": column,
        "values": {s: one(own) for s, own in values.items()},
    }
    draft.notes.append(f"the column `{column}` names the splits")
    if strays := sorted(counts.keys() - named.keys()):
        draft.warnings.append(
            f"Rows whose `{column}` is {some(map(repr, strays))} are in no split, and are "
            "filtered. Add that to `split_by.values`."
        )
    return {split: sum(counts[value] for value in own) for split, own in values.items()}
