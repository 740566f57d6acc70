"""Settings that may differ from split to split."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from shardwright.config.base import Names, mistake
from shardwright.util.errors import suggest

T = TypeVar("T")
EVERY_SPLIT = ""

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


GlobsBySplit = Annotated[
    dict[
        Annotated[str, Field(pattern=r"^([A-Za-z0-9][A-Za-z0-9_-]*)?$")],
        Annotated[Names, Field(min_length=1)],
    ],
    Field(min_length=1),
    by_split(str | list[str]),
]
