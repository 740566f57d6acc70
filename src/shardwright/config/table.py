"""Settings of `source.table`: which files hold it, and how its rows find their samples."""

from typing import Annotated, Any, Literal

from pydantic import model_validator

from shardwright.config.base import Local, Name, Settings, mistake
from shardwright.config.source import (
    EVERY_SPLIT,
    GlobsBySplit,
    check_splits,
    chosen_from,
)
from shardwright.util.files import digest


class SideTable(Settings):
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
