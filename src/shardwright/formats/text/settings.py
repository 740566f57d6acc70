"""Settings that all text files share."""

import codecs
from typing import Annotated

from pydantic import AfterValidator

from shardwright.config.base import Names, Settings


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(
            f"'{name}' is not an encoding. Usual ones: utf-8, utf-16, cp1252, cp1251, shift_jis."
        ) from None
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(_encoding)]


class TextSettings(Settings):
    encoding: Encoding | None = None
    """Such as `cp1251` or `shift_jis`. UTF-8, UTF-16 and Windows-1252 are detected. In a zip, it
    applies to the names too."""
    text_columns: Names | None = None
    """Columns that stay text whatever they hold. In JSONL, other values become their JSON."""
