"""One dataset's cache, which alone decides what is stale.

An entry is a folder such as `parts/000.zip-3fa9c1d2e4b5a678`, named by a hash of all that
determines it. It appears by one rename, with a list of its files' sizes and mtimes. An entry
that disagrees with its list counts as missing, which is how damage done through a published
hard link is noticed. One without files may be a line of a journal instead.
"""

import os
import re
import uuid
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from shardwright.storage.cache.journal import Journal
from shardwright.storage.cache.sealed import seal, unseal
from shardwright.util.files import digest, finish_removals, remove, stamp, stamps

# Raise this when a change to shared code alters what any entry holds.
CACHE_VERSION = 12
LISTING = "entry.json"
ENTRY_NAME = re.compile(r"-[0-9a-f]{16}$")

Meta = dict[str, Any]


def entry_name(kind: str, label: str, *determinants: Any) -> str:
    """The entry's path within the cache. `label` is only there for people."""
    return f"{kind}/{safe_label(label)}-{digest(CACHE_VERSION, *determinants)}"


def safe_label(name: str) -> str:
    """The end of a name, fit for a file name, a wildcard and a shell."""
    return re.sub(r"[^A-Za-z0-9._-]+", "_", name)[-48:].lstrip(".")


def caches_in(work: Path) -> list[Path]:
    """The folders that a build has locked, and that hold its record or an entry."""
    folders = (lock.parent for lock in work.glob("*/lock"))
    markers = ("receipt.json", "build-*.shardwright", f"*/*/{LISTING}")
    return [folder for folder in folders if any(any(folder.glob(name)) for name in markers)]


class Draft:
    """An entry being written: files go in `folder`, their metadata in `meta`."""

    def __init__(self, drafts: Path) -> None:
        self.meta: Meta = {}
        self.has_folder = False
        self._drafts = drafts

    @cached_property
    def folder(self) -> Path:
        folder = self._drafts / uuid.uuid4().hex
        folder.mkdir()
        self.has_folder = True
        return folder


class Cache:
    """The entries below `root`. New ones are written in `drafts`, on the same file system."""

    def __init__(self, root: Path, drafts: Path) -> None:
        self.root = root
        self.drafts = drafts
        self._journal = cache(lambda kind: Journal(root / kind))

    def lookup(self, entry: str) -> Meta | None:
        """The entry's metadata, or None if it is missing or damaged."""
        if (meta := self._journal(_kind(entry)).entries.get(entry)) is not None:
            return meta
        folder = f"{self.root}/{entry}"  # a Path costs more than the read
        listing = None
        with suppress(OSError), open(f"{folder}/{LISTING}", "rb") as file:
            listing = unseal(file.read())
        if listing is None:
            return None
        intact = all(stamp(f"{folder}/{name}") == was for name, was in listing["files"].items())
        return listing["meta"] if intact else None

    def meta(self, entry: str) -> Meta:
        """The metadata of an entry that an earlier stage of this build made sure of."""
        meta = self.lookup(entry)
        if meta is None:
            raise FileNotFoundError(2, "Cache entry lost during the build", str(self.root / entry))
        return meta

    @contextmanager
    def create(self, entry: str, alone: bool = False) -> Iterator[Draft]:
        """Commit the draft as `entry` if the block ends normally; else leave no trace.

        A job that is `alone` in making entries of this kind may use their journal.
        """
        draft = Draft(self.drafts)
        try:
            yield draft
            if draft.has_folder or not alone:
                self.commit(entry, draft)
            else:
                self._journal(_kind(entry)).add(entry, draft.meta)
        except BaseException:
            if draft.has_folder:
                remove(draft.folder)
            raise

    def commit(self, entry: str, draft: Draft) -> None:
        """Make the draft's folder the entry, unless there is a sound one."""
        listing = {"meta": draft.meta, "files": stamps(draft.folder)}
        with open(f"{draft.folder}/{LISTING}", "wb") as file:
            file.write(seal(listing))
        try:
            os.rename(draft.folder, f"{self.root}/{entry}")
        except OSError:  # it is the first of its kind, or the entry is there
            if self.lookup(entry) is None:
                target = self.root / entry
                target.parent.mkdir(exist_ok=True)
                remove(target)
                draft.folder.rename(target)
            remove(draft.folder)

    def sweep(self, keep: Set[str], kinds: Iterable[str] | None = None) -> None:
        """Delete every entry not in `keep`. Its name and its list show that a folder is one."""
        if kinds is None:
            kinds = [folder.name for folder in self.root.glob("[a-z]*/") if folder.name.isalpha()]
        for kind in kinds:
            finish_removals(self.root / kind)
            for name in os.listdir(self.root / kind) if (self.root / kind).is_dir() else ():
                unused = f"{kind}/{name}" not in keep and ENTRY_NAME.search(name)
                if unused and (self.root / kind / name / LISTING).is_file():
                    remove(self.root / kind / name)
            self._journal(kind).sweep(keep)


def _kind(entry: str) -> str:
    return entry.partition("/")[0]
