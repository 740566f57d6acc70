"""Gathers the files of Lance tables into one input a table."""

import os
from collections.abc import Sequence

from shardwright.config.source import FileSource
from shardwright.storage.inputs.input import File, Input
from shardwright.util.errors import BuildError

VERSIONS, BRANCHES = "_versions/", "tree/"


def gather_tables(files: Sequence[File], split: str, source: FileSource) -> list[Input]:
    """Make an input of each folder with versions. It names the folder, and watches its files."""
    remote = next((file.url for file in files if file.url), None)
    if remote:
        raise BuildError(f"source.files: {remote} is remote. Copy the table to a local folder.")
    names = {
        file.path.rpartition(VERSIONS)[0]: file.name.rpartition(VERSIONS)[0].rstrip("/")
        for file in files
        if f"/{VERSIONS}" in f"/{file.path}"
    }
    if not names:
        raise BuildError(
            f"source.files: {files[0].path} is in no Lance table. Name the folder that holds "
            f"`{VERSIONS}`, such as db/photos.lance."
        )
    branches = tuple(folder + BRANCHES for folder in names)
    inputs = []
    for folder, name in names.items():
        if folder.startswith(branches):  # it has versions too, but is part of its table
            continue
        name = name or os.path.basename(os.path.abspath(folder))
        content = tuple(folder + part for part in (VERSIONS, "data/", "_deletions/"))
        own = (file for file in files if file.path.startswith(content))
        inputs.append(Input(name, split, (File(name, os.path.normpath(folder), 0, None), *own)))
    return inputs[: source.limit_files]
