"""Sorts the files below some paths into datasets, and takes the best reading of each."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from shardwright.cli.scaffold import manifests, tools
from shardwright.cli.scaffold.checks import check_media, check_rows
from shardwright.cli.scaffold.joins import join_by_columns, split_by_column
from shardwright.cli.scaffold.loads import propose_loaded
from shardwright.cli.scaffold.paths import common_folder, shared_start
from shardwright.cli.scaffold.reading import Reading
from shardwright.cli.scaffold.rows import NOTES, group_files, read_rows
from shardwright.cli.scaffold.samples import Samples
from shardwright.cli.scaffold.tables import propose_tables
from shardwright.cli.scaffold.tree import ARCHIVES, Tree, files_below
from shardwright.config.stages import RULE_NAMES
from shardwright.util.errors import BuildError
from shardwright.util.media import medium_of, split_extension
from shardwright.util.naming import split_named

VAGUE_NAMES = re.compile(r"(raw|data|\w*image|input|audio|clip|wav|video|)s?", re.IGNORECASE)
MINOR = 20
"""Media are a dataset of their own unless there are so many times more of another kind."""
MANY_DOCUMENTS, LONGEST_DOCUMENTS = 20, 100_000


@dataclass(frozen=True)
class FoundSources:
    readings: dict[str, Reading]
    """By a name for each dataset."""
    unused: list[str]
    """The files that none of them reads, those in archives too."""


def find_sources(paths: Sequence[str]) -> FoundSources:
    files, lance = tools.data_files(files_below(paths))
    tree, readings = Tree(files), []
    free = set(tree.paths)

    def take(*taken: Reading) -> None:
        for reading in taken:
            readings.append(reading)
            read = [*reading.files, *reading.also_reads]
            free.difference_update(read, tree.on_disk(read))

    are_splits = lance and all(split_named(os.path.basename(table)) for table in lance)
    groups = [lance] if are_splits else [[table] for table in lance]
    take(*_read_rows(tree, [("lance", group) for group in groups]))
    media = _media(tree)
    for medium, own in media:
        matters = own is media[0][1] or len(own) > max(2, len(media[0][1]) / MINOR)
        if matters and free.issuperset(own):
            take(_read_media(tree, own, medium, free.difference(own)))
    if not readings and (documents := _documents(tree)):
        take(_read_media(tree, documents, "text", free.difference(documents)))
    # What lies beside samples and does not name them, such as a list of classes, is no dataset.
    are_described = any(reading.source.keys() & {"table", "load"} for reading in readings)
    barred = (*ARCHIVES, "csv", "jsonl") if are_described else ARCHIVES
    rows = {f: kind for f, kind in tree.formats.items() if f in free and kind not in barred}
    take(*_read_rows(tree, list(group_files(tree, rows, alone=not readings))))
    if not readings:
        raise BuildError(_nothing_in(tree, paths))
    return FoundSources(dict(_named(readings, tree)), [path for path in tree.paths if path in free])


def _read_media(tree: Tree, media: list[str], medium: str, others: set[str]) -> Reading:
    """Take the reading of the `media` that explains the most, of them and of the `others`."""
    proposals = [*(propose_loaded(media) if medium != "text" else ()), set[str]()]
    rivals = (Samples(tree, media, medium, loaded, others) for loaded in proposals)
    samples = max(rivals, key=lambda own: (len(own.loaded.intersection(media)), len(own.paths)))

    rest = sorted(others.difference(samples.loaded, *samples.sidecars.values()))
    classes = {name for own in samples.classes.values() for name in own.names}
    proposed, unreadable = propose_tables(tree, rest, media, classes)
    # A table would make the source ignore the fields in the samples' own JSON files.
    tables = [] if samples.have("json") else proposed
    plain = samples.depth is None and not samples.classes and not samples.loads
    readings = [  # the first wins a tie
        *manifests.by_keys(tables, set(media), medium, plain),
        samples.reading(tables),
        *manifests.by_spelling(tables, set(media), medium),
    ]
    for reading in readings:
        join_by_columns(reading, tables)
    best = max(readings, key=lambda reading: reading.explained)
    split_by_column(best)
    best.checks += [*unreadable, *check_media(best, samples, media, proposed, rest)]
    return best


def _read_rows(tree: Tree, groups: list[tuple[str, list[str]]]) -> list[Reading]:
    """Read each group of files as a dataset, unless it only describes the rows of a larger one."""
    readings = [read_rows(tree, kind, paths) for kind, paths in groups]
    ranked = [reading for reading in readings if reading.tables]
    ranked.sort(key=lambda own: (len(own.splits) == 1, -sum(map(os.path.getsize, own.files))))
    tables, joined = [reading.tables[0] for reading in ranked], set[str]()
    for at, reading in enumerate(ranked, 1):
        if reading.files[0] not in joined:
            joined.update(table.paths[0] for table in join_by_columns(reading, tables[at:]))
            split_by_column(reading)
    for reading, (_, paths) in zip(readings, groups, strict=True):
        reading.checks += check_rows(reading, paths)
    return [reading for reading in readings if reading.files[0] not in joined]


def _media(tree: Tree) -> list[tuple[str, list[str]]]:
    """The files of each medium and container, the most first. A video outranks its sound."""
    groups: dict[tuple[str, str], list[str]] = {}
    for path in tree.paths:
        if medium := medium_of(split_extension(path)[1]):
            groups.setdefault((medium, tree.container(path)), []).append(path)
    rank = ("video", "audio", "image").index
    order = sorted(groups, key=lambda key: (-len(groups[key]), rank(key[0]), key[1] != "folder"))
    return [(medium, groups[medium, container]) for medium, container in order]


def _documents(tree: Tree) -> list[str]:
    """Text files that are samples: they lie in class folders, or are many and short."""
    texts = [path for path in tree.paths if split_extension(path)[1] in ("txt", "md")]
    if not texts or any(kind not in (*NOTES, *ARCHIVES, "csv") for kind in tree.formats.values()):
        return []
    depth = Counter((path.count("/"), tree.container(path)) for path in texts).most_common(1)[0][0]
    texts = [path for path in texts if (path.count("/"), tree.container(path)) == depth]
    folders = {os.path.basename(os.path.dirname(path)) for path in texts}
    in_classes = 1 < len([name for name in folders if not split_named(name)]) < len(texts)
    if depth[1] != "folder":
        return texts if len(texts) > 2 else []
    sizes = sorted(map(os.path.getsize, texts[:1000]))
    short = sizes[len(sizes) // 2] < LONGEST_DOCUMENTS
    return texts if short and (in_classes or len(texts) >= MANY_DOCUMENTS) else []


def _nothing_in(tree: Tree, paths: Sequence[str]) -> str:
    packed = next(filter(tree.archive_of, tree.paths), None)
    if packed:
        hint = f"Files of rows in an archive, such as {packed}, must be unpacked."
    else:
        hint = (
            "Text under another name than `.txt` needs a config of your own: `{format: datasets, "
            "builder: text}` makes a sample of each line, or of each file with `options: "
            "{sample_by: document}`."
        )
    return (
        f"Found nothing to read in {', '.join(paths)}. Shardwright reads images, sound, video and "
        "documents, loose or in zips and tars, and Parquet, TFRecords, CSV, JSON, Arrow and text. "
        + hint
    )


def _named(readings: list[Reading], tree: Tree) -> Iterator[tuple[str, Reading]]:
    """Name each by its folder or, where several lie in one, by what its files' names share."""
    taken = set(RULE_NAMES)
    places = [common_folder(tree.on_disk(reading.files)) for reading in readings]
    for reading, place in zip(readings, places, strict=True):
        words = os.path.abspath(place).split("/")[-2:]
        if places.count(place) > 1 and not reading.counts:
            stems = [os.path.basename(path).partition(".")[0] for path in reading.files]
            start = shared_start(stems)
            words.append(start if start in stems else re.sub(r"[^\W_]*$", "", start))
        names = [re.sub(r"[^A-Za-z0-9]+", "_", word).strip("_")[:40] for word in reversed(words)]
        name = next((name for name in names if not VAGUE_NAMES.fullmatch(name)), "data")
        while name in taken:
            name += f"_{reading.source['format']}"
        taken.add(name)
        yield name, reading
