"""Gives readers of local files the files of a version, wherever it lies."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from shardwright.storage.result.manifest import FILE
from shardwright.storage.versions.location import Location
from shardwright.util.errors import BuildError
from shardwright.util.remote_calls import explained, is_url


@contextmanager
def local_folder(place: Location) -> Iterator[Path]:
    """The place itself, or for a store a temporary folder to download to."""
    if is_url(place.address):
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
    else:
        yield Path(place.address)


@contextmanager
def downloaded(place: Location, names: Sequence[str], folder: Path) -> Iterator[None]:
    """Download files of a store to `folder`, and delete them after the block."""
    copies = {name: folder / name for name in names if is_url(place.address)}
    for name, path in copies.items():
        if not path.resolve().is_relative_to(folder.resolve()):
            raise BuildError(f"{place.of(FILE)} names a file outside its folder: {name}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with explained("read", place.of(name)), place.open(name) as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy, 1 << 24)
    yield
    for path in copies.values():
        path.unlink()
