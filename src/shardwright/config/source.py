"""Settings that every source has, and those of every source that reads files."""

from typing import Annotated, Any, ClassVar, Literal, TypedDict

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from shardwright.config.base import Count, Format, Local, Name, Names, Settings, mistake
from shardwright.config.splits import FilesBySplit, SplitName, by_split, check_splits, chosen_from
from shardwright.config.table import Table, Tables
from shardwright.util.errors import suggest
from shardwright.util.media import NOUNS
from shardwright.util.templates import Template

LARGEST_FILE = 2**28


def _template(text: str) -> str:
    if "://" in text:
        raise ValueError("is a URL, but only files on this machine can be loaded. Copy them here.")
    Template(text)
    return text


Templates = Annotated[dict[str, Annotated[str, AfterValidator(_template)]], by_split(str)]


def _texts(values: Any) -> Any:
    items = values if isinstance(values, list) else [values]
    return [str(item).lower() if isinstance(item, int) else item for item in items]


class SplitBy(Settings):
    """Sends each sample to a split by the value of a column. The files are read once a split."""

    column: Name
    """A column of the source or its table, with text, integers or bool."""
    values: Annotated[
        dict[
            SplitName,
            Annotated[
                list[str],
                Field(min_length=1),
                BeforeValidator(_texts, str | int | bool | list[str | int | bool]),
            ],
        ],
        Field(min_length=1),
    ]
    """A map from split name to its values. A sample with any other is filtered."""

    @model_validator(mode="after")
    def _one_split_each(self) -> Any:
        values = [value for own in self.values.values() for value in own]
        if len(set(values)) < len(values):
            raise mistake("values", "lists a value twice.")
        return self


class SplitDetail(TypedDict, total=False):
    """The settings that hold for one split alone. Its inputs carry them."""

    split: int
    """Under `split_by`: the number of the split that this reading of the files is for."""
    inside: list[str]
    from_path: str
    table: int
    """For a table's file: the number of that table."""


class SourceSettings(Format):
    outside_parts: ClassVar[tuple[str, ...]] = ("limit_files",)
    infers_by_reading: ClassVar[bool] = False
    """Whether inferring an input's schema means reading all of it."""
    has_members: ClassVar[bool] = False
    """Whether its samples are named files, whose paths `infer_schema` gives."""
    has_byte_ranges: ClassVar[bool] = False
    """Whether a part may refer to its samples' files in the input, instead of holding them."""
    guesses_types: ClassVar[bool] = False
    """Whether its code has `guess_schema` and `read_and_infer`, which spare that reading."""
    reads_by_ranges: ClassVar[bool] = False
    """Whether its code opens files with `open_input`. Otherwise `stream` gives it a copy."""

    limit_files: Count | None = None
    """Use only the first N inputs of each split; of a `folder`, the first N images."""
    key: Literal["auto", "stem"] = "auto"
    """`auto`: the input's name plus the member's path or the row's number. `stem`: the member's
    bare name (archives and folders only)."""
    key_column: Name | None = None
    """Take the key from this column instead. The endings `__piece` and `__copy` before a number are
    reserved: `split` goes by what stands before them."""
    table: Tables | None = None
    """Extra columns, such as captions or scores, from one table or a list of them. Where a table
    goes by paths, `.txt` and `.json` files beside the samples are ignored."""

    @property
    def tables(self) -> list[Table]:
        return [self.table] if isinstance(self.table, Table) else self.table or []

    def matched_column(self, table: Table) -> str | None:
        """The column that is compared with a table's keys, or None for the member's path."""
        name = table.match or (None if self.has_members else table.key)
        return self.key_column or name if name == "__key__" else name

    @property
    def describes_members(self) -> bool:
        """Whether a table goes by its members' paths, and so stands in for their sidecar files."""
        return any(self.matched_column(table) is None for table in self.tables)

    def table_setting(self, number: int) -> str:
        return f"source.table[{number}]" if isinstance(self.table, list) else "source.table"

    @property
    def splits(self) -> list[str]:
        raise NotImplementedError

    @property
    def templates(self) -> dict[str, dict[str, str]]:
        """The templates of `load`, by column and split."""
        return getattr(self, "load", None) or {}

    @property
    def cuttable(self) -> list[str]:
        """The columns that the `offset` and `duration` of a manifest or table may cut."""
        media = getattr(self, "media", None)
        own = [media] if media in ("audio", "video") and self.describes_members else []
        return [*self.templates, *own]

    @property
    def streams(self) -> bool:
        return getattr(self, "stream", False)

    @property
    def split_rule(self) -> SplitBy | None:
        return getattr(self, "split_by", None)

    @property
    def noun(self) -> str:
        """What messages call one of its samples."""
        return NOUNS[getattr(self, "media", "image")] if self.has_members else "row"

    @property
    def upstream(self) -> list[str]:
        """The datasets of the config that it names."""
        return []

    def earlier_splits(self, by_group: bool) -> int:
        """How many datasets before this one have divided its keys, or groups, with `split`."""
        return 0

    @property
    def chosen_key(self) -> bool:
        return self.key != "auto" or self.key_column is not None

    @model_validator(mode="after")
    def _one_key(self) -> "SourceSettings":
        if self.key == "stem" and not self.has_members:
            raise mistake("key", f"{self.format} rows have no file name. Use `key_column`.")
        if self.key == "stem" and self.key_column:
            raise mistake("key_column", "cannot be combined with `key: stem`. Remove one.")
        for number, table in enumerate(self.tables):
            if self.matched_column(table) and (table.strip or table.per_folder):
                key = self.table_setting(number).removeprefix("source.")
                raise mistake(key, "`strip` and `per_folder` work on members' paths. Remove them.")
        return self


class FileSource(SourceSettings):
    gather: ClassVar[str | None] = None
    """For inputs of several files: `package.module:function`, which is given the matched files,
    the split and these settings, and returns the inputs. Snakemake imports it."""
    matches_folders: ClassVar[bool] = False
    """Whether `files` names folders, each of which stands for all that is below it."""
    files_are_samples: ClassVar[bool] = False
    """Whether each file is one sample, whose same-named sidecar files belong to it."""

    files: Annotated[FilesBySplit, Local()]
    """A glob, a list of globs, or a map from split name to either. The default split is `train`.
    URLs such as `s3://bucket/*.parquet` work too. A split's name has letters, digits, `_` and
    `-`."""
    exclude: Annotated[Names, Local()] = Field(default=[])
    """Globs of files or folders to leave out: a bare name, a part of an input's name, or a path."""
    stream: Annotated[bool, Local()] = False
    """Let jobs read remote files themselves, and keep no download."""
    load: Annotated[dict[Name, Templates] | None, Local()] = None
    """Columns to fill from files, each with a path template over other columns, or a map from split
    name to one: `{audio: "clips/{path}"}`, `{mask: "masks/{stem}.png"}`. `{path.name}` and
    `{path.stem}` are a value's last part, with and without its extension. `{id:06}` pads it with
    zeros, and `{stem%_sat}` or `{stem%_mic*}` cuts off an ending. A list of names loads a list of
    files, and an empty value a null. The files are local. A sample with over 256 MiB in a column is
    rejected, unless it is a recording that is cut."""
    missing_files: Literal["reject", "keep"] | None = None
    """For a sample whose file for `load` is not there: `reject` it (the default), or `keep` it
    with a null."""
    cut: Names | None = None
    """The recordings that the `offset` and `duration` of the rows, or of a table, cut. By default
    all, if there are such columns. `[]` keeps whole files."""
    split_by: SplitBy | None = None
    """For files that hold the samples of several splits."""

    @property
    def files_by_split(self) -> dict[str, list[str]]:
        return chosen_from(self.files, self.split_by.values if self.split_by else None, "train")

    @property
    def splits(self) -> list[str]:
        return list(self.files_by_split)

    @property
    def largest_file(self) -> int:
        return LARGEST_FILE

    def detail(self, split: str) -> SplitDetail:
        """The settings that hold for this split alone."""
        return {"split": self.splits.index(split)} if self.split_by else {}

    @model_validator(mode="after")
    def _keys_agree(self) -> Any:
        if self.split_by and (
            list(self.files) != ["train"] or self.splits != list(self.split_by.values)
        ):
            raise mistake("split_by", "names the splits itself. Let no other key name any.")
        if self.missing_files and not self.load:
            raise mistake("missing_files", "does nothing without `load`. Remove it.")
        for column in self.cut or ():
            if column not in self.cuttable:
                problem = f"'{column}' is not in `load`, nor a recording with a table."
                raise mistake("cut", f"{problem} {suggest(column, self.cuttable)}")
        for column, templates in self.templates.items():
            if column.startswith("__"):
                raise mistake(f"load.{column}", "names that start with '__' are reserved.")
            check_splits(f"load.{column}", templates, self.splits)
        return self
