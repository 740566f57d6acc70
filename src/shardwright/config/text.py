"""Settings that say how text files are read, which sources and side tables share."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from shardwright.config.base import Names, Settings, listed, mistake
from shardwright.util.globs import FIELD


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


def _delimiter(value: str) -> str:
    value = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}.get(value, value)
    if len(value) != 1 or not value.isascii() or value in '"\r\n':
        raise ValueError("must be `tab` or one ASCII character, such as ';'.")
    return value


class DelimitedSettings(TextSettings):
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = None
    """`tab` or one character. Tabs, commas, semicolons and `|` are detected."""
    quoting: Literal["csv", "none", "backslash"] | None = None
    """`csv`: quotes wrap a cell, and are doubled inside it. `backslash`: inside it they follow a
    backslash, as Spark writes them. `none`: quotes are ordinary text. By default it is detected."""
    skip_rows: Annotated[int, Field(strict=True, ge=0)] | None = None
    """How many lines stand above the header. By default a title of under 100 lines is detected."""
    columns: Annotated[Names, Field(min_length=1)] | None = None
    """The names of the columns, for a file without a header."""
    header: bool | None = None
    """`true`: the first row is a header, even if it looks like data. `columns` then replaces it."""
    line_end: Literal["lf", "crlf", "cr"] | None = None
    """`lf` keeps a carriage return at the end of a line as text, and `crlf` drops it. By default
    it is detected."""
    trim: bool | None = None
    """Remove the spaces around unquoted cells. By default, only where every row is padded."""
    nulls: Annotated[list[str], BeforeValidator(listed, str | list[str])] | None = None
    """Cells that mean a missing value, such as `[NA]`. By default all are text."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, by default the point."""
    line: str | None = None
    """For lines that no one delimiter cuts: their form, such as `{id} {text}`. Each column takes as
    little as it can, and a space stands for any spaces or tabs. There is no header."""

    @model_validator(mode="after")
    def _columns_have_names(self) -> Any:
        if self.header is False and not self.columns:
            raise mistake("header", "a file without a header needs `columns: [name, ...]`.")
        if self.columns and len(set(self.columns)) < len(self.columns):
            raise mistake("columns", "lists a name twice.")
        if self.line is not None:
            names = FIELD.findall(self.line)
            if not names or len(set(names)) < len(names):
                raise mistake("line", "needs each of its columns once, in braces: `{id} {text}`.")
            for key in ("delimiter", "quoting", "columns", "header", "trim"):
                if key in self.model_fields_set:
                    raise mistake(key, "does nothing with `line`. Remove it.")
        return self
