"""Checks that a plugin keeps Shardwright's promises, by real builds. See docs/plugins.md.

Each check takes an empty folder, a dataset's config whose inputs lie in `raw/`, and a function
that writes one input. It raises `AssertionError` if the promise is broken.
"""

import contextlib
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from shardwright.cli.api.building import build
from shardwright.core.verify import verify
from shardwright.storage.result.manifest import Manifest, read_manifest, version_of
from shardwright.storage.versions.location import open_location

WriteInput = Callable[[Path, int], int]
"""Given the folder `raw` and a number, writes that input and returns how many samples it holds.

The same number gives the same file, and another number another name and other samples.
"""
NAME = "data"


def check_accounting(folder: Path, dataset: Mapping[str, Any], write_input: WriteInput) -> None:
    """Every sample is counted as read, and is either in a shard or listed with its reason."""
    samples = _write(folder, write_input, 1, 2, 3)
    counts = _build(folder, dataset)["counts"]
    _expect(counts["read"] == samples, f"{samples} samples are in the inputs, but {counts=}")
    result = folder / "results" / NAME
    listed = pq.read_metadata(result / "dropped.parquet").num_rows
    _expect(counts["written"] + listed == samples, f"{listed} are listed as dropped, but {counts=}")
    faults = verify(open_location(str(result)), deep=False, threads=1)
    _expect(not faults, f"the result does not match its manifest: {faults}")


def check_reproducible(folder: Path, dataset: Mapping[str, Any], write_input: WriteInput) -> None:
    """Another folder, number of cores and sharing of the work change no byte."""
    versions = []
    for cores, inputs_per_job in ((1, 3), (2, 1)):
        project = folder / f"on-{cores}-cores"
        _write(project, write_input, 1, 2, 3)
        manifest = _build(project, dataset, cores, inputs_per_job)
        versions.append(version_of(manifest))
    _expect(versions[0] == versions[1], f"two builds of the same inputs differ: see {folder}")


def check_incremental(folder: Path, dataset: Mapping[str, Any], write_input: WriteInput) -> None:
    """One input more and one less convert one input, and give what a clean build gives."""
    project, clean = folder / "grown", folder / "clean"
    _write(project, write_input, 1)
    first_input = list((project / "raw").iterdir())
    _write(project, write_input, 2, 3)
    _build(project, dataset)
    before = _parts(project)

    for path in first_input:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    _write(project, write_input, 4)
    grown = _build(project, dataset)
    converted = len(_parts(project) - before)
    _expect(converted == 1, f"one input was added, but {converted} were converted")

    _write(clean, write_input, 2, 3, 4)
    same = version_of(grown) == version_of(_build(clean, dataset))
    _expect(same, f"the incremental build differs from a clean one: see {folder}")


CHECKS = (check_accounting, check_reproducible, check_incremental)


def _write(project: Path, write_input: WriteInput, *numbers: int) -> int:
    (project / "raw").mkdir(parents=True, exist_ok=True)
    return sum(write_input(project / "raw", number) for number in numbers)


def _build(
    project: Path, dataset: Mapping[str, Any], cores: int = 2, inputs_per_job: int = 3
) -> Manifest:
    config = {"datasets": {NAME: dataset}, "inputs_per_job": inputs_per_job, "allow_shrink": True}
    with contextlib.chdir(project):
        build(config, cores=cores, quiet=True)
    return read_manifest(project / "results" / NAME)


def _parts(project: Path) -> set[Path]:
    return set(project.glob(f"work/{NAME}/parts/*"))


def _expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)
