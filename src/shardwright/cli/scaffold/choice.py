"""Chooses a dataset's table among the files that name its samples."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from shardwright.cli.scaffold.draft import some
from shardwright.cli.scaffold.keys import Candidate, with_names
from shardwright.cli.scaffold.patterns import common_folder
from shardwright.config.splits import EVERY_SPLIT
from shardwright.util.naming import SPLITS, splits_named


@dataclass(frozen=True)
class Choice:
    lead: Candidate
    """The one whose columns and settings count."""
    files: dict[str, list[str]]
    """By the split that their names give, or for every split."""
    label: str | None
    """The column with the classes of samples whose paths have none."""
    uneven: bool
    """Whether some files lack some columns."""
    warnings: list[str]

    @property
    def paths(self) -> list[str]:
        return [path for own in self.files.values() for path in own]


class Chooser:
    def __init__(
        self,
        found: list[Candidate],
        samples: list[str],
        classes: set[str],
        labelled: Collection[str],
    ) -> None:
        """`labelled` holds the samples that have one of the `classes` from their path."""
        self._all = [with_names(candidate, classes) for candidate in found]
        self._samples, self._classes, self._labelled = len(samples), classes, labelled
        top = common_folder([*samples, *(candidate.paths[0] for candidate in found)])
        names = {one.paths[0]: os.path.relpath(one.paths[0], top) for one in found}
        named = splits_named(names.values())
        self._splits = {path: named.get(name, EVERY_SPLIT) for path, name in names.items()}

    def choose(self) -> Choice:
        lead = max(self._all, key=self._merit)
        chosen, warnings = self._alike(lead), list(_key_warnings(lead))
        files: dict[str, list[str]] = {split: [] for split in (EVERY_SPLIT, *SPLITS.values())}
        for candidate in chosen:
            files[self._split(candidate)] += candidate.paths
        paths = [path for own in files.values() for path in own]
        if others := [path for path in self._splits if path not in paths]:
            warnings.append(
                f"Other files name the samples too ({some(others)}), but `init` joins one table. "
                "To use them too, make `source.table` a list."
            )
        files = (
            {EVERY_SPLIT: paths} if files[EVERY_SPLIT] else {s: p for s, p in files.items() if p}
        )
        uneven = any(other.sheet.columns.keys() != lead.sheet.columns.keys() for other in chosen)
        return Choice(lead, files, self._label(lead), uneven, warnings)

    def _split(self, candidate: Candidate) -> str:
        return self._splits[candidate.paths[0]]

    def _label(self, candidate: Candidate) -> str | None:
        if not self._classes or all(p in self._labelled for p in candidate.keys[0].found.values()):
            return None
        columns = candidate.sheet.columns.items()
        return next((name for name, own in columns if set(map(str, own)) <= self._classes), None)

    def _alike(self, lead: Candidate) -> list[Candidate]:
        """Those that are read in the same way. Another split's may have other columns."""
        same = [other for other in self._all if other.reading == lead.reading]
        exact = [other for other in same if other.sheet.columns.keys() == lead.sheet.columns.keys()]
        splits = set(map(self._split, exact))
        rest = {self._split(other): other for other in same if self._split(other) not in splits}
        named = list(filter(self._split, [*exact, *rest.values()]))
        return named if len(set(map(self._split, named))) > 1 else exact

    def _merit(self, lead: Candidate) -> tuple[Any, ...]:
        alike = self._alike(lead)
        named = sum(len(other.keys[0].found) * len(other.paths) for other in alike)
        has_splits = len(set(map(self._split, alike)) - {EVERY_SPLIT}) > 1
        is_train, brevity = self._split(lead) == "train", -len(os.path.basename(lead.paths[0]))
        labels = self._label(lead) is not None
        return labels, has_splits, min(named, self._samples), is_train, has_splits and brevity


def _key_warnings(lead: Candidate) -> Iterator[str]:
    key, *others = lead.keys
    rivals = [other.column for other in others if len(other.found) >= 0.9 * len(key.found)]
    if rivals and not key.is_path:
        yield (
            f"`{key.column}` is the key, but the values of `{rivals[0]}` are names of files too. "
            "Check `table.key`."
        )
    elif key.is_counter:
        yield f"`{key.column}` only counts the rows. If row N is not file N, change `table.key`."
