"""Drafts a dataset whose samples are rows that name files."""

import os
from collections.abc import Iterator

from shardwright.cli.scaffold.choice import Choice
from shardwright.cli.scaffold.draft import DatasetDraft, one
from shardwright.cli.scaffold.keys import Key, texts_in
from shardwright.cli.scaffold.patterns import globs_for
from shardwright.cli.scaffold.rows import format_settings
from shardwright.cli.scaffold.split_column import split_by_column, whole_column
from shardwright.cli.scaffold.tree import Tree
from shardwright.config.table import Table
from shardwright.util.media import medium_of, split_extension
from shardwright.util.templates import Template

STARTS = {"offset", "start", "start_time", "begin_time"}
"""Columns of rows that stand for a piece of a recording."""


def from_manifest(tree: Tree, table: Choice, medium: str, plain: bool) -> DatasetDraft | None:
    """Where a row has several files or none, or the rows alone tell the splits. `plain` says that
    the files' own paths tell nothing. Otherwise the files are the better samples: they are
    converted in parallel, and an edit costs little."""
    sheet, distinct = table.lead.sheet, dict[tuple[str | None, ...], Key]()
    for key in [key for key in table.lead.keys if key.is_path] or table.lead.keys[:1]:
        distinct.setdefault(tuple(map(key.found.get, texts_in(sheet.columns[key.column]))), key)
    keys = sorted(distinct.values(), key=lambda key: list(sheet.columns).index(key.column))
    has_splits = len(table.files) > 1 and "train" in table.files
    is_cut = medium != "image" and {"offset", "duration"} <= sheet.columns.keys()
    if len(keys) == 1 and not (keys[0].needs_rows or is_cut or (plain and has_splits)):
        return None
    templates = {key.column: template for key in keys if (template := key.template())}
    places = {tree.archive_of(path) for key in keys for path in key.found.values()}
    is_packed = any(map(tree.archive_of, table.paths))
    if len(templates) < len(keys) or len(places) > 1 or is_packed or not sheet.format:
        return None

    files = {split: one(globs_for(paths, grow=False)) for split, paths in table.files.items()}
    source = format_settings(sheet.format) | {
        "files": files if len(files) > 1 else files.popitem()[1]
    }
    draft = DatasetDraft(
        source | sheet.settings | {"load": {}}, table.paths, warnings=list(table.warnings)
    )
    for key in keys:
        is_list = any(isinstance(cell, list) for cell in sheet.columns[key.column])
        column = key.column if len(keys) > 1 or is_list or medium in sheet.columns else medium
        template = templates[key.column]
        draft.source["load"][column] = template
        draft.notes.append(f"{column}: from {template}")
        if key.is_path and key.needs_rows:
            draft.nullable.add(column)
        if key.is_path and not all(sheet.columns[key.column]):
            draft.notes.append(f"rows with an empty `{key.column}` are samples without a file")
        named = (
            _within(tree, Template(template), key)
            if is_list
            else _named(table, Template(template), key)
        )
        draft.also_reads.update(named)
    if is_cut:
        draft.notes.append("each row gets the piece that its `offset` and `duration` name")
    elif medium != "image" and (start := STARTS.intersection(sheet.columns)):
        draft.warnings.append(
            f"Each row gets its whole file: `{min(start)}` cuts nothing. The step `{medium}` can."
        )
    if len(table.files) < 2:
        draft.counts = split_by_column(draft, sheet, {path: path for path in draft.paths})
    return draft


def _named(table: Choice, template: Template, key: Key) -> Iterator[str]:
    settings = Table.model_validate({"files": "*", "key": key.column, **table.lead.sheet.settings})
    for path in table.paths:
        for chunk in whole_column(settings, key.column, path, path):
            for value in filter(None, chunk.to_pylist()):
                yield os.path.normpath(template.folder + template.fill({key.column: value}))


def _within(tree: Tree, template: Template, key: Key) -> Iterator[str]:
    """All files that a column of lists could name."""
    kinds = {medium_of(split_extension(path)[1]) for path in key.found.values()}
    near = (path for path in tree.paths if path.startswith(template.folder))
    return (path for path in near if medium_of(split_extension(path)[1]) in kinds)
