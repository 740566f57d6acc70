"""Zip archives of images."""

from collections.abc import Iterator
from contextlib import contextmanager

from shardwright.config.sources.members import Zip
from shardwright.inputs import Input
from shardwright.sources.image_files import Facts, ImageFileSource
from shardwright.sources.members import Members, Numbering
from shardwright.sources.zip_archive import ZipArchive


class ZipSource(ImageFileSource[Zip]):
    @contextmanager
    def open(self, item: Input) -> Iterator[Members]:
        with open(item.path, "rb") as file:
            archive = ZipArchive(file, self.settings.encoding)
            archive.check()
            yield archive

    def auto_keys(self, item: Input, names: list[str]) -> list[str]:
        return [f"{item.name}/{name}" for name in map(Numbering(), names)]

    def side_by_side(self, facts: Facts) -> bool:
        """A zip's only folder is mostly just what was zipped, such as `part-1/`."""
        return any(len(found["classes"]) > 1 for _, found in facts)

    def message_prefix(self, item: Input) -> str:
        return f"{item.origin}/"
