"""Settings that every source has, and those of every source that reads files."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, TypedDict, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from shardwright.config.base import Count, Format, Local, Name, Names, Settings, mistake
from shardwright.util.errors import suggest
from shardwright.util.media import NOUNS
from shardwright.util.templates import Template

T = TypeVar("T")
EVERY_SPLIT = ""
LARGEST_FILE = 2**28

# Such a name is safe as a folder, in a brace pattern and as a Lance table.
SplitName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]


def _by_split(files: Any) -> Any:
    return files if isinstance(files, dict) else {"train": files}


FilesBySplit = Annotated[
    dict[SplitName, Annotated[Names, Field(min_length=1)]],
    Field(min_length=1),
    BeforeValidator(_by_split, json_schema_input_type=str | list[str] | dict[str, str | list[str]]),
]


def by_split(kind: Any) -> BeforeValidator:
    """Accept one value for every split, or a map from split name to one."""
    return BeforeValidator(
        lambda value: value if value is None or isinstance(value, dict) else {EVERY_SPLIT: value},
        json_schema_input_type=kind | dict[str, kind],
    )


def for_split(setting: Mapping[str, T] | None, split: str) -> T | None:
    return setting.get(split, setting.get(EVERY_SPLIT)) if setting else None


def check_splits(key: str, setting: Mapping[str, Any] | None, splits: Sequence[str]) -> None:
    for split in setting or ():
        if split not in (EVERY_SPLIT, *splits):
            raise mistake(f"{key}.{split}", f"is not in `source.files`. {suggest(split, splits)}")


def chosen_from(
    files: dict[str, list[str]], inside: Mapping[str, Any] | None, default: str
) -> dict[str, list[str]]:
    """The files of each split. Archives that name no split serve all those of `inside`."""
    if list(files) == [default] and inside and EVERY_SPLIT not in inside:
        return dict.fromkeys(inside, files[default])
    return files


def _template(text: str) -> str:
    if "://" in text:
        raise ValueError("is a URL, but only files on this machine can be loaded. Copy them here.")
    Template(text)
    return text


GlobsBySplit = Annotated[
    dict[
        Annotated[str, Field(pattern=r"^([A-Za-z0-9][A-Za-z0-9_-]*)?$")],
        Annotated[Names, Field(min_length=1)],
    ],
    Field(min_length=1),
    by_split(str | list[str]),
]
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


class SourceSettings(Format):
    outside_parts: ClassVar[tuple[str, ...]] = ("limit_files",)
    infers_by_reading: ClassVar[bool] = False
    """Whether inferring an input's schema means reading all of it."""
    guesses_types: ClassVar[bool] = False
    """Whether its code has `guess_schema` and `read_and_infer`, which spare that reading."""

    limit_files: Count | None = None
    """Use only the first N inputs of each split; of a `folder`, the first N images."""
    key: Literal["auto", "stem"] = "auto"
    """`auto`: the input's name plus the member's path or the row's number. `stem`: the member's
    bare name (archives and folders only)."""
    key_column: Name | None = None
    """Take the key from this column instead."""

    @property
    def splits(self) -> list[str]:
        raise NotImplementedError

    @property
    def templates(self) -> dict[str, dict[str, str]]:
        """The templates of `load`, by column and split."""
        return getattr(self, "load", None) or {}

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

    @property
    def earlier_splits(self) -> int:
        """How many datasets before this one have divided its keys with `split`."""
        return 0

    @property
    def has_members(self) -> bool:
        return "table" in type(self).model_fields

    @property
    def chosen_key(self) -> bool:
        return self.key != "auto" or self.key_column is not None

    @model_validator(mode="after")
    def _one_key(self) -> "SourceSettings":
        if self.key == "stem" and not self.has_members:
            raise mistake("key", f"{self.format} rows have no file name. Use `key_column`.")
        if self.key == "stem" and self.key_column:
            raise mistake("key_column", "cannot be combined with `key: stem`. Remove one.")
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
    URLs such as `s3://bucket/*.parquet` work too."""
    exclude: Annotated[Names, Local()] = Field(default=[])
    """Globs of files or folders to leave out: a bare name, a part of an input's name, or a path."""
    load: Annotated[dict[Name, Templates] | None, Local()] = None
    """Columns to fill from files, each with a path template over other columns, or a map from
    split name to one: `{audio: "clips/{path}"}`, `{mask: "masks/{stem}.png"}`."""
    missing_files: Literal["reject", "keep"] | None = None
    """For a sample whose file for `load` is not there: `reject` it (the default), or `keep` it
    with a null."""
    cut: Names | None = None
    """The loaded recordings that the rows' `offset` and `duration` cut. By default all, if there
    are such columns. `[]` keeps whole files."""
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
            if column not in self.templates:
                raise mistake(
                    "cut", f"'{column}' is not in `load`. {suggest(column, self.templates)}"
                )
        for column, templates in self.templates.items():
            if column.startswith("__"):
                raise mistake(f"load.{column}", "names that start with '__' are reserved.")
            check_splits(f"load.{column}", templates, self.splits)
        return self
