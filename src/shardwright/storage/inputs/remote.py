"""Lists, downloads and reads remote files."""

import glob
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from shardwright.storage.cache.entries import LISTING, entry_name
from shardwright.storage.inputs.input import File
from shardwright.storage.inputs.patterns import matching
from shardwright.storage.inputs.stores import Info, Web, open_store
from shardwright.util.errors import BuildError, public_url
from shardwright.util.remote_calls import explained, http_response, with_retries

# What changes with an object's content: on S3 and the web, the Hugging Face hub, Google Cloud
# Storage and Azure. A time is the last resort.
VERSION_FIELDS = (
    "ETag", "blob_id", "xet_hash", "md5Hash", "crc32c", "etag",
    "LastModified", "Last-Modified", "last_modified", "mtime", "created",
)  # fmt: skip
PAUSES = (0.5, 2, 5, 15, 40)
"""Seconds before each new attempt at a request that failed."""

T = TypeVar("T")


def expand_remote(pattern: str, cache: Path, with_sidecars: bool) -> tuple[str, list[File]]:
    """The pattern's fixed prefix, and its files, whose paths lie in their future cache entries."""
    infos: dict[str, Info] = {}

    def list_folder(folder: str) -> tuple[list[str], list[str]]:
        below = quote(folder) if isinstance(store, Web) else folder
        folders, files = _ask(store.folder, f"{prefix}/{below}".rstrip("/"))
        infos.update((folder + name, info) for name, info in files.items())
        return folders, list(files)

    _check_login(pattern)
    with explained("list", pattern):
        prefix, rest = _fixed_prefix(pattern)
        store = open_store(prefix)
        may_be_file = not rest and not pattern.endswith("/")
        own = _ask(store.file, prefix) if may_be_file else None
        if own:
            prefix, _, name = _without_query(prefix).rpartition("/")
            # This needs no right to list its folder.
            if not with_sidecars or own["url"] != f"{prefix}/{name}":
                return prefix, [_file(name, own, cache)]
            rest = name
        names = list(matching(rest or "**", list_folder, with_sidecars))
        return prefix, [_file(n, _ask(store.complete, infos[n]), cache) for n in names]


def _ask(request: Callable[..., T], argument: object) -> T:
    """Make a request of a listing. Where no server answers, the URL is wrong: say so at once."""
    return with_retries(request, argument, pauses=PAUSES, needs_answer=True)


def download(file: File, folder: Path) -> None:
    """Copy the object into `folder`, making sure that it is the version that was listed."""
    target = folder / os.path.basename(file.path)

    def attempt() -> None:
        open_store(file.address).download(file.address, file.commit, target)
        _check_length(target.stat().st_size, file.size)

    _request(attempt, "download", file)
    check_unchanged(file)


def read_range(file: File, start: int, stop: int) -> bytes | None:
    """Fetch these bytes of the object, or None if its server gives only whole files."""

    def attempt() -> bytes | None:
        data = open_store(file.address).read_range(file, start, stop)
        if data is not None:
            _check_length(len(data), stop - start)
        return data

    return _request(attempt, "read", file)


def check_unchanged(file: File) -> None:
    """Fail if the object is no longer the version that was listed."""
    with explained("read", file.address):
        with_retries(_compare, file, pauses=PAUSES)


def _request(attempt: Callable[[], T], verb: str, file: File) -> T:
    """Make the attempt, and again after a failure that may pass."""

    def checked() -> T:
        try:
            return attempt()
        except Exception as error:
            if http_response(error)[0] != 429:
                _compare(file)  # a change outranks any error that it caused
            raise

    with explained(verb, file.address):
        return with_retries(checked, pauses=PAUSES)


def _check_length(got: int, wanted: int) -> None:
    if got != wanted:
        raise ConnectionError(f"the server gave {got:,} of {wanted:,} bytes")


def _compare(file: File) -> None:
    try:
        info = open_store(file.address).current_info(file.address)
        if not info or (info["size"], _version(file.address, info)) == (file.size, file.version):
            return
    except FileNotFoundError as error:
        # fsspec says that of a web server that it cannot reach, too.
        if error.__cause__ and file.address.startswith("http") and http_response(error)[0] != 404:
            raise error.__cause__ from None
    raise BuildError(
        f"{file.origin} was changed or removed between listing and the end of its download. "
        "Nothing was kept from it; run the same command again when it is complete."
    )


def _check_login(url: str) -> None:
    """Refuse a login that would be taken for part of the host or path, and so shown in errors."""
    login = re.match(r"https?://([^/:]*:(?!\d+(?:/|$)).*)@", url)
    if login and re.search(r"[\s/?#*\[\]]", login[1]):
        raise BuildError(
            f"The password for {url[login.end() :].partition('?')[0]} holds a space or one of "
            "/?#*[]. Percent-encode it, as in %2F for a slash."
        )


def _without_query(url: str) -> str:
    return url.partition("?")[0] if url.startswith("http") else url


def _fixed_prefix(pattern: str) -> tuple[str, str]:
    """Split a URL before its first part with a wildcard."""
    if "=" in pattern.removeprefix(_without_query(pattern)):  # so the `?` is no wildcard
        return pattern, ""
    steps = pattern.rstrip("/").split("/")
    fixed = next((at for at, step in enumerate(steps) if glob.has_magic(step)), len(steps))
    if fixed < 3:
        raise BuildError(
            f"{public_url(pattern)}: name the bucket in full. Wildcards can only follow it."
        )
    return "/".join(steps[:fixed]), "/".join(steps[fixed:])


def _file(name: str, info: Info, cache: Path) -> File:
    url = info["url"]
    size, version = info["size"], _version(url, info)
    entry = entry_name("downloads", name, url, size, version)
    copy = os.path.basename(name)[-60:]  # it keeps its extension, and fits any file system
    path = cache / entry / (f"_{copy}" if copy == LISTING else copy)
    return File(name, str(path), size, version, url, commit=info.get("commit"))


def _version(url: str, info: Info) -> str:
    version = next((info[field] for field in VERSION_FIELDS if info.get(field)), None)
    if version is None or info["size"] is None:
        raise BuildError(
            f"{public_url(url)}: the server does not give both its size and a version or date, "
            "or compresses it on the way, so a change would go unnoticed. Download the file, "
            "and name the copy."
        )
    return str(version).strip('"')
