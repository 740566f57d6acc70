"""Settings of `source.table`: which files hold it, and how its rows find their samples."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, model_validator

from shardwright.config.base import Local, Name, mistake
from shardwright.config.splits import EVERY_SPLIT, GlobsBySplit, check_splits, chosen_from
from shardwright.config.text import DelimitedSettings
from shardwright.util.files import digest


class Table(DelimitedSettings):
    """Extra columns for the samples. Each takes the row whose `key` names it."""

    files: Annotated[GlobsBySplit, Local()]
    """Globs of TSV, CSV, JSON, JSONL or Parquet files, or a map from split name to those of that
    split. Text may be compressed. A JSON list or object is held in memory. In an object with a
    field for each file, `key` names a new column with those fields' names."""
    inside: GlobsBySplit | None = None
    """If `files` are zips or tars: globs of the members that are the table, or a map from split
    name to those. Each may have up to 2 GiB."""
    key: Name
    """The table's column that names the sample. The member of an archive or folder takes the
    longest key that its path ends with, at a folder boundary, or else one that ignores media
    extensions. Any other sample takes the key that equals its column `match`."""
    match: Name | None = None
    """The column of the samples, or of an earlier table, to compare with `key`. By default it has
    the name of `key`; for members, their path is compared."""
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
    """`true`: COCO's JSON. Each image is a row, and each field of its annotations a list.
    `category` has the names of the `category_id`s."""
    label: Name | None = None
    """The column that gives the class of the samples for which `from_path` finds none."""
    unmatched: Literal["reject", "filter", "keep", "rest"] = "reject"
    """What becomes of a sample without a row. `keep` gives it nulls. `rest` filters it, but a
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


Tables = Annotated[
    Annotated[Table, Tag("one")] | Annotated[list[Table], Field(min_length=1), Tag("several")],
    Discriminator(lambda value: "several" if isinstance(value, list) else "one"),
]
