"""The classes of named files, from their folders or from `from_path`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from unicodedata import normalize

from shardwright.formats.files.settings import SampleFileSettings
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BuildError
from shardwright.util.globs import with_fields
from shardwright.util.naming import role_named, split_level

Facts = Sequence[tuple[Input, dict[str, Any]]]
MOST_CLASSES = 1 << 20


def path_values(item: Input, keys: list[str]) -> list[dict[str, str]]:
    """What `from_path` finds in each automatic key."""
    if not (pattern := item.detail.get("from_path")):
        return [{}] * len(keys)
    found = map(
        with_fields(normalize("NFC", pattern)).fullmatch, (normalize("NFC", k) for k in keys)
    )
    return [match.groupdict() if match else {} for match in found]


def own_folder(name: str) -> str:
    return normalize("NFC", name.rpartition("/")[0].rpartition("/")[2])


class Labels:
    def __init__(self, settings: SampleFileSettings) -> None:
        self._settings = settings
        self.from_path = "label" in settings.path_columns
        self.asked_for = self.from_path or settings.class_folders is True

    def infer_schema(
        self, names: list[str], values: list[dict[str, str]], described: bool
    ) -> dict[str, Any]:
        """`classes` and the folder that holds them, unless there are plainly none."""
        folders = {name.rpartition("/")[0] for name in names}
        level = split_level(folders)
        facts: dict[str, Any] = {"splits": sorted(level[1])[:20] if level else []}
        if self.from_path:
            return facts | {"classes": sorted({v["label"] for v in values if "label" in v})}
        if not self.asked_for and (described or self._settings.class_folders is False):
            return facts | {"described": True}
        facts["folders"] = sorted(folders)[:1] + sorted(folders)[1:][-1:]
        parents = {folder.rpartition("/")[0] for folder in folders}
        if not self.asked_for and (len(parents) > 1 or "" in folders):
            return facts
        classes = {own_folder(f"{folder}/") for folder in folders} - {""}
        return facts | {"classes": sorted(classes), "parent": min(parents, default="")}

    def found(self, facts: Facts) -> list[str]:
        """The names of the classes, sorted. `facts` are those of the inputs that have samples."""
        if not all("classes" in found for _, found in facts):
            return []
        names = sorted({name for _, found in facts for name in found["classes"]})
        if self.asked_for and not names and not self.from_path:
            raise BuildError(
                f"source.class_folders: no {self._settings.media} lies in a sub-folder. Remove the "
                "setting, or let `source.files` name the folder above the classes."
            )
        plausible = 1 < len(names) < sum(found["samples"] for _, found in facts)
        return names if self.asked_for or plausible else []

    def numbered(self, names: list[str]) -> list[str]:
        order = self._settings.classes
        if isinstance(order, list):
            for name in sorted(set(names).difference(order)):
                raise BuildError(f"source.classes: the class '{name}' is missing. Add it.")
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

    def doubts(self, names: list[str], facts: Facts) -> Iterator[str]:
        """Signs that the folders mean something else. `names` are the classes in use."""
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
            for number, name in ((n, name) for n, name in enumerate(names) if int(name) != n):
                yield (
                    f"Classes are numbered in sorted order of name, so '{name}' has the label "
                    f"{number}. Set `classes: numeric` for {int(name)}, or else `classes: sorted`."
                )
                break
        if not names and not any("described" in found for _, found in facts):
            folders: dict[str, set[str]] = {}
            for item, found in facts:
                place = item.split if item.loose else item.identity
                folders.setdefault(place, set()).update(filter(None, found["folders"]))
            if several := next((sorted(own) for own in folders.values() if len(own) > 1), None):
                yield (
                    f"There are no labels, though samples lie in folders such as '{several[0]}' "
                    f"and '{several[-1]}'. If those are classes, set `class_folders: true` or "
                    "`from_path`; if not, `class_folders: false`."
                )


def _is_number(name: str) -> bool:
    return re.fullmatch(r"[0-9]{1,12}", name) is not None and int(name) < MOST_CLASSES
