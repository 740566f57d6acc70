"""Tells the source format of a file, by its content where the name does not settle it."""

import zipfile
from contextlib import suppress

from shardwright.base.compression import open_unpacked, unpacked_name
from shardwright.base.errors import BadFile
from shardwright.base.magic import kind_of
from shardwright.base.media import image_format, split_extension
from shardwright.sources.tfrecord.framing import read_blocks

BY_EXTENSION = {
    "csv": "csv",
    "tsv": "csv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "parquet": "parquet",
    "tar": "tar",
    "tgz": "tar",
    "zip": "zip",
    "tfrecord": "tfrecord",
    "tfrecords": "tfrecord",
    "arrow": "arrow",
}
BUILDERS = {"arrow": "arrow", "json": "json", "txt": "text"}
"""Formats that are read through a loader of `datasets`."""
SAMPLE_BYTES = 1 << 16


def extension_of(path: str) -> str:
    return split_extension(unpacked_name(path))[1]


def format_of(path: str) -> str | None:
    extension = extension_of(path)
    if image_format(extension):
        return "folder"
    known = BY_EXTENSION.get(extension)
    if known and extension != "tsv":
        return known
    start = head(path, SAMPLE_BYTES)
    if b"\n<eos>\t<eos>" in start:
        return "google_tn"
    if known or extension == "txt":
        return known or "txt"
    if extension == "json":
        lines = [line.strip() for line in start.splitlines()[:2]]
        return "jsonl" if all(line[:1] + line[-1:] == b"{}" for line in lines) else "json"
    if (kind := kind_of(start)) in ("parquet", "tar"):
        return kind
    with suppress(BadFile):
        return "tfrecord" if next(read_blocks(path), None) else None
    return None


def head(path: str, size: int) -> bytes:
    """The first bytes of a file's content, or none if they cannot be read."""
    with suppress(BadFile, PermissionError), open_unpacked(path) as file:
        return file.read(size)
    return b""


def zip_members(path: str) -> list[str]:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.namelist()
    return []
