"""Proposes that a table's rows are the samples, and load the files that they name."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

from shardwright.cli.scaffold.keys import Key, texts_in
from shardwright.cli.scaffold.paths import common_folder, per_split, spread, stem_of
from shardwright.cli.scaffold.reading import Reading
from shardwright.cli.scaffold.rows import from_rows
from shardwright.cli.scaffold.tables import Table
from shardwright.cli.scaffold.templates import TRIED, best_template, likeliest, reached, spell
from shardwright.util.templates import PLACEHOLDER, Template

STARTS = ("offset", "start", "start_time", "begin_time", "time_start", "begin", "onset")
ENDS = ("end", "end_time", "time_end", "stop")
TOKEN = re.compile(r"[^\W\d_]+|[1-9]\d*|0(?!\d)")
PART_OF_A_NAME = re.compile(r"\d+|(?!\d+\.\d+$).{3,100}")
PADDED = re.compile(r"\{[^{}]*(id|name|file|image)[^{}]*:0\d+\}\.\w+", re.IGNORECASE)

Templates = dict[str, str]
"""By split."""


def by_keys(tables: list[Table], media: set[str], medium: str, plain: bool) -> Iterator[Reading]:
    """Propose manifests whose keys name the files. `plain` says that the paths tell nothing.

    Their rows must name several files, none or a piece of one, or else alone tell the splits.
    Otherwise files are the better samples: they convert in parallel, and an edit costs little.
    """
    for table in [table for table in tables if table.keys][:3]:
        by_files: dict[tuple[str | None, ...], Key] = {}
        for key in [key for key in table.keys if key.is_path] or table.keys[:1]:
            by_files.setdefault(tuple(map(key.found.get, texts_in(table.head[key.column]))), key)
        keys = sorted(by_files.values(), key=lambda key: list(table.head).index(key.column))
        cells, times = table.head[keys[0].column], _times(table, medium)
        is_uneven = keys[0].is_path and not all(cell and isinstance(cell, str) for cell in cells)
        has_splits = len(table.files) > 1 and "train" in table.files
        if not (keys[1:] or is_uneven or times or (plain and has_splits)):
            continue
        loads = {}
        for key in keys:
            name = key.column if keys[1:] or key.has_lists or medium in table.head else medium
            loads[name] = {s: _follow(part, key, media) for s, part in _parts(table).items()}
        if reading := _manifest(table, loads, media, len(times)):
            if times and list(times.values()) != ["offset", "duration"]:  # those need no step
                reading.steps = [{medium: ({} if name == medium else {"column": name}) | times}]
                reading.checks.append(
                    f"Each row gets the piece that `{'` and `'.join(times.values())}` name, in "
                    f"seconds. For whole files, remove the step `{medium}`."
                )
            yield reading


def by_spelling(tables: list[Table], media: set[str], medium: str) -> Iterator[Reading]:
    """Propose manifests whose cells spell the files' names, as in `{id}_{start:06}.mp4`."""
    tables = [table for table in tables if table.has_header and not table.keys]
    by_token = defaultdict(list)
    for path in sorted(media) if tables else ():
        for token in set(TOKEN.findall(stem_of(path))):
            by_token[token].append(path)
    for table in tables:
        templates = {s: _guess(part, by_token, media) for s, part in _parts(table).items()}
        first = next(iter(templates.values()))
        name = Template(first).columns[0] if first and medium in table.head else medium
        reading = _manifest(table, {name: templates}, media, 0)
        # Cells may spell some names by chance, unless all that they lack is leading zeros.
        is_padded = PADDED.fullmatch(os.path.basename(first))
        if reading and (is_padded or len(reading.also_reads & media) >= 0.9 * len(media)):
            yield reading


def _parts(table: Table) -> dict[str, Table]:
    """The first part of each split, as each may have its files in another folder."""
    return {s: next(p for p in table.parts if own[0] in p.paths) for s, own in table.splits.items()}


def _follow(table: Table, key: Key, media: set[str]) -> str:
    """The template that leads to nearly all the files that a key names, if there is one."""
    found = next((own for own in table.keys if own.column == key.column), key).found
    rows = [{key.column: value} for value in found]
    proposals = (spell(found[row[key.column]], row) for row in spread(rows, TRIED))
    below = f"{common_folder(list(found.values()))}/{{{key.column}}}"  # for absolute paths
    texts = likeliest(proposals, rows[0]) + likeliest([below.removeprefix("./")], rows[0])
    return best_template(texts, rows, media, 0.9 * len(rows))


def _guess(table: Table, by_token: dict[str, list[str]], media: set[str]) -> str:
    """The template that leads from most rows to files with the same words and numbers, if any."""
    cells = zip(*table.head.values(), strict=True)
    rows, proposals = [dict(zip(table.head, row, strict=True)) for row in cells], []
    for row in spread(rows, TRIED):
        texts = {name: str(cell) for name, cell in row.items() if type(cell) in (str, int)}
        texts = {name: text for name, text in texts.items() if PART_OF_A_NAME.fullmatch(text)}
        tokens = sorted(set(TOKEN.findall(" ".join(texts.values()))))
        similar = Counter(path for token in tokens for path in by_token.get(token, [])[:1000])
        proposals += [spell(path, texts) for path, _ in similar.most_common(4)]
    named = (text for text in proposals if PLACEHOLDER.search(os.path.basename(text)))
    least = max(2, min(len(rows), len(media)) / 2)
    return best_template(likeliest(named, table.head), rows, media, least)


def _manifest(
    table: Table, loads: dict[str, Templates], media: set[str], times: int
) -> Reading | None:
    """Measure a manifest on all its rows, if a source can read it. `times` cells cut each file."""
    tree, files = table.tree, table.splits
    has_templates = all(all(templates.values()) for templates in loads.values())
    places = {tree.archive_of(path) for key in table.keys for path in key.found.values()}
    is_packed = any(map(tree.archive_of, table.paths))
    if not has_templates or not table.format or is_packed or len(places) > 1:
        return None
    reading = from_rows(table.format, files, table, grow=False)
    reading.source |= table.settings
    reading.source["load"] = {name: per_split(own, files) for name, own in loads.items()}
    reading.names.update(loads)
    for (name, templates), split in product(loads.items(), files):
        columns = Template(templates[split]).columns
        for cells in table.rows(columns, files[split]):
            values = product(*(filter(None, texts_in([cell])) for cell in cells))
            rows = [dict(zip(columns, own, strict=True)) for own in values]
            found = reached(templates[split], rows, media)
            reading.also_reads.update(found)
            reading.explained += (len(found) if rows else 1) * (1 + times)
            if not rows:  # a sample without a file
                reading.nullable.add(name)
    return reading


def _times(table: Table, medium: str) -> dict[str, str]:
    """The settings by which the medium's step cuts the piece that each row names."""
    head, key = table.head, table.keys[0].column
    if medium in ("audio", "video") and {"offset", "duration"} <= head.keys():
        return {"offset": "offset", "duration": "duration"}
    # With a row for each file, the times may well be those at which it was cut already.
    if len(table.first_values[key]) == len(head[key]):
        return {}
    numbers = [n for n in head if all(str(cell).replace(".", "", 1).isdigit() for cell in head[n])]
    starts, ends = ([name for name in own if name in numbers] for own in (STARTS, ENDS))
    if starts and medium == "audio" and "duration" in numbers:
        return {"offset": starts[0], "duration": "duration"}
    return {"start": starts[0], "end": ends[0]} if starts and ends and medium == "video" else {}
