"""Removes a dataset's oldest versions. Safe to kill at any point."""

from pathlib import Path

from shardwright.storage.result.manifest import FILE
from shardwright.storage.versions.history import History, Record, owner_of

DELETES_PER_CLAIM = 500


def prune(history: History, keep: int | None, result: Path) -> list[str]:
    """Remove abandoned uploads, and all but the newest versions. Returns the versions removed."""
    owner, removed = owner_of(result), []
    for record in history.removable(keep, owner):
        if _remove(history, record, owner) and record["time"]:
            removed.append(record["version"])
    return removed


def _remove(history: History, record: Record, owner: str) -> bool:
    """Delete a version's files, and then its record. False if another build has claimed it."""
    names = [name for name in record["files"] if name != FILE]
    batches = [names[i : i + DELETES_PER_CLAIM] for i in range(0, len(names), DELETES_PER_CLAIM)]
    for batch in [[FILE], *batches]:  # the manifest first, so that nobody takes it for whole
        claimed = history.claim(record, record | {"time": None}, "remove", owner)
        if claimed is None:
            return False
        record = claimed
        history.delete_files(record["version"], batch)
    history.forget(record["version"])
    return True
