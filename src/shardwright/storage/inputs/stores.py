"""The kinds of place that files are fetched from, each as a tree of folders."""

import functools
import posixpath
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote

from shardwright.storage.inputs.input import File
from shardwright.storage.inputs.links import links_below

Info = dict[str, Any]
"""What fsspec knows of a file, with its `url`."""
FolderListing = tuple[list[str], dict[str, Info]]
"""The names of its folders, and its files by name."""

HUB_URL = re.compile(
    r"hf://(?!buckets/)(?:(?P<kind>dataset|model|space)s/)?(?P<repo>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/(?:convert|pr)/[^/]+|[^/]+))?(?:/(?P<path>.*))?"
)
IDLE_SECONDS = 300


def open_store(url: str) -> "Store | Hub":
    if HUB_URL.fullmatch(url):
        return Hub()
    return Web(url) if url.startswith(("http://", "https://")) else Store(url)


class Store:
    """Any file system of fsspec's, which is imported only when one is named."""

    def __init__(self, url: str, **options: Any) -> None:
        import fsspec

        self._protocol = url.partition("://")[0]
        self._files = fsspec.filesystem(self._protocol, **options)
        self._files.invalidate_cache()  # fsspec keeps each store, with its listings
        self._unreachable: dict[str, list[tuple[str, Info]]] = {}

    def file(self, url: str) -> Info | None:
        """The info of the file at `url`, or None for a folder."""
        info = self._files.info(url)
        if info["type"] != "file":
            return None
        # Some tools make a folder by an empty object of its name.
        marks_folder = info["size"] == 0 and any(self.folder(url))
        return None if marks_folder else {**info, "url": url}

    def folder(self, url: str) -> FolderListing:
        # Not `find` or `glob`: they pass over a folder that cannot be listed, without a word.
        nested = self._unreachable.pop(url, [])
        try:
            listed = self._files.ls(url, detail=True)
        except FileNotFoundError:
            if not nested:
                raise
            listed = []
        own = self._files._strip_protocol(url).strip("/")
        folders, files = [], {}
        for info in listed:
            path, is_folder = info["name"].strip("/"), info["type"] == "directory"
            if path != own:  # or else it is the object by which a web console makes a folder
                name = path.rpartition("/")[2]
                if is_folder:
                    folders.append(name)
                elif not info["name"].endswith("/"):
                    files[name] = {**info, "url": f"{url}/{name}"}
            elif is_folder and info["name"].endswith("/"):
                nested += self._behind_two_slashes(url, own)
        for path, info in nested:
            name, _, rest = path.partition("/")
            if rest:
                folders.append(name)
                self._unreachable.setdefault(f"{url}/{name}", []).append((rest, info))
            elif files.setdefault(name, info)["url"] != info["url"]:
                raise ValueError(f"{info['url']} and {files[name]['url']} would have one name")
        markers = {name for name in folders if name in files and files[name]["size"] == 0}
        return list(dict.fromkeys(folders)), {n: i for n, i in files.items() if n not in markers}

    def _behind_two_slashes(self, url: str, own: str) -> list[tuple[str, Info]]:
        """Find keys such as `a//b`, from a prefix that ended in a slash. They count as `a/b`."""
        found = self._files.find(url, detail=True).items()
        self._files.invalidate_cache()  # the listings that it made of those keys are wrong
        return [
            (posixpath.normpath(key[len(own) :].strip("/")), {**info, "url": url + key[len(own) :]})
            for key, info in found
            if key.startswith(f"{own}//") and not key.endswith("/")
        ]

    def complete(self, info: Info) -> Info:
        """Add to a file's info what its listing left out."""
        return info

    def download(self, url: str, commit: str | None, target: Path) -> None:
        self._files.get_file(url, str(target))

    def read_range(self, file: File, start: int, stop: int) -> bytes | None:
        """These bytes of the file, or None if the server gives only all of it."""
        return bytes(self._files.cat_file(file.address, start=start, end=stop))

    def current_info(self, url: str) -> Info:
        self._files.invalidate_cache()
        return dict(self._files.info(url))


class Web(Store):
    """A web server. A folder is a page of links, as servers make for their own folders."""

    def __init__(self, url: str) -> None:
        import aiohttp

        super().__init__(
            url,
            # By default a request may take five minutes in all, however well it is going.
            client_kwargs={
                "timeout": aiohttp.ClientTimeout(sock_connect=60, sock_read=IDLE_SECONDS),
                "trust_env": True,  # http_proxy, https_proxy and no_proxy
            },
            headers={"Accept-Encoding": "identity"},
            encoded="?" in url and url.isascii() and " " not in url,  # it may be signed as it is
        )

    def file(self, url: str) -> Info | None:
        info = self.current_info(url)
        is_page = info.get("mimetype") == "text/html" and info.get("url", "").endswith("/")
        return None if is_page else {**info, "url": url}

    def folder(self, url: str) -> FolderListing:
        folders, files = [], {}
        # fsspec's `ls` loses names that hold a quote or `&`, or that start with `http`.
        page = self._files.cat_file(f"{url}/").decode(errors="replace")
        for link in sorted(links_below(f"{url}/", page)):
            name = unquote(link.rstrip("/"))
            if link.endswith("/"):
                folders.append(name)
            else:
                files[name] = {"url": f"{url}/{link}"}
        return folders, files

    def complete(self, info: Info) -> Info:
        return info if "size" in info else self.current_info(info["url"]) | info

    def read_range(self, file: File, start: int, stop: int) -> bytes | None:
        from fsspec.asyn import sync

        async def get() -> Any:  # `cat_file` would take in a whole file that is sent instead
            session, address = await self._files.set_session(), self._files.encode_url(file.address)
            async with session.get(address, headers=_range_headers(start, stop)) as response:
                response.raise_for_status()
                # During an update, the mirrors behind one address may hold different versions.
                field = "Last-Modified" if str(file.version).endswith(" GMT") else "ETag"
                if response.headers.get(field, str(file.version)).strip('"') != file.version:
                    raise ConnectionError("the server gave a part of another version")
                return await response.read() if _is_range(response.headers, start) else None

        return cast(bytes | None, sync(self._files.loop, get))


class Hub:
    """A repository on the Hugging Face hub, at one commit.

    Its file system for fsspec would make several requests for each file, and the hub allows 500 in
    five minutes.
    """

    def file(self, url: str) -> Info | None:
        parent, _, name = url.rpartition("/")
        if not _parts(url)["path"]:
            return None
        folders, files = self.folder(parent)
        if name not in files and name not in folders:
            raise FileNotFoundError(url)
        return files.get(name)

    def folder(self, url: str) -> FolderListing:
        parts = _parts(url)
        commit = _commit(parts["repo"], parts["kind"], parts["revision"])
        folders, files = [], {}
        for entry in _entries(parts["repo"], parts["kind"], commit, parts["path"]):
            name = entry.path.rpartition("/")[2]
            if hasattr(entry, "blob_id"):
                info = {"size": entry.size, "blob_id": entry.blob_id, "commit": commit}
                files[name] = info | {"url": f"{url}/{name}"}
            else:
                folders.append(name)
        return folders, files

    def complete(self, info: Info) -> Info:
        return info

    def download(self, url: str, commit: str | None, target: Path) -> None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils import disable_progress_bars

        disable_progress_bars()
        parts, scratch = _parts(url), target.with_name(f".{target.name}.hub")
        where = {"repo_type": parts["kind"], "revision": commit, "local_dir": scratch}
        Path(hf_hub_download(parts["repo"], parts["path"], **where)).rename(target)
        shutil.rmtree(scratch)

    def read_range(self, file: File, start: int, stop: int) -> bytes | None:
        from huggingface_hub import get_session, hf_hub_url
        from huggingface_hub.utils import build_hf_headers

        parts = _parts(file.address)
        where = {"repo_type": parts["kind"], "revision": file.commit}
        address = hf_hub_url(parts["repo"], parts["path"], **where)
        headers = build_hf_headers() | _range_headers(start, stop)
        with get_session().stream(
            "GET", address, headers=headers, follow_redirects=True, timeout=IDLE_SECONDS
        ) as response:
            response.raise_for_status()
            return response.read() if _is_range(response.headers, start) else None

    def current_info(self, url: str) -> None:
        """Nothing to compare: a commit never changes."""


def _range_headers(start: int, stop: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}


def _is_range(headers: Mapping[str, str], start: int) -> bool:
    return headers.get("Content-Range", "").startswith(f"bytes {start}-")


def _parts(url: str) -> dict[str, Any]:
    found = HUB_URL.fullmatch(url)
    assert found
    revision = unquote(found["revision"] or "main")
    return found.groupdict("") | {"kind": found["kind"] or "model", "revision": revision}


@functools.cache
def _commit(repo: str, kind: str, revision: str) -> str:
    """Resolve a revision, once a build, so that all its globs see the same files."""
    from huggingface_hub import HfApi

    return str(HfApi().repo_info(repo, repo_type=kind, revision=revision).sha)


@functools.cache
def _entries(repo: str, kind: str, commit: str, path: str) -> list[Any]:
    from huggingface_hub import HfApi

    return list(HfApi().list_repo_tree(repo, path or None, repo_type=kind, revision=commit))
