"""Names what a reading leaves unexplained, and the other readings that the files allow."""

import filecmp
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

from shardwright.cli.scaffold.formats import SAMPLE_BYTES, head
from shardwright.cli.scaffold.manifests import STARTS
from shardwright.cli.scaffold.paths import common_folder, folders_of, some, spread, stem_of
from shardwright.cli.scaffold.reading import Reading
from shardwright.cli.scaffold.samples import Samples
from shardwright.cli.scaffold.splits import DIVIDING, may_name_splits, split_files
from shardwright.cli.scaffold.tables import Table
from shardwright.util.naming import role_named, split_named, splits_among, words
from shardwright.util.words import plural

SERIAL = re.compile(r"[0-9a-f]*\d[0-9a-f]*|\b[0-9a-f]{4}\b|[^/]*=[^/]*/")
"""What the names of shards differ in: a number, a piece of a hash, or a partition."""


def check_media(
    reading: Reading, samples: Samples, media: list[str], tables: list[Table], others: list[str]
) -> Iterator[str]:
    """Check a reading of `media`, beside which lie those `tables` and `others`."""
    yield from _left_out(reading, media)
    yield from _unused_tables(reading, tables)
    for table in reading.tables:
        yield from _other_meanings(reading, table, samples)
    unread = [path for path in others if path not in reading.also_reads]
    yield from _lost_splits(reading, samples.paths, unread)
    if samples.depth is not None:
        for split, paths in samples.splits.items():
            yield from _merged(split, sorted({path.split("/")[samples.depth] for path in paths}))
    yield from _namesakes(samples)


def check_rows(reading: Reading, paths: list[str]) -> Iterator[str]:
    """Check a reading of the rows of `paths`."""
    yield from _left_out(reading, paths)
    yield from _lost_splits(reading, paths, reading.files)
    files = split_files(reading.files, common_folder(paths))
    if list(files) != reading.splits:
        files = {"train": reading.files}
    for split, own in files.items():
        yield from _merged(split, list({SERIAL.sub("0", path): path for path in own}.values()))
    if reading.source.get("builder") == "text":
        yield from _not_lines(reading)


def _not_lines(reading: Reading) -> Iterator[str]:
    """Name what else text files could be."""
    lines = [line for line in head(reading.files[0], SAMPLE_BYTES).splitlines()[:-1][:200] if line]
    for mark in "\t;|,":
        counts = {line.count(mark.encode()) for line in lines}
        if len(counts) == 1 and 0 not in counts:
            yield (
                f"Each line is one text, though each has a {json.dumps(mark)}. If that parts "
                f"cells, set `format: csv` and `delimiter: {json.dumps(mark)}` in place of "
                "`builder`, and name the `columns` if there is no header."
            )
            return
    if len(reading.files) > len(reading.splits):
        yield "Each line is a sample. For one a file, set `{format: folder, media: text}`."


def _left_out(reading: Reading, paths: list[str]) -> Iterator[str]:
    read = reading.also_reads.union(reading.files)
    if rest := [path for path in paths if path not in read]:
        yield (
            f"No split or row names {plural(len(rest), 'file')}: {some(rest)}. To read such files, "
            "add them to `files`, `inside` or a table."
        )


def _unused_tables(reading: Reading, tables: list[Table]) -> Iterator[str]:
    used = {(path, table.settings.get("field")) for table in reading.tables for path in table.paths}
    unused = {}
    for part in (part for table in tables for part in table.parts):
        path, field = part.paths[0], part.settings.get("field")
        if path not in reading.also_reads:
            unused[path] = path
        elif field and (path, field) not in used:
            unused[f"{path} {field}"] = f"the field `{field}` of {path}"
    if unused:
        yield f"Not joined: {some(unused.values())}. If that describes samples, add it to `table`."


def _other_meanings(reading: Reading, table: Table, samples: Samples) -> Iterator[str]:
    """Name columns that could cut the recordings, or be the key."""
    is_manifest, starts = table.paths == reading.files, [n for n in STARTS if n in table.head]
    is_cut = is_manifest and (reading.steps or {"offset", "duration"} <= table.head.keys())
    is_spelt = is_manifest and not table.keys
    if starts and samples.medium in ("audio", "video") and not is_cut and not is_spelt:
        yield (
            f"Each sample is a whole file: `{starts[0]}` cuts nothing. Rows with `offset` and "
            "`duration` that `load` a recording get their piece of it."
        )
    if not table.keys:
        return
    key, *others = table.keys
    rivals = [other.column for other in others if len(other.found) >= 0.9 * len(key.found)]
    if rivals and not key.is_path:
        yield f"`{key.column}` is the key, but the values of `{rivals[0]}` name files too."
    elif key.is_counter:
        yield f"`{key.column}` only counts the rows. If row N is not file N, change `table.key`."
    if not is_manifest and len(samples.splits) > 1:
        yield from _other_split(table, samples)


def _other_split(table: Table, samples: Samples) -> Iterator[str]:
    """Name a column that puts a sample in another split than its folder does."""
    key = table.keys[0]
    split_of = {path: split for split, own in samples.splits.items() for path in own}
    for column, cells in table.head.items():
        if column == key.column or not may_name_splits(column, cells):
            continue
        for value, said in zip(table.head[key.column], cells, strict=True):
            path = key.found.get(str(value), "")
            if path in split_of and split_named(str(said)) not in (None, split_of[path]):
                yield (
                    f"`{column}` has '{said}' for {path}, which is in `{split_of[path]}`. To go by "
                    "the column, let `files` be one list of all folders, and set `split_by`."
                )
                return


def _lost_splits(reading: Reading, paths: list[str], others: list[str]) -> Iterator[str]:
    """Name the folders, `paths` and `others` whose names hold a split that the reading lacks."""
    top, known = common_folder(paths), (None, *reading.splits)
    below = {os.path.relpath(folder or ".", top) for folder in folders_of(paths)}
    names = {name for folder in below for name in folder.split("/") if len(words(name)) == 1}
    starts = {os.path.basename(path).replace("-", "_").partition("_")[0] for path in paths}
    names |= {os.path.basename(top), *splits_among(starts)}
    lost = sorted(name for name in names if split_named(name) not in known)
    for path in others:
        divides = len(reading.splits) == 1 and DIVIDING.intersection(words(os.path.basename(path)))
        below_top = os.path.relpath(path, common_folder([path, f"{top}/"]))
        if divides or split_named(below_top) not in known:
            lost.append(path)
    if lost:
        yield (
            f"All samples are in `{'`, `'.join(reading.splits)}`, though {some(lost)} may name "
            "another split. See `files: {train: ..., test: ...}`, `inside` and `split_by`."
        )


def _merged(split: str, names: list[str]) -> Iterator[str]:
    if len(names) > 1:
        yield (
            f"`{split}` joins {some(names)}. If the names matter, make each a split in `files`, or "
            "a dataset: `source.mix` joins those with a column `source`."
        )


def _namesakes(samples: Samples) -> Iterator[str]:
    """Name samples that may be copies of others, or go with them."""
    paths, by_name = samples.paths, defaultdict(list)
    strays = [path for path in paths if role_named(os.path.dirname(path))]
    if len(paths) > len(strays) > len(paths) / 5:
        yield (
            f"Files like {strays[0]} are taken for samples, as no other has their names. If they "
            "go with the others, leave them out of `files`, and name them in `load`."
        )
    for path in paths:
        by_name[os.path.basename(path)].append(path)
    repeated = [own for own in by_name.values() if len(own) > 1]
    if 2 * sum(map(len, repeated)) >= len(paths):
        pairs = [two for own in spread(repeated, 6) for two in combinations(spread(own, 6), 2)]
        local = samples.tree.local(path for two in pairs for path in two)
        for one, other in pairs:
            with suppress(OSError, KeyError):
                if filecmp.cmp(local[one], local[other], shallow=False):
                    yield (
                        f"{one} and {other} are the same file. If one folder is a copy of another, "
                        "run `init` on just one, or set `dedup: content`."
                    )
                    return
    first = next(iter(samples.splits.values()))
    stems, folders = Counter(map(stem_of, first)), sorted(folders_of(first))
    are_few = len(folders) < 5 or len(stems) <= 10
    if set(stems.values()) == {len(folders)} and min(len(folders), len(stems)) > 1 and are_few:
        yield (
            f"{some(folders)} hold files of the same names ({some(stems)}). If those belong "
            "together, let `files` name one of each set, and `load` the others."
        )
