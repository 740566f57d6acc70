"""Finds cached files that have rotted, before a build copies them or first publishes them.

Rot changes neither size nor time, so the cache cannot see it. A damaged file is touched: then its
entry counts as missing, and jobs that are reading it are not disturbed.
"""

import os
import random
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from shardwright.base.errors import BuildError
from shardwright.base.files import digest
from shardwright.cache.data_file import DataFile
from shardwright.jobs.build import Build
from shardwright.outputs.sink import facts_of


class Inspector:
    """Reads each file once a build, however many of its jobs ask."""

    def __init__(self, build: Build, chunks: Iterable[DataFile]) -> None:
        """Damage seldom comes alone, so once there is any, all the `chunks` are checked."""
        self._build, self._chunks = build, list(chunks)
        self._sound: set[Path] = set()

    def check(self, wanted: Iterable[DataFile]) -> None:
        if damaged := self._damaged(wanted):
            discard(self._build, {*damaged, *self._damaged(self._chunks)})

    def check_unpublished(self, shards: Iterable[DataFile]) -> None:
        """Those that an earlier build left in the cache alone. The others were just written, or
        are published already, where `verify` holds them to their first checksum."""
        started = (self._build.folder / "settings.json").stat().st_mtime_ns
        found = ((shard, shard.path.stat()) for shard in shards)
        self.check(shard for shard, it in found if it.st_nlink == 1 and it.st_mtime_ns <= started)

    def _damaged(self, wanted: Iterable[DataFile]) -> list[Path]:
        unknown = [chunk for chunk in wanted if chunk.path not in self._sound]
        random.Random().shuffle(unknown)  # so that jobs which want the same files share the work
        damaged = []
        for chunk in unknown:
            mark = self._build.scratch / f"sound-{digest(str(chunk.path), *chunk.beside)}"
            if not mark.exists():
                if bad := [file.path for file in chunk.files() if not _is_sound(file)]:
                    damaged += bad
                    continue
                mark.touch()
            self._sound.add(chunk.path)
        return damaged


def _is_sound(file: DataFile) -> bool:
    try:
        facts = facts_of(file.path, sha256=False)
    except FileNotFoundError:
        return False
    return (facts["bytes"], facts["crc32"]) == (file.bytes, file.crc32)


def discard(build: Build, damaged: set[Path]) -> NoReturn:
    for path in damaged:
        with suppress(FileNotFoundError):
            os.utime(path)
    (build.folder / "again").touch()
    others = f", and {len(damaged) - 1:,} more with it" if len(damaged) > 1 else ""
    raise BuildError(
        f"The cached file {min(damaged)} is damaged{others}. Nothing of it was published, and "
        "running the same command again makes it anew. If this recurs, check the disk."
    )
