"""Sorts the files below some paths into datasets."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from shardwright.cli.scaffold import tools
from shardwright.cli.scaffold.draft import Draft
from shardwright.cli.scaffold.media import draft_media
from shardwright.cli.scaffold.patterns import common_folder, shared_start
from shardwright.cli.scaffold.rows import NOTES, draft_lance, draft_rows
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
    drafts: dict[str, Draft]
    """By a name for each."""
    unused: list[str]
    """The files that none of them reads, those in archives too."""


def find_sources(paths: Sequence[str]) -> FoundSources:
    files = files_below(paths)
    tools.refuse_unreadable(files)
    tables = tools.lance_tables(files)
    theirs = set(tools.not_data(files))
    within = tuple(f"{table}/".removeprefix("./") for table in tables)
    tree = Tree([file for file in files if file not in theirs and not file.startswith(within)])
    free, drafts = set(tree.paths), draft_lance(tree, tables)

    def add(draft: Draft) -> None:
        drafts.append(draft)
        read = [*draft.paths, *draft.also_reads]
        free.difference_update(read, tree.on_disk(read))

    groups = _media(tree)
    for medium, own in groups:
        left = [path for path in own if path in free]
        matters = own is groups[0][1] or len(own) > max(2, len(groups[0][1]) / MINOR)
        if len(left) == len(own) and matters:
            add(draft_media(tree, own, medium, free))
    if not drafts and (documents := _documents(tree)):
        add(draft_media(tree, documents, "text", free))
    # What lies beside samples and does not name them, such as a list of classes, is no dataset.
    rows = {
        file: kind for file, kind in tree.formats.items() if file in free and kind not in ARCHIVES
    }
    if any("table" in draft.source or "load" in draft.source for draft in drafts):
        rows = {file: kind for file, kind in rows.items() if kind not in ("csv", "jsonl")}
    for draft in draft_rows(tree, rows, alone=not drafts):
        add(draft)
    if not drafts:
        raise BuildError(_nothing_in(tree, paths))
    return FoundSources(dict(_named(drafts, tree)), [path for path in tree.paths if path in free])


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


def _named(drafts: list[Draft], tree: Tree) -> Iterator[tuple[str, Draft]]:
    """By their folder or, where several lie in the same, by what their files' names share."""
    taken = set(RULE_NAMES)
    places = [common_folder(tree.on_disk(draft.paths)) for draft in drafts]
    for draft, place in zip(drafts, places, strict=True):
        words = os.path.abspath(place).split("/")[-2:]
        if places.count(place) > 1 and draft.counts is None:
            stems = [os.path.basename(path).partition(".")[0] for path in draft.paths]
            start = shared_start(stems)
            words.append(start if start in stems else re.sub(r"[^\W_]*$", "", start))
        names = [re.sub(r"[^A-Za-z0-9]+", "_", word).strip("_")[:40] for word in reversed(words)]
        name = next((name for name in names if not VAGUE_NAMES.fullmatch(name)), "data")
        while name in taken:
            name += f"_{draft.source['format']}"
        taken.add(name)
        yield name, draft
