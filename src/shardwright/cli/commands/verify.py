"""`shardwright verify`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from shardwright.cli.commands.terminal import echo


def verify(
    folders: Annotated[
        list[str], typer.Argument(help="Results, published versions, or folders of them.")
    ],
    deep: Annotated[
        bool, typer.Option("--deep", help="Also read every sample with the format's own library.")
    ] = False,
    threads: Annotated[int, typer.Option(min=1, help="Files to hash at once.")] = min(
        os.cpu_count() or 1, 16
    ),
) -> None:
    """Check every checksum and count of a dataset. Exits with 1 if anything is wrong.

    Damaged files are marked, by their modification time, so that the next build repairs them.

    \b
    Examples:
      shardwright verify results/yfcc14m
      shardwright verify --deep results
      shardwright verify s3://bucket/datasets/clip/3fa9c1d2e4b5
    """
    from shardwright.core import verify as checks
    from shardwright.storage.versions.history import manifest_at, open_dataset
    from shardwright.util.words import plural

    sound = True
    for folder in (open_dataset(one) for given in folders for one in _datasets(given)):
        if problems := checks.verify(folder, deep, threads):
            sound = False
            for problem in problems:
                echo(f"{folder.of(problem.file)} {problem.text}")
            if checks.is_version(folder):
                hint = "Delete the damaged files. A build that gives this version sends them anew."
            elif checks.mark_for_repair(Path(folder.address), problems):
                hint = "The next build repairs it."
            else:
                hint = "Its owner must run this command."
            echo(f"{folder} is damaged. {hint}")
        else:
            stored = sum(split["samples"] for split in manifest_at(folder)["splits"].values())
            how = "checksums, counts and a full read" if deep else "checksums and counts"
            echo(f"{folder} is sound: {plural(stored, 'sample')}; {how} agree.")
    if not sound:
        raise typer.Exit(1)


def _datasets(given: str) -> list[str]:
    """The datasets in the given folder, or else the given path itself."""
    inside = [str(path) for path in sorted(Path(given).glob("[!.]*")) if _is_dataset(path)]
    return inside if inside and not _is_dataset(Path(given)) else [given]


def _is_dataset(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("manifest.json", "dropped.parquet", "LATEST"))
