"""Sorts the files below some paths into sources."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from shardwright.base.errors import BuildError
from shardwright.base.media import COMPANION_EXTENSIONS, is_junk, split_extension
from shardwright.base.stages import RULE_NAMES
from shardwright.base.text import NOT_UTF8
from shardwright.scaffold.formats import BUILDERS, format_of, zip_members
from shardwright.scaffold.patterns import by_split, common_folder, globs_for, split_named
from shardwright.scaffold.tables import TABLE_FORMATS, key_column

MEDIA_FORMATS = ("zip", "folder")
NOTES = ("txt", "json")
"""Beside other data, such files describe it."""
VAGUE_NAMES = ("", "raw", "data", "images", "input", "inputs")
ZIPS_OPENED, TABLES_OPENED = 20, 20


@dataclass
class Group:
    format: str
    paths: list[str]
    table: dict[str, Any] | None = None


@dataclass(frozen=True)
class Found:
    sources: dict[str, dict[str, Any]]
    """The `source` settings of each dataset, by a name for it."""
    unused: list[str]
    """The files that none of them reads."""


def find_sources(paths: Sequence[str]) -> Found:
    files = sorted({file for path in paths for file in _files(path)})
    formats, companions = _formats(files)
    groups = _groups(formats)
    if not groups:
        raise BuildError(
            f"Found nothing to read in {', '.join(paths)}. Shardwright reads images, zips, tars, "
            "Parquet, TFRecords, CSV, JSON, Arrow and text."
        )
    used = companions | _attach_tables(groups)
    if any(group.paths and group.format not in NOTES for group in groups):
        groups = [group for group in groups if group.format not in NOTES]
    sources: dict[str, dict[str, Any]] = {}
    for group in (group for group in groups if group.paths):
        name = _name(group)
        while name in sources or name in RULE_NAMES:
            name += f"_{group.format}"
        sources[name] = _settings(group)
        used.update(group.paths)
    return Found(sources, [file for file in files if file not in used])


def _files(path: str) -> Iterator[str]:
    matches = [path] if os.path.exists(path) else glob.glob(path, recursive=True)
    if not matches:
        raise BuildError(f"There is no {path}. Give folders, files or globs on this machine.")
    own = {os.path.abspath(name) for name in ("results", "work")}
    for match in matches:
        inside = not os.path.relpath(match).startswith("..")
        match = os.path.relpath(match) if inside else os.path.abspath(match)
        if os.path.isfile(match):
            yield match
        for root, folders, names in os.walk(match):
            folders[:] = [
                f for f in folders if f[0] != "." and os.path.abspath(f"{root}/{f}") not in own
            ]
            found = (os.path.normpath(f"{root}/{name}") for name in names if name[0] != ".")
            yield from (file for file in found if not is_junk(file) and os.path.isfile(file))


def _formats(files: list[str]) -> tuple[dict[str, str], set[str]]:
    """The format of each file that could be an input, and the `.txt` and `.json` of images."""
    plain = {file for file in files if split_extension(file)[1] not in COMPANION_EXTENSIONS}
    formats = {file: kind for file in plain if (kind := format_of(file))}
    stems = {
        kind: {split_extension(file)[0] for file in formats if formats[file] == kind}
        for kind in ("folder", "tar")
    }
    companions = {
        file for file in set(files) - plain if split_extension(file)[0] in stems["folder"]
    }
    formats |= {file: kind for file in set(files) - plain - companions if (kind := format_of(file))}

    def is_data(file: str) -> bool:
        """Not what img2dataset leaves beside a tar, nor Kaggle's placeholder labels."""
        stem = split_extension(file)[0].removesuffix("_stats")
        beside_tar = formats[file] != "tar" and stem in stems["tar"]
        return not beside_tar and "sample_submission" not in os.path.basename(file)

    return {file: formats[file] for file in files if file in formats and is_data(file)}, companions


def _groups(formats: dict[str, str]) -> list[Group]:
    """Files of a format belong together unless their folders differ in more than splits and
    numbers. Loose images and text always do, as their folders may be classes."""
    groups: dict[tuple[str, ...], Group] = {}
    for file, kind in formats.items():
        folders = [] if kind in ("folder", *NOTES) else os.path.dirname(file).split("/")
        topic = [
            name for name in folders if not split_named(name) and not re.search(r"[\d=]", name)
        ]
        groups.setdefault((kind, *topic), Group(kind, [])).paths.append(file)
    return list(groups.values())


def _attach_tables(groups: list[Group]) -> set[str]:
    """A file of rows that names the images of a group is its table, and no dataset itself."""
    media = [group for group in groups if group.format in MEDIA_FORMATS]
    taken: set[str] = set()
    for group in media:
        members = group.paths
        if group.format == "zip":
            members = [name for path in members[:ZIPS_OPENED] for name in zip_members(path)]
        for rows in (rows for rows in groups if rows.format in TABLE_FORMATS):
            read_as = TABLE_FORMATS[rows.format]
            found = {p: key_column(p, read_as, members) for p in rows.paths[:TABLES_OPENED]}
            alone = len(media) == 1 and rows.format not in NOTES
            keys = {path: key[0] for path, key in found.items() if key and (key[1] or alone)}
            if keys and group.table is None:
                key = next(iter(keys.values()))
                files = [path for path in keys if keys[path] == key]
                files = rows.paths if len(files) == len(found) else files
                group.table = _table(group, files, key)
                rows.paths = [path for path in rows.paths if path not in files]
                taken.update(files)
    return taken


def _table(group: Group, files: list[str], key: str) -> dict[str, Any]:
    """Where images and tables both name their splits, each split gets its own."""

    def spelt(paths: list[str]) -> str | list[str]:
        return _one(paths if len(paths) == 1 else globs_for(paths))

    splits = by_split(group.paths, group.format == "folder")
    root = common_folder([*group.paths, *files])
    tables: dict[str | None, list[str]] = {}
    for path in files:
        tables.setdefault(split_named(os.path.relpath(path, root)), []).append(path)
    if len(splits) < 2 or not tables.keys() <= splits.keys():
        return {"files": spelt(files), "key": key}
    table = {"files": {split: spelt(paths) for split, paths in tables.items()}, "key": key}
    return table | ({"unmatched": "keep"} if len(tables) < len(splits) else {})


def _settings(group: Group) -> dict[str, Any]:
    loose = group.format == "folder"
    files = {
        split: _one([_whole(common_folder(paths))] if loose else globs_for(paths))
        for split, paths in by_split(group.paths, loose).items()
    }
    settings: dict[str, Any] = {"format": group.format}
    if group.format in BUILDERS:
        settings = {"format": "datasets", "builder": BUILDERS[group.format]}
    settings["files"] = files if len(files) > 1 else files["train"]
    return settings | ({"table": group.table} if group.table else {})


def _whole(folder: str) -> str:
    return f"{folder}/**" if NOT_UTF8.search(folder) else folder


def _one(patterns: list[str]) -> str | list[str]:
    """A config is text, so a wildcard stands for each byte of a name that is not UTF-8."""
    patterns = [NOT_UTF8.sub("?", pattern) for pattern in patterns]
    return patterns[0] if len(patterns) == 1 else patterns


def _name(group: Group) -> str:
    folders = os.path.abspath(common_folder(group.paths)).split("/")[-2:]
    names = [re.sub(r"[^A-Za-z0-9]+", "_", folder).strip("_")[:40] for folder in reversed(folders)]
    return next((name for name in names if name.lower() not in VAGUE_NAMES), "data")
