"""Settings for text files of rows, as sources and as the table beside an archive."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from shardwright.config.base import Local, Name, Names, Settings, listed, mistake
from shardwright.config.sources.base import FileSource


def _delimiter(value: str) -> str:
    value = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}.get(value, value)
    if len(value) != 1 or not value.isascii() or value in '"\r\n':
        raise ValueError("must be `tab` or one ASCII character, such as ';'.")
    return value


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


class DelimitedSettings(TextSettings):
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = None
    """`tab` or one character. Tabs, commas, semicolons and `|` are detected."""
    quoting: Literal["csv", "none", "backslash"] | None = None
    """`csv`: quotes wrap a cell, and are doubled inside it. `backslash`: inside it they follow a
    backslash, as Spark writes them. `none`: quotes are ordinary text. By default it is detected."""
    skip_rows: Annotated[int, Field(strict=True, ge=0)] | None = None
    """How many lines stand above the header. By default a title is detected."""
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

    @model_validator(mode="after")
    def _columns_have_names(self) -> Any:
        if self.header is False and not self.columns:
            raise mistake("header", "a file without a header needs `columns: [name, ...]`.")
        if self.columns and len(set(self.columns)) < len(self.columns):
            raise mistake("columns", "lists a name twice.")
        return self


EVERY_SPLIT = ""
TablesBySplit = Annotated[
    dict[str, Annotated[Names, Field(min_length=1)]],
    Field(min_length=1),
    BeforeValidator(
        lambda files: files if isinstance(files, dict) else {EVERY_SPLIT: files},
        json_schema_input_type=str | list[str] | dict[str, str | list[str]],
    ),
]


class Table(DelimitedSettings):
    """Extra columns for the members of an archive or folder."""

    files: Annotated[TablesBySplit, Local()]
    """Globs of TSV, CSV, JSONL or Parquet files, or a map from split name to those of that split.
    Text may be compressed."""
    key: Name
    """The column that names the member: its path must end with this value, at a folder boundary.
    The longest exact match wins, then one that ignores media extensions."""
    unmatched: Literal["reject", "filter", "keep"] = "reject"
    """What becomes of a member without a row. `keep` gives it nulls."""
    on_bad_row: Literal["fail", "skip"] = "fail"
    """For a line that cannot be read as a row. The summary counts the skipped ones."""


class Csv(DelimitedSettings, FileSource):
    """CSV or TSV files, plain or compressed with gzip, zstd, bzip2 or xz."""

    code = "sources.csv:CsvSource"
    version = 2
    slow_survey = True
    parallel = True
    mb_per_second = 20
    format: Literal["csv"]


class Jsonl(TextSettings, FileSource):
    """One JSON object a line, plain or compressed with gzip, zstd, bzip2 or xz."""

    code = "sources.jsonl:JsonlSource"
    version = 2
    slow_survey = True
    parallel = True
    mb_per_second = 5
    format: Literal["jsonl"]
