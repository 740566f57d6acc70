"""Checks columns of media files. Sound and video are not decoded, so their check is cheap."""

import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns, images
from shardwright.core.samples.containers import BadMedia, check_container
from shardwright.core.samples.nested import reach
from shardwright.util.magic import media_format
from shardwright.util.media import image_format, medium_of

CONTAINERS = (
    {"ogg", "opus", "oga", "ogv"},
    {"mp4", "m4a", "m4v", "mov"},
    {"mkv", "webm"},
    {"aiff", "aif"},
    {"mp3", "aac"},
)


def format_of(data: images.Bytes) -> str | None:
    """Return the extension that a file's first bytes call for."""
    return images.sniff(data) or media_format(bytes(data[:64]))


def reject_broken(batch: pa.RecordBatch, field: pa.Field, ledger: Ledger) -> pa.RecordBatch:
    """Reject the rows with a broken file in a column of media, or of lists of them."""
    medium = columns.medium(field) or "file"
    if medium == "image":
        return images.reject_broken(batch, field.name, ledger)
    files, rows = reach(batch[field.name], [])
    present, reasons = columns.as_mask(files.is_valid()), dict[int, str]()
    for row, there, data in zip(rows.tolist(), present, columns.cells(files), strict=True):
        try:
            if there:
                check_container(data, medium)
        except BadMedia as error:
            reasons.setdefault(row, error.reason(medium))
    return ledger.drop_rows(batch, reasons, "rejected")


def may_be_named(extension: str, found: str | None) -> bool:
    """Whether a file that starts like `found` is fit for this extension. Sound and video share
    their containers, and not all of them have a signature."""
    if medium_of(extension) == "image":
        return found == image_format(extension)
    return found in (None, extension) or any({extension, found} <= group for group in CONTAINERS)
