"""Applies `on_bad_file`."""

from collections.abc import Iterator
from contextlib import contextmanager

from shardwright.config.dataset import Dataset
from shardwright.storage.cache.entries import Draft
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BadFile, BuildError
from shardwright.util.words import one_line


@contextmanager
def reading(item: Input, dataset: Dataset, draft: Draft) -> Iterator[None]:
    """Apply `on_bad_file` to a block that reads an input into a cache entry.

    A skipped input leaves an entry with nothing but `bad` in its metadata. One that changes
    meanwhile, or a fault of the disk, is never skipped: it says nothing about the content.
    """
    try:
        with item.unchanged():
            if not item.loose and not item.files[0].readable:
                raise BadFile("there is no permission to read it")
            yield
    except BadFile as error:
        reason = str(error).replace(one_line(item.path), item.name)
        allow_bad(item, reason, dataset)
        for file in draft.folder.iterdir():
            file.unlink()
        draft.meta = {"bad": reason}


def allow_bad(item: Input, reason: str, dataset: Dataset) -> None:
    """Fail the build for an unreadable input, unless the dataset skips those."""
    if dataset.on_bad_file == "fail":
        raise BuildError(
            f"Cannot read {item.origin}: {reason.rstrip('.')}. Mend or remove the file, list it "
            "under `source.exclude`, or set `on_bad_file: skip`."
        )
