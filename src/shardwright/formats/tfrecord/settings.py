"""Settings of the source `tfrecord`."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from shardwright.config.base import Local, Name, Settings, mistake
from shardwright.config.source import FileSource
from shardwright.config.step import Dtype
from shardwright.util.errors import suggest

NUMBERS = get_args(Dtype)

FEATURE_TYPES = (*NUMBERS, "bytes", "string", "image")


def _feature_type(name: str) -> str:
    if name == "binary":  # as the step `cast` spells it
        return "bytes"
    if name not in FEATURE_TYPES:
        raise ValueError(f"'{name}' is not a type. {suggest(name, FEATURE_TYPES)}")
    return name


class Feature(Settings):
    """The type of one TFRecord feature. What is left out is inferred. A record whose value does
    not fit is rejected."""

    dtype: Annotated[str, AfterValidator(_feature_type)] | None = None
    """`bytes`, `string`, `image`, `bool`, `int8` to `uint64`, or `float16` to `float64`."""
    shape: list[Annotated[int, Field(strict=True, ge=-1)]] | None = None
    """`[]` is one value, `[-1]` a list, `[4]` a fixed list, `[28, 28]` an array and `[-1, 4]` a
    list of fixed lists. With a numeric `dtype`, bytes are read as a raw little-endian array.
    For a feature list of a `SequenceExample`, it is the shape of each step."""
    names: Annotated[list[Name], Field(min_length=1)] | None = None
    """Makes it a class label with these names. The records hold the numbers, or the names. -1 means
    unlabelled."""
    names_file: Annotated[Name | None, Local(os.path.basename)] = None
    """A text file with one class name a line, in place of `names`."""
    compression: Literal["zlib"] | None = None
    """For raw arrays that were compressed one by one. One of no fixed size is rejected past 1
    GiB."""

    @model_validator(mode="after")
    def _consistent(self) -> "Feature":
        if self.shape and (0 in self.shape or self.shape.count(-1) > 1):
            raise mistake("shape", "sizes are positive, and at most one is -1.")
        if self.names and self.names_file:
            raise mistake("names_file", "cannot be combined with `names`. Remove one.")
        if (self.names or self.names_file) and self.dtype not in (None, "int64"):
            raise mistake("dtype", "a class label is always int64. Remove `dtype`.")
        if twice := [name for name, count in Counter(self.names or ()).items() if count > 1]:
            raise mistake("names", f"lists '{twice[0]}' twice. Give each class its own name.")
        if self.compression and (self.dtype not in NUMBERS or self.shape is None):
            raise mistake("compression", "is for raw arrays. Give a numeric `dtype` and a `shape`.")
        return self


FeatureOrType = Annotated[
    Feature,
    BeforeValidator(
        lambda value: {"dtype": value} if isinstance(value, str) else value,
        json_schema_input_type=str | Feature,
    ),
]


class Tfrecord(FileSource):
    """TFRecord files of `Example` or `SequenceExample`: plain, gzip or zlib.

    A file with a record of over 2 GiB less 8 MiB is bad. A TFDS label of over 1,048,576 classes
    needs a `names_file`, or stays a plain number.
    """

    code = "shardwright.formats.tfrecord.read:TfrecordSource"
    infers_by_reading = True
    guesses_types = True
    reads_by_ranges = True
    mb_per_second = 1  # gzip packs records of numbers more than tenfold
    format: Literal["tfrecord"]
    features: dict[Name, FeatureOrType] | None = None
    """Overrides inferred types: a map from feature to a `dtype`, or to its settings. An entry
    also replaces what a TFDS `features.json` beside the inputs says about that feature."""

    def sidecars(self, input_folders: Iterable[str]) -> list[str]:
        given = [feature.names_file for feature in (self.features or {}).values()]
        files = [os.path.expanduser(path) for path in given if path]
        for folder in map(Path, input_folders):
            if (folder / "features.json").is_file():
                files += map(str, [folder / "features.json", *sorted(folder.glob("*.labels.txt"))])
        return files

    def sidecar_name(self, path: str) -> str:
        """Leave out the folder of a TFDS file, so that a copy elsewhere converts nothing again."""
        given = (feature.names_file or "" for feature in (self.features or {}).values())
        return path if path in map(os.path.expanduser, given) else os.path.basename(path)
