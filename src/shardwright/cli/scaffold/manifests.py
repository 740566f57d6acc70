"""Reads a table as a manifest: its rows are the samples, and load the files that they name."""

from collections.abc import Iterator
from itertools import product

from shardwright.cli.scaffold.draft import Draft, one, per_split
from shardwright.cli.scaffold.joins import Joiner, doubts
from shardwright.cli.scaffold.keys import Key, filled, texts_in
from shardwright.cli.scaffold.patterns import globs_for
from shardwright.cli.scaffold.rows import format_settings
from shardwright.cli.scaffold.tables import Table
from shardwright.util.templates import Template
from shardwright.util.words import plural

STARTS = ("offset", "start", "start_time", "begin_time", "time_start", "begin", "onset")
ENDS = ("end", "end_time", "time_end", "stop")


def from_manifest(
    table: Table, others: list[Table], media: list[str], medium: str, plain: bool
) -> Joiner | None:
    """Propose this reading where rows name several files, none or a piece of one, or where only
    the manifests tell the splits. `plain` says that the files' own paths tell nothing.

    Otherwise files are the better samples: they convert in parallel, and an edit costs little.
    """
    sheet, tree = table.lead, table.tree
    distinct: dict[tuple[str | None, ...], Key] = {}
    for key in [key for key in sheet.keys if key.is_path] or sheet.keys[:1]:
        distinct.setdefault(tuple(map(key.found.get, texts_in(sheet.columns[key.column]))), key)
    keys = sorted(distinct.values(), key=lambda key: list(sheet.columns).index(key.column))
    cells, times = sheet.columns[keys[0].column], _times(table, medium)
    is_uneven = keys[0].is_path and not all(cell and isinstance(cell, str) for cell in cells)
    has_splits = len(table.files) > 1 and "train" in table.files
    if not (keys[1:] or keys[0].spelling or is_uneven or times or (plain and has_splits)):
        return None
    places = {tree.archive_of(path) for key in keys for path in key.found.values()}
    if not sheet.format or len(places) > 1 or any(map(tree.archive_of, table.paths)):
        return None

    splits = table.files if len(table.files) > 1 else {"train": table.paths}
    files = {split: one(globs_for(paths, grow=False)) for split, paths in splits.items()}
    source = format_settings(sheet.format) | {"files": files if len(files) > 1 else files["train"]}
    draft = Draft(source | sheet.settings | {"load": {}}, table.paths)
    draft.checks += doubts(table, {})
    for key in keys:
        templates = {split: _template(table, paths[0], key) for split, paths in splits.items()}
        if not all(templates.values()):
            return None
        is_list = list in map(type, sheet.columns[key.column])
        column = key.column if keys[1:] or is_list or medium in sheet.columns else medium
        draft.source["load"][column] = per_split(templates, splits)
        draft.notes.append(f"{column}: from {next(iter(templates.values()))}")
        if key.is_path and not all(sheet.columns[key.column]):
            draft.nullable.add(column)
            draft.notes.append(f"rows with an empty `{key.column}` are samples without a file")
        named = [
            p for s, paths in splits.items() for p in _named(table, paths, Template(templates[s]))
        ]
        reached = set(media).intersection(named)
        if key.may_be_chance and len(reached) < 0.9 * len(media):
            return None
        draft.also_reads |= reached
        draft.explained += sum(path in reached or not path for path in named) * (1 + len(times))
    if rest := [path for path in media if path not in draft.also_reads]:
        draft.checks.append(f"No row names {plural(len(rest), 'file')}, such as {rest[0]}.")
    if list(times.values()) == ["offset", "duration"]:
        draft.notes.append("each row gets the piece that its `offset` and `duration` name")
    elif times:
        draft.steps.append({medium: ({} if column == medium else {"column": column}) | times})
        draft.checks.append(
            f"Each row gets the piece that `{'` and `'.join(times.values())}` name, in seconds. "
            f"For whole files, remove the step `{medium}`."
        )
    joiner = Joiner(draft, others, draft.source["load"].keys() - sheet.columns.keys())
    joiner.take(table)
    return joiner


def _times(table: Table, medium: str) -> dict[str, str]:
    """The settings by which the medium's step cuts the piece that each row names."""
    columns, key = table.lead.columns, table.lead.keys[0]
    if medium in ("audio", "video") and {"offset", "duration"} <= columns.keys():
        return {"offset": "offset", "duration": "duration"}
    # With a row for each file, the times may well be those at which it was cut already.
    if key.spelling or len(table.first_values[key.column]) == len(columns[key.column]):
        return {}
    numbers = [
        name for name in columns if all(str(c).replace(".", "", 1).isdigit() for c in columns[name])
    ]
    starts, ends = ([name for name in own if name in numbers] for own in (STARTS, ENDS))
    if starts and medium == "audio" and "duration" in numbers:
        return {"offset": starts[0], "duration": "duration"}
    return {"start": starts[0], "end": ends[0]} if starts and ends and medium == "video" else {}


def uncut(joiner: Joiner, medium: str) -> Iterator[str]:
    """Name a column of times by which nothing is cut."""
    for table in joiner.joined:
        starts = [name for name in STARTS if name in table.lead.columns]
        is_spelt = table.lead.keys and table.lead.keys[0].spelling
        is_cut = table.paths == joiner.draft.paths and _times(table, medium)
        if starts and medium in ("audio", "video") and not is_cut and not is_spelt:
            yield (
                f"Each sample is a whole file: `{starts[0]}` cuts nothing. Rows with `offset` and "
                "`duration` that `load` a recording get their piece of it."
            )


def _template(table: Table, path: str, key: Key) -> str:
    """The template by which that file of the manifest loads what the lead's `key` does."""
    sheet = next(sheet for sheet in table.sheets if path in sheet.paths)
    return next((own for own in sheet.keys if own.column == key.column), key).template() or ""


def _named(table: Table, paths: list[str], template: Template) -> Iterator[str]:
    """Yield the file that each cell names, and an empty text for a row that names none."""
    for row in table.read(template.columns, paths):
        names = list(product(*(filter(None, texts_in([cell])) for cell in row)))
        for values in names:
            yield filled(template, dict(zip(template.columns, values, strict=True)))
        if not names:
            yield ""
