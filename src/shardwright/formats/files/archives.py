"""Zips and plain tars of named files."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from shardwright.formats.files.labels import Summaries
from shardwright.formats.files.members import Members, Numbering
from shardwright.formats.files.read import SampleFileSource
from shardwright.formats.files.settings import ArchiveSettings
from shardwright.formats.files.tar_archive import open_tar_files
from shardwright.formats.files.zip_archive import ZipArchive
from shardwright.storage.inputs.input import Input
from shardwright.util.globs import selector
from shardwright.util.magic import kind_of
from shardwright.util.media import split_extension
from shardwright.util.opening import open_input


def open_archive(path: str, encoding: str | None = None) -> AbstractContextManager[Members]:
    """Open a zip or a tar, whichever it is."""
    with open(path, "rb") as file:
        is_zip = kind_of(file.read(16)) == "zip" or split_extension(path)[1] == "zip"
    if is_zip:
        return _open_zip(path, encoding, lambda name: False)
    return open_tar_files(path, encoding)


@contextmanager
def _open_zip(path: str, encoding: str | None, is_read: Callable[[str], bool]) -> Iterator[Members]:
    with open_input(path) as file:
        archive = ZipArchive(file, encoding)
        archive.check(is_read)
        yield archive


class ArchiveSource(SampleFileSource[ArchiveSettings]):
    def open(self, item: Input) -> AbstractContextManager[Members]:
        if self.settings.format != "zip":
            return open_tar_files(item.path, self.settings.encoding)
        roles = self.settings.roles
        read = {*roles.samples, *roles.sidecars, *roles.ignored}
        return _open_zip(item.path, self.settings.encoding, lambda n: split_extension(n)[1] in read)

    def chosen(self, item: Input, names: list[str]) -> list[str]:
        patterns = list(item.detail.get("inside", ()))
        for table in self.settings.tables:  # their files are no samples
            for globs in (table.inside or {}).values():
                patterns += [f"!{glob}" for glob in globs if not glob.startswith("!")]
        if not patterns:
            return names
        wanted = selector(patterns)
        return [name if wanted(name) else "" for name in names]

    def auto_keys(self, item: Input, names: list[str]) -> list[str]:
        return [f"{item.name}/{name}" for name in map(Numbering(), names)]

    def side_by_side(self, inferred: Summaries) -> bool:
        """Whether any has several: an only folder is mostly just what was packed, as `part-1/`."""
        return any(len(found["classes"]) > 1 for _, found in inferred)

    def message_prefix(self, item: Input) -> str:
        return f"{item.origin}/"
