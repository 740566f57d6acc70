"""Other tools' folders. `init` follows the tool's own list of files, or refuses."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from shardwright.formats.lance.listing import VERSIONS
from shardwright.storage.inputs.tool_folders import EXPORT, saved_files, versioned_table
from shardwright.util.errors import BuildError
from shardwright.util.files import read_json_object

INDEXED = {"shards": "Mosaic's `streaming`", "chunks": "LitData"}
"""By the field of their `index.json` that lists their files."""
BOOKKEEPING = ("state.json", "dataset_info.json", "dataset_dict.json", "features.json")


def unwanted_folders(root: str, folders: Sequence[str]) -> set[str]:
    """What Spark did not finish, and all of the hub's cache but its latest snapshot."""
    if {"blobs", "snapshots"} <= set(folders):
        return set(folders) - {"snapshots"}
    with suppress(OSError):
        if os.path.basename(root) == "snapshots":
            return set(folders) - {Path(root, "../refs/main").read_text().strip()}
    return {"_temporary"}


def data_files(files: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files that may be data, and the folders of Lance tables, whose files are left out."""
    _refuse_unreadable(files)
    paths = (f"/{file}".partition(f"/{VERSIONS}") for file in files if file.endswith(".manifest"))
    lance = list(dict.fromkeys(table[1:] or "." for table, found, _ in paths if found))
    within = tuple(f"{table}/".removeprefix("./") for table in lance)
    theirs = set(_bookkeeping(files))
    return [file for file in files if file not in theirs and not file.startswith(within)], lance


def _refuse_unreadable(files: Sequence[str]) -> None:
    folders = {os.path.dirname(file) for file in files if file.endswith(".parquet")}
    for folder in sorted({str(up) for one in folders for up in (Path(one), *Path(one).parents)}):
        if tool := versioned_table(folder):
            raise BuildError(f"{folder} is {tool}, whose old files hold deleted rows. {EXPORT}.")
    for index in (file for file in files if os.path.basename(file) == "index.json"):
        fields = read_json_object(Path(index)) or {}
        tools = [tool for field, tool in INDEXED.items() if field in fields]
        if tools and fields.keys() & {"version", "config"}:
            raise BuildError(f"{index} lists the shards of {tools[0]}. {EXPORT}.")


def _bookkeeping(files: Sequence[str]) -> Iterator[str]:
    """Yield the notes and stale files of `datasets`, TFDS, img2dataset and Shardwright itself."""
    present = set(files)
    saved = {os.path.dirname(file) for file in files if file.endswith("state.json")}
    listed = {folder: saved_files(folder) for folder in saved}
    for file in (file for file in files if file.endswith((".json", ".parquet", ".arrow"))):
        folder, name = os.path.split(file)
        stem = file.rpartition(".")[0].removesuffix("_stats")
        of_a_shard = f"{stem}.tar" in present and os.path.basename(stem).isdigit()
        result = {os.path.join(folder, "manifest.json"), os.path.join(folder, "report.html")}
        is_ours = name.endswith(".parquet") and result <= present
        if name.endswith(".arrow"):
            if file not in (listed.get(folder) or [file]):
                yield file
        elif name in BOOKKEEPING or f"{stem}_stats.json" in present or of_a_shard or is_ours:
            yield file
