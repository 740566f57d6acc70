"""Settings for text files of rows, as sources and as the table beside an archive."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from shardwright.config.base import Local, Name, Names, Settings, listed, mistake
from shardwright.config.source import (
    EVERY_SPLIT,
    FileSource,
    GlobsBySplit,
    check_splits,
    chosen_from,
)
from shardwright.util.files import digest
from shardwright.util.globs import FIELD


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
            for key in {
                "delimiter",
                "quoting",
                "columns",
                "header",
                "trim",
            } & self.model_fields_set:
                raise mistake(key, "does nothing with `line`. Remove it.")
        return self


class Table(DelimitedSettings):
    """Extra columns for the members of an archive or folder."""

    files: Annotated[GlobsBySplit, Local()]
    """Globs of TSV, CSV, JSON, JSONL or Parquet files, or a map from split name to those of that
    split. Text may be compressed."""
    inside: GlobsBySplit | None = None
    """If `files` are zips or tars: globs of the members that are the table, or a map from split
    name to those."""
    key: Name
    """The column that names the member: its path must end with this value, at a folder boundary.
    The longest exact match wins, then one that ignores media extensions."""
    strip: Annotated[Name | None, Local(digest)] = None
    """A start that the keys have and the paths lack, such as `/home/ann/data/`."""
    per_folder: bool | None = None
    """`true`: a key is a path from the folder of its own table file."""
    repeats: Literal["first", "list"] | None = None
    """For several rows with one key. `first` (the default) uses the first. `list` keeps all: every
    column but the key becomes a list."""
    field: Name | None = None
    """The field of a JSON object that holds the rows."""
    coco: bool | None = None
    """`true`: COCO's JSON. Each image is a row, and each field of its annotations a list."""
    label: Name | None = None
    """The column that gives the class of the samples for which `from_path` finds none."""
    unmatched: Literal["reject", "filter", "keep", "rest"] = "reject"
    """What becomes of a member without a row. `keep` gives it nulls. `rest` filters it, but a
    split without a table takes the members that no other split's table names."""
    on_bad_row: Literal["fail", "skip"] = "fail"
    """For a line that cannot be read as a row. The summary counts the skipped ones."""

    @property
    def files_by_split(self) -> dict[str, list[str]]:
        return chosen_from(self.files, self.inside, EVERY_SPLIT)

    @model_validator(mode="after")
    def _keys_agree(self) -> Any:
        check_splits("inside", self.inside, list(self.files_by_split))
        if self.coco and self.field:
            raise mistake("field", "does nothing with `coco`. Remove it.")
        if self.label and self.repeats == "list":
            raise mistake("label", "needs one row for each sample. Remove it, or `repeats`.")
        return self


class Csv(DelimitedSettings, FileSource):
    """CSV or TSV files, plain or compressed with gzip, zstd, bzip2 or xz."""

    code = "shardwright.formats.csv.read:CsvSource"
    version = 2
    slow_survey = True
    parallel = True
    mb_per_second = 20
    format: Literal["csv"]


class Jsonl(TextSettings, FileSource):
    """One JSON object a line, plain or compressed with gzip, zstd, bzip2 or xz."""

    code = "shardwright.formats.jsonl.read:JsonlSource"
    version = 2
    slow_survey = True
    parallel = True
    mb_per_second = 5
    format: Literal["jsonl"]
