"""The cache entries that have no files, such as most inputs' schemas. Each is a line of JSON.

A folder for each of thousands would take longer than finding what they hold. Every process appends
to a file of its own, as appends from several machines can overwrite each other.
"""

import glob
import json
import uuid
from collections.abc import Set
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

SUFFIX = ".shardwright-journal"


class Journal:
    """Those of one kind. It sees what was there when it was first asked, and its own additions."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own = folder / f"{uuid.uuid4().hex}{SUFFIX}"

    @cached_property
    def entries(self) -> dict[str, Any]:
        found = {}
        for file in self._files():
            for line in file.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # as after a kill: that entry is missing
                    found.update(json.loads(line))
        return found

    def add(self, entry: str, meta: Any) -> None:
        line = json.dumps({entry: meta}) + "\n"
        if not self.entries:
            self._folder.mkdir(exist_ok=True)
        with open(self._own, "ab") as file:
            file.write(line.encode())
        self.entries.update(json.loads(line))

    def sweep(self, keep: Set[str]) -> None:
        """Keep only these entries, and gather them in one file."""
        files, kept = self._files(), {e: meta for e, meta in self.entries.items() if e in keep}
        if len(files) <= 1 and len(kept) == len(self.entries):
            return
        self.entries, self._own = kept, self._folder / f"{uuid.uuid4().hex}{SUFFIX}"
        if kept:
            self._own.write_text("".join(json.dumps({e: kept[e]}) + "\n" for e in kept))
        for file in files:
            file.unlink()

    def _files(self) -> list[Path]:
        names = glob.glob(f"*{SUFFIX}", root_dir=self._folder)
        return [self._folder / name for name in sorted(names)]
