"""Cache entries that have no files, as the lines of one file.

A folder for each of thousands of schemas would take longer than finding them does.
"""

from collections.abc import Set
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from shardwright.storage.cache.sealed import seal, unseal

FILE = "entries.shardwright"


class Journal:
    """It sees what was there when it was first asked, and its own additions.

    Only one job at a time may add to it, as appends from several machines overwrite each other.
    """

    def __init__(self, folder: Path) -> None:
        self._file = folder / FILE

    @cached_property
    def entries(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        with suppress(FileNotFoundError), self._file.open("rb") as file:
            for line in file:
                found.update(unseal(line.rstrip()) or {})  # a torn line's entry is missing
        return found

    def add(self, entry: str, meta: Any) -> None:
        line = _line(entry, meta)
        if not self.entries:
            self._file.parent.mkdir(exist_ok=True)
        with open(self._file, "ab") as file:
            file.write(line)
        self.entries.update(unseal(line.lstrip()))

    def sweep(self, keep: Set[str]) -> None:
        """Keep only these entries. One that a kill loses meanwhile is made again."""
        kept = {entry: meta for entry, meta in self.entries.items() if entry in keep}
        if not kept:
            self._file.unlink(missing_ok=True)
        elif len(kept) < len(self.entries):
            self._file.write_bytes(b"".join(map(_line, kept, kept.values())))
        self.entries = kept


def _line(entry: str, meta: Any) -> bytes:
    """The line break comes first, so that no line continues a torn one."""
    return b"\n" + seal({entry: meta})
