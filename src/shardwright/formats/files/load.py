"""Reads the files that `source.load` names into their columns.

`workflow/convert/links.py` has put their names beside the table's slice of each input.
"""

import os
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, lru_cache
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from shardwright.config.source import LARGEST_FILE, FileSource
from shardwright.config.splits import for_split
from shardwright.core.bounds import Bounds
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.containers import BadMedia, Data, FileBytes, TooLarge
from shardwright.core.samples.media import reject_broken
from shardwright.formats.files.archives import open_archive
from shardwright.formats.files.members import MOST_ROWS, BadMember, Members, read_member
from shardwright.formats.files.sidecars import decode_text
from shardwright.util.errors import BadFile, BuildError
from shardwright.util.files import input_stamp
from shardwright.util.templates import Template, archive_in, is_within

NAMES, STAMPS = "__load_names__", "__load_stamps__"
"""Before a column's name: its files in each row, and a hash of their sizes and times."""
NO_PERMISSION = "there is no permission to read it"


class FileRoot:
    """The folder below which a template names files."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def stamps(self, names: Sequence[str]) -> int:
        found = [input_stamp(self._folder + name) for name in names if is_within(name)]
        return xxh3_64_intdigest(ascii([self._folder, found]).encode())

    def identity(self, name: str) -> int:
        """Hash a file's path, however a row spells it."""
        return xxh3_64_intdigest(os.fsencode(os.path.normpath(self._folder + name)))

    def size(self, name: str) -> int | None:
        try:
            status = os.stat(self._folder + name)
        except OSError:
            return None
        return status.st_size if stat.S_ISREG(status.st_mode) else None

    def read(self, name: str) -> bytes:
        try:
            with open(self._folder + name, "rb") as file:
                return file.read()
        except PermissionError:
            raise BadMember(f"unreadable file: {NO_PERMISSION}") from None

    def open(self, name: str) -> Data | BadMedia:
        """Return a recording of which only pieces are read, or what is wrong with it."""
        try:
            return FileBytes(self._folder + name)
        except PermissionError:
            return BadMedia(NO_PERMISSION)


class ArchiveRoot(FileRoot):
    """Such a folder within an archive."""

    def __init__(self, path: str, folder: str, files: ExitStack) -> None:
        self._path, self._folder, self._files = path, folder, files
        self._read_once = lru_cache(1)(self.read)

    @cached_property
    def _archive(self) -> Members:
        try:
            return self._files.enter_context(open_archive(self._path))
        except BadFile as error:
            raise BuildError(f"source.load: cannot read {self._path}: {error}.") from None

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {normalize("NFC", name): number for number, name in enumerate(self._archive.names)}

    def stamps(self, names: Sequence[str]) -> int:
        return xxh3_64_intdigest(
            ascii([self._path, self._folder, input_stamp(self._path)]).encode()
        )

    def size(self, name: str) -> int | None:
        number = self._numbers.get(normalize("NFC", self._folder + name))
        return None if number is None else self._archive.sizes[number]

    def read(self, name: str) -> bytes:
        return read_member(self._archive, self._numbers[normalize("NFC", self._folder + name)])

    def open(self, name: str) -> Data | BadMedia:
        if (self.size(name) or 0) > LARGEST_FILE:
            return TooLarge(f"it has over {LARGEST_FILE:,} bytes. Unpack its archive")
        try:
            return self._read_once(name)
        except BadMember as error:
            return BadMedia(str(error))


class Loader:
    """Loads rows' files. It keeps archives open, as every input may name files in the same one."""

    def __init__(self, settings: FileSource) -> None:
        self._settings, self._files = settings, ExitStack()
        self._roots: dict[str, FileRoot] = {}

    def root(self, column: str, split: str) -> FileRoot:
        text = for_split(self._settings.templates[column], split)
        folder = Template(text).folder if text else ""
        if folder not in self._roots:
            archive = archive_in(folder)
            self._roots[folder] = (
                ArchiveRoot(*archive, self._files) if archive else FileRoot(folder)
            )
        return self._roots[folder]

    def load(
        self,
        batch: pa.RecordBatch,
        links: pa.RecordBatch,
        schema: pa.Schema,
        split: str,
        ledger: Ledger,
        unread: Collection[str],
    ) -> Iterator[pa.RecordBatch]:
        """The batch with the columns of `schema`, in pieces of the usual size.

        Those in `unread` get the names of their files, which the caller opens before it asks for
        the next piece.
        """
        linked = set(links.schema.names)
        fields = [field for field in schema if NAMES + field.name in linked]
        links = links.take(batch[columns.POSITION])
        names = {field.name: links[NAMES + field.name].to_pylist() for field in fields}
        roots = {field.name: self.root(field.name, split) for field in fields}
        sizes = np.zeros(len(batch), np.int64)
        for column, root in roots.items():
            if column not in unread:
                sizes += [_size(root, own or ()) for own in names[column]]
        for start, stop in Bounds(MOST_ROWS, columns.BATCH_BYTES).ranges(sizes):
            rows, reasons, made = batch[start:stop], dict[int, str](), {}
            for field in fields:
                cells, root = [], roots[field.name]
                for row, own in enumerate(names[field.name][start:stop]):
                    try:
                        if not own:
                            cells.append(own)
                        elif not self._are_there(root, own, field, ledger):
                            cells.append(None)
                        else:
                            files = (
                                own
                                if field.name in unread
                                else self._read(root, own, field, ledger)
                            )
                            cells.append(files if columns.is_list(field.type) else files[0])
                    except BadMember as error:
                        cells.append(None)
                        reasons.setdefault(row, str(error))
                made[field.name] = pa.array(cells, field.type)
            arrays = [made[name] if name in made else rows[name] for name in schema.names]
            rows = ledger.drop_rows(pa.record_batch(arrays, schema=schema), reasons, "rejected")
            for field in filter(columns.medium, fields):
                if field.name not in unread:
                    rows = reject_broken(rows, field, ledger)
            yield rows
            for column, root in roots.items():
                stamps = links[STAMPS + column][start:stop].to_pylist()
                for own, stamp in zip(names[column][start:stop], stamps, strict=True):
                    if own and root.stamps(own) != stamp:
                        raise BuildError(
                            f"{own[0]} changed during the build. Run the same command again."
                        )

    def paths(self, batch: pa.RecordBatch, links: pa.RecordBatch | None, split: str) -> pa.Array:
        """Return for each row a hash of the path of each file that it loads."""
        hashes: list[list[int]] = [[] for _ in range(len(batch))]
        for column in self._settings.templates:
            if links is not None and NAMES + column in links.schema.names:
                root, names = self.root(column, split), links[NAMES + column]
                for own, files in zip(
                    hashes, names.take(batch[columns.POSITION]).to_pylist(), strict=True
                ):
                    own += (
                        root.identity(name) for name in files or () if root.size(name) is not None
                    )
        return pa.array(hashes, pa.list_(pa.uint64()))

    def _are_there(self, root: FileRoot, names: list[str], field: pa.Field, ledger: Ledger) -> bool:
        """Tell whether a cell's files exist, or raise `BadMember` if that rejects the sample."""
        for name in names:
            if not is_within(name):
                raise BadMember(
                    f"file out of reach: '{name.rpartition('/')[2]}' for '{field.name}' is hidden, "
                    "or not below the template's folder"
                )
        sizes = list(map(root.size, names))
        if None in sizes:
            if self._settings.missing_files != "keep":
                missing = names[sizes.index(None)]
                raise BadMember(
                    f"missing file: '{missing}' for '{field.name}'; see `missing_files`"
                )
            ledger.warn(
                f"{{n}} <sample lacks|samples lack> a file for '{field.name}', which is null there."
            )
        return None not in sizes

    def _read(self, root: FileRoot, names: list[str], field: pa.Field, ledger: Ledger) -> list[Any]:
        size, limit = _size(root, names), self._settings.largest_file
        if size > limit:
            raise BadMember(
                f"file too large: '{field.name}' has {size:,} bytes, of {limit:,} allowed"
            )
        files: list[Any] = list(map(root.read, names))
        if columns.item_type(field.type) == pa.string():
            files = [
                decode_text(data, getattr(self._settings, "encoding", None), ledger)
                for data in files
            ]
        return files


def _size(root: FileRoot, names: Sequence[str]) -> int:
    return sum(root.size(name) or 0 for name in names if is_within(name))
