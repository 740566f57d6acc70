"""Finds cached files that are corrupt, before a build copies them or first publishes them.

Corruption changes neither size nor time, so the cache cannot see it. A damaged file is touched:
then its entry counts as missing, and jobs that are reading it are not disturbed.
"""

import os
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NoReturn

from shardwright.core.sink import info_of
from shardwright.storage.build import Build
from shardwright.storage.cache.data_file import DataFile
from shardwright.storage.result.manifest import FileEntry
from shardwright.util.errors import BuildError
from shardwright.util.files import digest

QUICK_TO_READ = 10**9
WORTH_A_MARK = 1 << 16
"""Fewer bytes are checked again sooner than other jobs are told that they are intact."""


class Inspector:
    """Checks files against their CRCs, a large one once a build, however many of its jobs ask."""

    def __init__(self, build: Build, chunks: Iterable[DataFile]) -> None:
        """Damage seldom comes alone, so once there is any, all the `chunks` are checked."""
        self._build, self._chunks = build, list(chunks)
        self._random = random.Random()
        self._intact: set[tuple[str, ...]] = set()

    def check(self, wanted: Iterable[DataFile]) -> None:
        if damaged := self._damaged(wanted):
            self.discard(damaged)

    def check_linked(self, shards: Sequence[DataFile]) -> None:
        """Check what earlier builds wrote, before it is published.

        A large dataset is spared the files that are published already: those keep their first
        checksum, so `verify` sees any damage to them.
        """
        small = sum(shard.bytes for shard in shards) < QUICK_TO_READ

        old = self._from_earlier_builds(_published(shards))
        self.check(file for file in old if small or os.stat(file.location).st_nlink == 1)

    def check_shown(self, files: Iterable[DataFile]) -> None:
        """Check what earlier builds wrote, before the report shows samples from it.

        The smallest come first, and those that would take long to read are spared.
        """
        old = sorted(self._from_earlier_builds(files), key=lambda file: file.bytes)
        totals = accumulate(file.bytes for file in old)
        self.check(file for file, total in zip(old, totals, strict=True) if total < QUICK_TO_READ)

    def check_unlisted(self, shards: Sequence[DataFile], listed: Iterable[FileEntry]) -> None:
        """Check the files whose checksums the manifest lacks. It has hashed index files anew.

        They are counted, as a sound file must not vouch for its twin.
        """
        files = [*_published(shards)]
        unlisted = Counter(file.sha256 for file in files) - Counter(e["sha256"] for e in listed)
        self.check(file for file in files if file.sha256 in unlisted)

    def discard(self, found: Iterable[Path]) -> NoReturn:
        """Set aside these files and any other damaged chunk, and fail the build."""
        damaged = {*found, *self._damaged(self._chunks)}
        for path in damaged:
            with suppress(FileNotFoundError):
                os.utime(path)
        self._build.found_damage.touch()
        others = f", and {len(damaged) - 1:,} more with it" if len(damaged) > 1 else ""
        raise BuildError(
            f"The cached file {min(damaged)} is damaged{others}. Nothing was published, and "
            "running the same command again makes it anew. If this recurs, check the disk."
        )

    def _from_earlier_builds(self, files: Iterable[DataFile]) -> Iterator[DataFile]:
        started = self._build.context_file.stat().st_mtime_ns
        return (file for file in files if os.stat(file.location).st_mtime_ns <= started)

    def _damaged(self, wanted: Iterable[DataFile]) -> list[Path]:
        unknown = [chunk for chunk in wanted if _name(chunk) not in self._intact]
        self._random.shuffle(unknown)  # so that jobs which want the same files share the work
        damaged = []
        for chunk in unknown:
            mark = None
            if sum(file.bytes for file in chunk.files()) > WORTH_A_MARK:
                mark = self._build.scratch / f"intact-{digest(*_name(chunk))}"
            if not (mark and mark.exists()):
                bad = [file.path for file in chunk.files() if not _is_intact(file)]
                if bad:
                    damaged += bad
                    continue
                if mark:
                    mark.touch()
            self._intact.add(_name(chunk))
        return damaged


def _name(chunk: DataFile) -> tuple[str, ...]:
    return chunk.location, *chunk.beside


def _published(shards: Iterable[DataFile]) -> Iterator[DataFile]:
    """Each file that is published with the shards."""
    return (file._replace(beside={}) for shard in shards for file in shard.files() if file.sha256)


def _is_intact(file: DataFile) -> bool:
    try:
        info = info_of(file.location, sha256=False)
    except FileNotFoundError:
        return False
    return (info["bytes"], info["crc32"]) == (file.bytes, file.crc32)
