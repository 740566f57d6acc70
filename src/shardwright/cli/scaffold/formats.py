"""Tells the source format of a file, by its content where the name does not tell."""

import os
import re
from codecs import BOM_UTF8
from contextlib import suppress
from itertools import groupby, islice

from shardwright.formats.files.tar_stream import open_tar
from shardwright.formats.tfrecord.framing import read_blocks
from shardwright.util.compression import open_unpacked, unpacked_name
from shardwright.util.errors import BadFile
from shardwright.util.magic import kind_of
from shardwright.util.media import is_junk, medium_of, split_extension
from shardwright.util.naming import words

FORMATS = ("csv", "jsonl", "parquet", "tar", "zip", "tfrecord", "arrow", "json", "txt")
"""Each is named for its extension."""
ALIASES = {"tsv": "csv", "ndjson": "jsonl", "tgz": "tar", "tfrecords": "tfrecord"}
BUILDERS = {"arrow": "arrow", "json": "json", "txt": "text"}
"""Formats that are read through a loader of `datasets`."""
SAMPLE_BYTES = 1 << 16
MEMBERS_SEEN = 2000
SHARD = re.compile(r"(^|[-_]|0)\d+$")


def extension_of(path: str) -> str:
    return split_extension(unpacked_name(path))[1]


def format_of(path: str) -> str | None:
    """None for media too. Small text files are not opened, as there may be millions."""
    extension = extension_of(path)
    if medium_of(extension) or extension in ("xml", "npy", "caption"):
        return None
    known = extension if extension in FORMATS else ALIASES.get(extension)
    if known is None or extension == "tsv":
        start = head(path, SAMPLE_BYTES)
        if b"\n<eos>\t<eos>" in start:
            return "google_tn"
        known = known or next((k for k in ("parquet", "tar") if k == kind_of(start)), None)
    if known == "tar":
        return "tar" if _is_webdataset(path) else "plain_tar"
    with suppress(BadFile, PermissionError):
        return known or ("tfrecord" if next(read_blocks(path), None) else None)
    return None


def text_format(path: str, kind: str) -> str:
    """A closer look at a file of rows: `.json` may hold lines, `.jsonl` a list, and `.txt`
    Google's corpus."""
    start = head(path, SAMPLE_BYTES) if kind in ("json", "jsonl", "txt") else b""
    if kind == "jsonl":
        return "json" if re.match(rb"\s*\[\s*\{", start.removeprefix(BOM_UTF8)) else kind
    if b"\n<eos>\t<eos>" in start:
        return "google_tn"
    lines = start.strip().splitlines()
    first_is_whole = len(lines) > 1 and re.fullmatch(rb"\W?\W?\W?\{.*\}\s*", lines[0])
    return "jsonl" if kind == "json" and first_is_whole else kind


def head(path: str, size: int) -> bytes:
    """The first bytes of a file's content, or none if they cannot be read."""
    with suppress(BadFile, PermissionError), open_unpacked(path) as file:
        return file.read(size)
    return b""


def _is_webdataset(path: str) -> bool:
    """Whether its first members are runs of one name, each with much the same extensions."""
    names: list[str] = []
    with suppress(BadFile, PermissionError), open_tar(path) as tar:
        found = (member.name.decode(errors="replace") for member in tar.members())
        for name in islice((name for name in found if not is_junk(name)), MEMBERS_SEEN):
            if name.endswith(".tar"):
                return False
            names.append(name.removeprefix("./"))
    extensions = {split_extension(name)[1] for name in names}
    if not any(map(medium_of, extensions)) and not extensions & {"txt", "csv", "tsv"}:
        return True
    cut = [re.findall(r"(?s)(.*/|)([^.]*)\.?(.*)", name)[0] for name in names]
    runs = [(key, [part[2] for part in run]) for key, run in groupby(cut, lambda part: part[:2])]
    is_shard = SHARD.search(os.path.basename(path).partition(".")[0]) is not None
    is_dotted = all(re.match(r"\d+\.", ending) for *_, ending in cut)
    if (
        len(dict(runs)) < len(runs)
        or is_class_archive(path, names[0])
        or (is_dotted and not is_shard)
    ):
        return False
    if sum(len(own) > 1 for _, own in runs) > len(runs) / 2:
        return True
    in_folders = any(words(folder) and ".zip" not in folder for folder, *_ in cut)
    return is_shard and len(set(map(medium_of, extensions))) == 1 and not in_folders


def is_class_archive(archive: str, member: str) -> bool:
    """As ImageNet's `n01440764.tar`, whose members are `n01440764_18.JPEG` and so on."""
    stem = os.path.basename(archive).partition(".")[0]
    return bool(re.fullmatch(r"[a-z]\d+", stem)) and os.path.basename(member).startswith(f"{stem}_")
