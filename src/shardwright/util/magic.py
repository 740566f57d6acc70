"""Tells from a file's first bytes what it is. Images are told in `core.samples.images`."""

import re

KINDS = {
    "gz": (rb"\x1f\x8b\x08", "compressed with gzip. Unpack it"),
    "zst": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", "compressed with zstd. Unpack it"),
    "xz": (rb"\xfd7zXZ\0", "compressed with xz. Unpack it"),
    "bz2": (rb"BZh\d(1AY&SY|\x17rE8P\x90)", "compressed with bzip2. Unpack it"),
    "lz4": (rb"\x04\x22\x4d\x18", "compressed with lz4. Unpack it"),
    "lzma": (rb"\x5d\0\0..\xff{8}", "compressed with lzma. Unpack it"),
    "zip": (rb"PK\x03\x04", "a zip archive or an Excel workbook. Unpack it, or save it as CSV"),
    "xls": (rb"\xd0\xcf\x11\xe0", "an Excel workbook. Save it as CSV"),
    "parquet": (rb"PAR1\x15", "a Parquet file. Set `format: parquet`"),
    "tar": (rb".{257}ustar(\x0000|  \0)", "a tar archive. Set `format: tar`, or unpack it"),
    "riegeli": (rb"\x83\xaf\x70\xd1", "a Riegeli or ArrayRecord file. Save it in another format"),
    "html": (rb"\s*<(?i:!doctype html|html)", "a web page. Download it again"),
    "lfs": (rb"version https://git-lfs", "a Git LFS pointer. Run `git lfs pull`"),
}
"""Each kind's start, and what to tell a user who gave it as another."""
COMPRESSIONS = ("gz", "zst", "xz", "bz2")
"""These are their extensions too."""
MEDIA_FORMATS = {
    "wav": rb"RIFF....WAVE",
    "flac": rb"fLaC",
    "ogg": rb"OggS",
    "mp3": rb"ID3|\xff[\xf2\xf3\xfa\xfb]",
    "m4a": rb"....ftypM4A",
    "aiff": rb"FORM....AIF",
    "avi": rb"RIFF....AVI ",
    "webm": rb"\x1aE\xdf\xa3.{,40}webm",
    "mkv": rb"\x1aE\xdf\xa3",
    "mov": rb"....ftypqt",
    "mp4": rb"....ftyp(isom|mp4)",
    "pdf": rb"%PDF",
}
"""The starts of audio, video and PDF files. They are not in `KINDS`, as text can start so."""


def kind_of(head: bytes) -> str | None:
    """Name the one of `KINDS` that starts so."""
    return next((kind for kind, (start, _) in KINDS.items() if re.match(start, head, re.S)), None)


def media_format(head: bytes) -> str | None:
    """Name the one of `MEDIA_FORMATS` that starts so."""
    return next(
        (kind for kind, start in MEDIA_FORMATS.items() if re.match(start, head, re.S)), None
    )


def what_it_is(head: bytes) -> str | None:
    """Say what the file is, for the end of a message: `a web page. Download it again`."""
    kind = kind_of(head)
    return KINDS[kind][1] if kind else None
