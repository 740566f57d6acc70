"""The one way from bytes to text."""

import codecs
import re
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
    """`encoding` is the user's, which a byte-order mark outranks. Raises `UnicodeError`.

    Valid UTF-8 is never put to the library, which takes a short `½ ✓` for Windows-1252.
    """
    if data.startswith(MARKS):
        encoding = "utf-8" if data.startswith(codecs.BOM_UTF8) else None
    if encoding or (b"\0" not in data and is_utf8(data)):
        return Decoded(data.decode(encoding or "utf-8").lstrip("\ufeff"), encoding or "utf-8")
    from charset_normalizer import from_bytes

    candidates = WIDE if b"\0" in data else NARROW
    best = from_bytes(data, cp_isolation=candidates, threshold=0.5).best()
    if best is None:
        raise UnicodeError("not UTF-8, UTF-16 or Windows-1252")
    found = codecs.lookup(best.encoding).name
    name = "Windows-1252" if found == "cp1252" else found[:6].upper()
    warning = f"{{n}} <file is|files are> not UTF-8 and <was|were> read as {name}."
    if found == "cp1252":
        warning += " If letters look wrong, set `encoding`."
    return Decoded(str(best), found, None if found == "utf-8" else warning)


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
