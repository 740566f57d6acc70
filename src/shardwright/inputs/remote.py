"""Lists and downloads remote files through fsspec, which is imported only when one is named."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shardwright.base.errors import BuildError, explain
from shardwright.cache.entries import LISTING, entry_name
from shardwright.inputs.input import File
from shardwright.inputs.patterns import matching

Info = dict[str, Any]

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
        # Not `find` or `glob`: they pass over a folder that cannot be listed, without a word.
        listed = store.ls(f"{prefix}/{folder}".rstrip("/"), detail=True)
        by_name = {_last_name(info): info for info in listed}
        files = [name for name, info in by_name.items() if name and info["type"] == "file"]
        infos.update((folder + name, by_name[name]) for name in files)
        return [name for name, info in by_name.items() if info["type"] == "directory"], files

    with _explained("list", pattern):
        store = _open_store(pattern)
        prefix, rest = _fixed_prefix(pattern)
        if not rest and (own := store.info(prefix))["type"] == "file":
            prefix, _, name = prefix.rpartition("/")
            if not with_companions:  # this needs no right to list its folder
                return prefix, [_file(prefix, name, own, cache)]
            rest = name
        names = list(matching(rest or "**", list_folder, with_companions))
        return prefix, [_file(prefix, name, infos[name], cache) for name in names]


def download(file: File, folder: Path) -> None:
    """Copy the object into `folder`, making sure that it is the version that was listed."""
    target = folder / os.path.basename(file.path)
    with _explained("download", file.origin):
        store = _open_store(file.origin)
        try:
            store.get_file(file.origin, str(target))
        finally:  # a change outranks any error that it caused
            _check_unchanged(store, file)
    if (size := target.stat().st_size) != file.size:
        raise BuildError(
            f"The download of {file.url} gave {size:,} bytes of {file.size:,}. "
            "Run the same command again; finished downloads are kept."
        )


def _check_unchanged(store: Any, file: File) -> None:
    store.invalidate_cache()  # not `info(refresh=True)`, where the hub leaves out the version
    try:
        info = store.info(file.origin)
        if (info["size"], _version(file.origin, info)) == (file.size, file.version):
            return
    except FileNotFoundError:
        pass
    raise BuildError(
        f"{file.url} was changed or removed between listing and the end of its download. Nothing "
        "was kept from it; run the same command again when it is complete."
    )


def _open_store(url: str) -> Any:
    import fsspec

    store = fsspec.filesystem(url.partition("://")[0])
    store.invalidate_cache()  # fsspec keeps each store, with its connection and its listings
    return store


def _fixed_prefix(pattern: str) -> tuple[str, str]:
    steps = pattern.rstrip("/").split("/")
    fixed = next((at for at, step in enumerate(steps) if glob.has_magic(step)), len(steps))
    if fixed < 3:
        raise BuildError(f"{pattern}: name the bucket in full. Wildcards can only follow it.")
    return "/".join(steps[:fixed]), "/".join(steps[fixed:])


def _last_name(info: Info) -> str:
    """Empty for the object `a/`, by which a web console makes a folder."""
    name: str = info["name"]
    return (name.rstrip("/") if info["type"] == "directory" else name).rpartition("/")[2]


def _file(prefix: str, name: str, info: Info, cache: Path) -> File:
    url = f"{prefix}/{name}"
    size, version = info["size"], _version(url, info)
    entry = entry_name("downloads", name, url, size, version)
    copy = os.path.basename(name)[-60:]  # it keeps its extension, and fits any file system
    path = cache / entry / (f"_{copy}" if copy == LISTING else copy)
    return File(name, str(path), size, version, url)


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
        if isinstance(error, OSError) and error.errno and not isinstance(error, FileNotFoundError):
            raise BuildError(f"Cannot {verb} {url}: {explain(error)}") from None
        cause = "it was not found" if isinstance(error, FileNotFoundError) else str(error)
        cure = CURES.get(url.partition("://")[0], "Check the URL and your credentials.")
        raise BuildError(f"Cannot {verb} {url}: {cause.rstrip('.')}. {cure}") from None
