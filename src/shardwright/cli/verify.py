"""`shardwright verify`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from shardwright.cli.terminal import echo


def verify(
    folders: Annotated[list[Path], typer.Argument(help="Datasets, or folders of them.")],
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
    """
    from shardwright.base.words import plural
    from shardwright.engine import verify as checks
    from shardwright.result.manifest import read_manifest

    sound = True
    for folder in (dataset for given in folders for dataset in _datasets(given)):
        if problems := checks.verify(folder, deep, threads):
            sound = False
            for problem in problems:
                echo(f"{folder / problem.file} {problem.text}")
            marked = checks.mark_for_repair(folder, problems)
            cure = "The next build repairs it." if marked else "Its owner must run this command."
            echo(f"{folder} is damaged. {cure}")
        else:
            stored = sum(split["samples"] for split in read_manifest(folder)["splits"].values())
            how = "checksums, counts and a full read" if deep else "checksums and counts"
            echo(f"{folder} is sound: {plural(stored, 'sample')}; {how} agree.")
    if not sound:
        raise typer.Exit(1)


def _datasets(folder: Path) -> list[Path]:
    inside = [path for path in sorted(folder.glob("[!.]*")) if _is_dataset(path)]
    return inside if inside and not _is_dataset(folder) else [folder]


def _is_dataset(folder: Path) -> bool:
    return (folder / "manifest.json").exists() or (folder / "dropped.parquet").exists()
