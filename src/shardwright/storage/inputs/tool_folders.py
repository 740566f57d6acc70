"""Knows the folders of other tools, in which not every file is data."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from shardwright.util.files import read_json_object

KEEP_OLD_FILES = {
    "a Delta Lake table": "_delta_log",
    "an Apache Hudi table": ".hoodie",
    "an Apache Iceberg table": "metadata/*.metadata.json",
}
"""Each with a glob that identifies it. Only their own logs tell which rows are current."""
EXPORT = "Export its rows to Parquet with that tool"


def versioned_table(folder: str) -> str | None:
    """What kind of table with a log the folder is, if it is one."""
    for tool, marker in KEEP_OLD_FILES.items():
        if glob.glob(marker, root_dir=folder or "."):
            return tool
    return None


def saved_files(folder: str) -> list[str] | None:
    """The files of a dataset that `datasets` saved in this folder."""
    listed = (read_json_object(Path(folder, "state.json")) or {}).get("_data_files")
    try:
        files = [os.path.normpath(os.path.join(folder, one["filename"])) for one in listed or ()]
    except (KeyError, TypeError):
        return None
    return files or None


def leftovers(paths: Sequence[str]) -> Iterator[str]:
    """Warnings for inputs that the tool which wrote them would not read."""
    folders = {os.path.dirname(path) for path in paths if path.endswith(".parquet")}
    above = {str(up) for folder in folders for up in (Path(folder), *Path(folder).parents)}
    for tool in sorted(set(filter(None, map(versioned_table, above)))):
        yield f"The inputs lie in {tool}, whose old files hold deleted rows. {EXPORT}."
    arrows = [os.path.normpath(path) for path in paths if path.endswith(".arrow")]
    saved = {folder: saved_files(folder) for folder in set(map(os.path.dirname, arrows))}
    for path in arrows:
        listed = saved[os.path.dirname(path)]
        if listed and path not in listed:
            yield (
                f"{os.path.basename(path)} is an input, but not in the state.json beside it, so "
                "`datasets` would not read it. List it under `source.exclude`."
            )
            break
