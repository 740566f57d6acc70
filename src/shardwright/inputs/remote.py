"""Lists and downloads remote files."""

import glob
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from shardwright.base.errors import BuildError, explain
from shardwright.base.locations import say
from shardwright.cache.entries import LISTING, entry_name
from shardwright.inputs.input import File
from shardwright.inputs.patterns import matching
from shardwright.inputs.stores import Hub, Info, Store, open_store

T = TypeVar("T")

MOST_WAITS, LONGEST_WAIT = 10, 600

# What changes with an object's content: on S3 and the web, the Hugging Face hub, Google Cloud
# Storage and Azure. A time is the last resort.
VERSION_FIELDS = (
    "ETag", "blob_id", "xet_hash", "md5Hash", "crc32c", "etag",
    "LastModified", "Last-Modified", "last_modified", "mtime", "created",
)  # fmt: skip
CURES = {
    "s3": "Check the URL, and set AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY "
    "(FSSPEC_S3_ANON=true for a public bucket, AWS_ENDPOINT_URL for a store other than Amazon's).",
    "hf": "Check the URL, and for a private or gated dataset set HF_TOKEN.",
}


def expand_remote(pattern: str, cache: Path, with_companions: bool) -> tuple[str, list[File]]:
    """The pattern's fixed prefix, and its files, whose paths lie in their future cache entries."""
    infos: dict[str, Info] = {}

    def list_folder(folder: str) -> tuple[list[str], list[str]]:
        folders, files = _patiently(store.folder, f"{prefix}/{folder}".rstrip("/"))
        infos.update((folder + name, info) for name, info in files.items())
        return folders, list(files)

    with _explained("list", pattern):
        prefix, rest = _fixed_prefix(pattern)
        store = open_store(prefix)
        if not rest and not pattern.endswith("/") and (own := _patiently(store.file, prefix)):
            prefix, _, name = _without_query(prefix).rpartition("/")
            # This needs no right to list its folder.
            if not with_companions or own["url"] != f"{prefix}/{name}":
                return prefix, [_file(name, own, cache)]
            rest = name
        names = list(matching(rest or "**", list_folder, with_companions))
        return prefix, [_file(n, _patiently(store.complete, infos[n]), cache) for n in names]


def download(file: File, folder: Path) -> None:
    """Copy the object into `folder`, making sure that it is the version that was listed."""
    target = folder / os.path.basename(file.path)
    with _explained("download", file.origin):
        store = open_store(file.origin)
        try:
            _patiently(store.download, file.origin, file.commit, target)
        finally:  # a change outranks any error that it caused
            _check_unchanged(store, file)
    if (size := target.stat().st_size) != file.size:
        raise BuildError(
            f"The download of {file.url} gave {size:,} of {file.size:,} bytes. "
            "Run the same command again; finished downloads are kept."
        )


def _check_unchanged(store: Store | Hub, file: File) -> None:
    try:
        info = _patiently(store.now, file.origin)
        if not info or (info["size"], _version(file.origin, info)) == (file.size, file.version):
            return
    except FileNotFoundError as error:
        if error.__cause__ and file.origin.startswith("http") and _refusal(error)[0] != 404:
            raise
    raise BuildError(
        f"{file.url} was changed or removed between listing and the end of its download. Nothing "
        "was kept from it; run the same command again when it is complete."
    )


def _patiently(request: Callable[..., T], *arguments: Any) -> T:
    """Wait for as long as a server asks that has had too many requests."""
    for attempt in range(MOST_WAITS):
        try:
            return request(*arguments)
        except Exception as error:  # each store has its own
            status, headers = _refusal(error)
            if status != 429:
                raise
        asked = f"t={headers.get('Retry-After')} {headers.get('RateLimit')}"
        seconds = int(found[1]) if (found := re.search(r"\bt=(\d+)", asked)) else 2**attempt
        seconds = min(max(seconds, 1), LONGEST_WAIT)
        say(f"The server has had too many requests. Waiting for {seconds} s.")
        time.sleep(seconds)
    return request(*arguments)


def _refusal(error: BaseException | None) -> tuple[int | None, Any]:
    """The status and headers of the HTTP answer that lies behind the error."""
    while error:
        answer = getattr(error, "response", error)
        status = getattr(answer, "status_code", None) or getattr(answer, "status", None)
        if isinstance(status, int):
            return status, getattr(answer, "headers", None) or {}
        error = error.__cause__
    return None, {}


def _without_query(url: str) -> str:
    return url.partition("?")[0] if url.startswith("http") else url


def _fixed_prefix(pattern: str) -> tuple[str, str]:
    if "=" in pattern.removeprefix(_without_query(pattern)):  # so the `?` is no wildcard
        return pattern, ""
    steps = pattern.rstrip("/").split("/")
    fixed = next((at for at, step in enumerate(steps) if glob.has_magic(step)), len(steps))
    if fixed < 3:
        raise BuildError(f"{pattern}: name the bucket in full. Wildcards can only follow it.")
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
            f"{url}: the server does not give both its size and a version or date, so a change "
            "would go unnoticed. Download the file, and name the copy."
        )
    return str(version).strip('"')


@contextmanager
def _explained(verb: str, url: str) -> Iterator[None]:
    try:
        yield
    except BuildError:
        raise
    except ImportError as error:  # fsspec puts its own in front of the one that names the package
        raise BuildError(f"{url}: {explain(error.__cause__ or error) or error}") from None
    except Exception as error:  # each store has its own
        if (status := _refusal(error)[0]) and status != 404:
            cure = CURES.get(url.partition("://")[0], "Check the URL, and that it needs no login.")
            cure = "Try again later." if status == 429 or status >= 500 else cure
            raise BuildError(f"Cannot {verb} {url}: the server answers {status}. {cure}") from None
        if isinstance(error, OSError) and error.errno and not isinstance(error, FileNotFoundError):
            raise BuildError(f"Cannot {verb} {url}: {explain(error)}") from None
        # fsspec calls a web server that it cannot reach a file that is not found.
        first = (error.__cause__ or error) if url.startswith("http") else error
        missing = status or isinstance(first, FileNotFoundError)
        cause = "it was not found" if missing else str(first) or type(first).__name__
        cure = CURES.get(url.partition("://")[0], "Check the URL and your credentials.")
        raise BuildError(f"Cannot {verb} {url}: {cause.rstrip('.')}. {cure}") from None
