"""The one way from bytes to text."""

import codecs
import re
from collections.abc import Sequence
from typing import NamedTuple

NARROW = ["cp1252", "utf_16"]
WIDE = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be"]
"""The candidates for bytes with zeros among them. Any other bytes would pass for these too."""
MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
NOT_UTF8 = re.compile("[\udc80-\udcff]")
"""What Python puts for such a byte in a file's name, and with `surrogateescape`."""


class Decoded(NamedTuple):
    text: str
    encoding: str
    warning: str | None = None
    """For `Ledger.warn`, if it was read as other than UTF-8 without being asked."""


def decode(data: bytes, encoding: str | None = None) -> Decoded:
    """Turn bytes into text, or raise `UnicodeError`.

    `encoding` is the user's, which a byte-order mark outranks. The library is asked only about
    bytes that are not UTF-8: it takes a short caption such as `½ ✓` for another encoding.
    """
    if data.startswith(MARKS):
        encoding = "utf-8" if data.startswith(codecs.BOM_UTF8) else None
    if not encoding and b"\0" not in data and is_utf8(data):
        encoding = "utf-8"
    if encoding:
        return Decoded(data.decode(encoding).lstrip("\ufeff"), encoding)
    from charset_normalizer import from_bytes

    candidates = WIDE if b"\0" in data else NARROW
    best = from_bytes(data, cp_isolation=candidates, threshold=0.5).best()
    if best is None:
        raise UnicodeError("not UTF-8, UTF-16 or Windows-1252")
    found = codecs.lookup(best.encoding).name
    return Decoded(str(best), found, _warning(found))


def _warning(encoding: str) -> str | None:
    start = "{n} <file is|files are> not UTF-8 and <was|were> read as"
    if encoding == "cp1252":
        return f"{start} Windows-1252. If letters look wrong, set `encoding`."
    return None if encoding == "utf-8" else f"{start} {encoding[:6].upper()}."


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def common_length(one: Sequence[object], other: Sequence[object]) -> int:
    """How many characters, or items, the two share at their start."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
