"""The top level of a config."""

import os
import re
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, PrivateAttr, ValidationInfo, model_validator

from shardwright.config.base import Count, Name, Settings, mistake, portable_model_name
from shardwright.config.components import unavailable
from shardwright.config.dataset import Dataset
from shardwright.config.stages import RULE_NAMES
from shardwright.config.upstream import Upstream
from shardwright.util.errors import BuildError, suggest

AGAINST = "decontaminate.against"


def _free_name(name: str) -> str:
    if name in RULE_NAMES:
        raise ValueError(f"'{name}' is the name of a rule. Choose another, like '{name}_data'.")
    return name


def _no_url(folder: str) -> str:
    if re.search(r"(^|/)[A-Za-z][A-Za-z0-9+]+://", folder):
        raise ValueError(f"'{folder}' is a URL. Give a folder of a mounted file system.")
    return folder


Folder = Annotated[Name, AfterValidator(_no_url)]
DatasetName = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=64), AfterValidator(_free_name)
]


def _about(dataset: str, key: str, problem: str) -> Exception:
    return mistake(f"datasets.{dataset}.{key}", problem)


class Config(Settings):
    """The top level of a config file."""

    output_dir: Folder = "results"
    """Where datasets are published. Relative paths start at the working directory."""
    work_dir: Folder = "work"
    """The cache, which is safe to delete. On the file system of `output_dir`, nothing is copied."""
    allow_shrink: bool = False
    """Allow replacing a dataset by one whose inputs hold under half as many samples."""
    inputs_per_job: Count | None = None
    """Inputs that one job converts, and shards that it merges. It never changes a result, and
    belongs in a profile. By default many inputs share one job a core, or 16 on a cluster."""
    datasets: Annotated[dict[DatasetName, Dataset], Field(min_length=1)]
    """A map from name to dataset. A name has up to 64 letters, digits, `.`, `_` and `-`, and is no
    rule's."""

    _unavailable: dict[str, str] = PrivateAttr(default_factory=dict)

    @property
    def unavailable(self) -> dict[str, str]:
        """The datasets that a broken plugin keeps out of `datasets`, each with the cause."""
        return self._unavailable

    @property
    def names(self) -> list[str]:
        return [*self.datasets, *self.unavailable]

    def result_of(self, name: str) -> Path:
        return Path(os.path.expanduser(self.output_dir), name)

    def cache_of(self, name: str) -> Path:
        return Path(os.path.expanduser(self.work_dir), name)

    def chosen(self, names: Sequence[str]) -> list[str]:
        """The datasets that a user named, or all that can be built."""
        for name in names:
            if name in self.unavailable:
                raise BuildError(f"{name}: {self.unavailable[name]}")
            if name not in self.datasets:
                raise BuildError(f"There is no dataset '{name}'. {suggest(name, self.datasets)}")
        return list(names or self.datasets)

    @model_validator(mode="after")
    def _datasets_find_each_other(self, info: ValidationInfo) -> "Config":
        for name, dataset in self.datasets.items():
            for other in dataset.upstream:
                if other in (info.context or ()):
                    raise unavailable(f"it reads '{other}', which cannot be built.", name)
        graph = TopologicalSorter({name: d.upstream for name, d in self.datasets.items()})
        try:
            order = [name for name in graph.static_order() if name in self.datasets]
        except CycleError as error:
            circle = error.args[1][::-1]
            is_source = circle[1] in self.datasets[circle[0]].source.upstream
            key, role = ("source", "source") if is_source else (AGAINST, "test set")
            problem = f"{' reads '.join(circle)}. A dataset cannot be its own {role}."
            raise _about(circle[0], key, problem) from None
        for name in order:
            dataset = self.datasets[name]
            if isinstance(source := dataset.source, Upstream):
                source.datasets.update(
                    (other, self._readable(other, name, "source")) for other in source.upstream
                )
                for key in ("split", "top", "decontaminate"):
                    if getattr(dataset, key) and "train" not in source.splits:
                        raise _about(name, key, "divides `train`, which its source does not have.")
            for other in dataset.decontaminate.against if dataset.decontaminate else ():
                self._check_test_set(other, name)
        return self

    def _readable(self, name: str, reader: str, key: str) -> Dataset:
        if name not in self.datasets:
            hint = suggest(name, (other for other in self.datasets if other != reader))
            raise _about(reader, key, f"there is no dataset '{name}'. {hint}")
        if not self.datasets[name].keeps_whole_samples:
            problem = f"'{name}' does not keep whole samples. Read what it reads instead."
            raise _about(reader, key, problem)
        return self.datasets[name]

    def _check_test_set(self, name: str, reader: str) -> None:
        """Refuse a test set that another model embedded.

        Vectors of two models may have one size, and would then never match.
        """
        test, dataset = self._readable(name, reader, AGAINST), self.datasets[reader]
        column = dict(dataset.criteria)["decontaminate.column"].column
        ours, theirs = (_embedded_by(side, column) for side in (dataset, test))
        if ours and theirs and ours != theirs:
            problem = (
                f"'{column}' is made by {' and '.join(sorted(theirs))} in '{name}', but here by "
                f"{' and '.join(sorted(ours))}. Give both one `embed.model`."
            )
            raise _about(reader, AGAINST, problem)

    @model_validator(mode="after")
    def _separate_folders(self) -> "Config":
        for name in self.datasets:
            result, cache = self.result_of(name).resolve(), self.cache_of(name).resolve()
            if cache.is_relative_to(result) or result.is_relative_to(cache):
                raise mistake("work_dir", "overlaps `output_dir`. Give each a folder of its own.")
            if publish := self.datasets[name].publish:
                place = Path(publish.place_of(name)).resolve()
                for own in (
                    *map(self.result_of, self.datasets),
                    *map(self.cache_of, self.datasets),
                ):
                    if place.is_relative_to(own.resolve()):
                        problem = f"leads into {own}, which builds replace. Choose another folder."
                        raise _about(name, "publish.to", problem)
        return self


def _embedded_by(dataset: Dataset, column: str) -> set[str]:
    """The models that made a column, as far as it is certain that no step has changed it."""
    if dataset.embed and column in dataset.embed.columns:
        return {portable_model_name(dataset.embed.model)}
    if not isinstance(dataset.source, Upstream) or dataset.steps:
        return set()
    return set().union(*(_embedded_by(other, column) for other in dataset.source.datasets.values()))
