"""Settings that every source has, and those of every source that reads files."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator

from shardwright.config.base import Count, Format, Local, Name, Names, mistake

# Such a name is safe as a folder, in a brace pattern and as a Lance table.
SplitName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]


def _by_split(files: Any) -> Any:
    return files if isinstance(files, dict) else {"train": files}


FilesBySplit = Annotated[
    dict[SplitName, Annotated[Names, Field(min_length=1)]],
    Field(min_length=1),
    BeforeValidator(_by_split, json_schema_input_type=str | list[str] | dict[str, str | list[str]]),
]


class SourceSettings(Format):
    outside_parts: ClassVar[tuple[str, ...]] = ("limit_files",)
    slow_survey: ClassVar[bool] = False
    """Whether learning an input's types means reading all of it, which gets jobs of its own."""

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
    def upstream(self) -> list[str]:
        """The datasets of the config that it names."""
        return []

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
    an_input_is: ClassVar[Literal["a file", "a run of loose files", "a table"]] = "a file"

    files: Annotated[FilesBySplit, Local()]
    """A glob, a list of globs, or a map from split name to either. The default split is `train`.
    URLs such as `s3://bucket/*.parquet` work too."""
    exclude: Annotated[Names, Local()] = Field(default=[])
    """Globs of files or folders to leave out: a bare name, a part of an input's name, or a path."""

    @property
    def splits(self) -> list[str]:
        return list(self.files)
