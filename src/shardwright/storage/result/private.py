"""The files that quote dropped samples. They stay in the cache and are never published."""

from pathlib import Path
from typing import cast

from shardwright.storage.result.manifest import Manifest
from shardwright.util.files import read_json_object, write_json

FULL_REPORT = "full-report.html"
FULL_REASONS = "full-reasons.parquet"
"""The rows of `dropped.parquet` whose reason is cut short there, with all of it."""
FULL_SUMMARY = "full-summary.json"


def remove_private(cache: Path) -> None:
    for name in (FULL_SUMMARY, FULL_REPORT, FULL_REASONS):
        (cache / name).unlink(missing_ok=True)


def save_details(cache: Path, full: Manifest) -> None:
    """Keep the full reasons and warnings for the summary."""
    write_json(cache / FULL_SUMMARY, {key: full[key] for key in ("sha256", "reasons", "warnings")})


def with_details(cache: Path, manifest: Manifest) -> Manifest | None:
    """The manifest with full reasons and warnings, or None if the cache has none for it."""
    details = read_json_object(cache / FULL_SUMMARY)
    if details is None or details["sha256"] != manifest["sha256"]:
        return None
    return cast(Manifest, {**manifest, **details})
