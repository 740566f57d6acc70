"""The classes of named files, from their folders or from `from_path`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NotRequired, TypedDict
from unicodedata import normalize

from shardwright.formats.files.settings import SampleFileSettings
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BuildError
from shardwright.util.globs import with_fields
from shardwright.util.naming import SPLIT_WORD, role_named, split_level

MOST_CLASSES = 1 << 20


class FolderSummary(TypedDict):
    """What the folders of one input's samples say about splits and classes."""

    splits: list[str]
    """Folders side by side that are named like splits."""
    described: NotRequired[bool]
    """Set if folders are no classes, as there are captions or the settings say so."""
    folders: NotRequired[list[str]]
    """The first and the last."""
    classes: NotRequired[list[str]]
    parent: NotRequired[str]
    """The folder that holds the classes."""


class InputSummary(FolderSummary):
    """What `infer_schema` finds in one input."""

    samples: int
    example: str
    """A key, or else a file's name, for messages."""
    matched: bool
    """Whether `from_path` matches any key."""
    formats: list[str]
    sidecars: list[str]
    others: dict[str, int]
    """How many files of each kind are neither samples nor sidecar files."""
    records: list[Any]
    """The inferred types of the fields in the `.json` files, if those become columns."""


Summaries = Sequence[tuple[Input, InputSummary]]


def path_values(pattern: str, keys: list[str]) -> list[dict[str, str]]:
    """What the `from_path` pattern finds in each automatic key."""
    compiled = with_fields(normalize("NFC", pattern))
    matches = (compiled.fullmatch(normalize("NFC", key)) for key in keys)
    return [match.groupdict() if match else {} for match in matches]


def own_folder(name: str) -> str:
    return normalize("NFC", name.rpartition("/")[0].rpartition("/")[2])


class Labels:
    def __init__(self, settings: SampleFileSettings) -> None:
        self._settings = settings
        self.from_path = "label" in settings.path_columns
        self.asked_for = self.from_path or settings.class_folders is True

    def summarise(
        self, names: list[str], values: list[dict[str, str]], described: bool
    ) -> FolderSummary:
        """Find one input's classes and the folder that holds them, unless it plainly has none."""
        folders = {name.rpartition("/")[0] for name in names}
        summary = FolderSummary(splits=_split_folders(folders))
        if self.from_path:
            summary["classes"] = sorted({own["label"] for own in values if "label" in own})
            return summary
        if not self.asked_for and (described or self._settings.class_folders is False):
            summary["described"] = True
            return summary
        summary["folders"] = sorted({min(folders), max(folders)}) if folders else []
        parents = {folder.rpartition("/")[0] for folder in folders}
        if self.asked_for or (len(parents) <= 1 and "" not in folders):
            summary["classes"] = sorted({own_folder(f"{folder}/") for folder in folders} - {""})
            summary["parent"] = min(parents, default="")
        return summary

    def found(self, inferred: Summaries) -> list[str]:
        """The names of the classes, sorted. `inferred` has only the inputs that have samples."""
        if not all("classes" in found for _, found in inferred):
            return []
        names = sorted({name for _, found in inferred for name in found["classes"]})
        if self.asked_for and not names and not self.from_path:
            raise BuildError(
                f"source.class_folders: no {self._settings.media} lies in a sub-folder. Remove the "
                "setting, or let `source.files` name the folder above the classes."
            )
        plausible = 1 < len(names) < sum(found["samples"] for _, found in inferred)
        return names if self.asked_for or plausible else []

    def numbered(self, names: list[str]) -> list[str]:
        """The classes in the order of their numbers."""
        order = self._settings.classes
        if isinstance(order, list):
            if missing := set(names).difference(order):
                raise BuildError(f"source.classes: the class '{min(missing)}' is missing. Add it.")
            return order
        if order != "numeric":
            return names
        by_number: dict[int, str] = {}
        for name in names:
            if not _is_number(name) or by_number.setdefault(int(name), name) != name:
                raise BuildError(
                    f"source.classes: '{name}' is not a number of its own below {MOST_CLASSES:,}. "
                    "List the classes in their order instead."
                )
        return [by_number.get(number, str(number)) for number in range(max(by_number) + 1)]

    def warnings(self, names: list[str], inferred: Summaries) -> Iterator[str]:
        """Warn where the folders seem to mean something else. `names` are the classes in use."""
        if len(names) == 1:
            yield (
                f"All labels are the one class '{names[0]}'. If the classes are other folders, "
                'say which: `from_path: "{label}/**"`.'
            )
        elif not self.asked_for and 0 < sum(bool(role_named(n)) for n in names) >= len(names) / 3:
            yield (
                f"The folders {', '.join(names[:3])} became classes. If their files belong "
                "together, let `files` name one folder and `load` the others; if not, set "
                "`class_folders: true`."
            )
        if not self._settings.classes and all(map(_is_number, names)):
            for number, name in enumerate(names):
                if int(name) != number:
                    yield (
                        f"Classes are numbered in sorted order of name, so '{name}' has the label "
                        f"{number}. Set `classes: numeric` for {int(name)}, or else "
                        "`classes: sorted`."
                    )
                    break
        if not names and not any("described" in found for _, found in inferred):
            folders: dict[str, set[str]] = {}
            for item, found in inferred:
                place = item.split if item.loose else item.identity
                folders.setdefault(place, set()).update(filter(None, found["folders"]))
            several = next((sorted(own) for own in folders.values() if len(own) > 1), None)
            if several:
                yield (
                    f"There are no labels, though samples lie in folders such as '{several[0]}' "
                    f"and '{several[-1]}'. If those are classes, set `class_folders: true` or "
                    "`from_path`; if not, `class_folders: false`."
                )


def _split_folders(folders: set[str]) -> list[str]:
    """Some names of folders side by side that look like splits."""
    if not SPLIT_WORD.search("\n".join(folders).lower()):  # spares a look at each folder
        return []
    level = split_level(folders)
    return sorted(level[1])[:20] if level else []


def _is_number(name: str) -> bool:
    return re.fullmatch(r"[0-9]{1,12}", name) is not None and int(name) < MOST_CLASSES
