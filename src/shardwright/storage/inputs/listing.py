"""Lists a dataset's inputs and side tables."""

import os
import pkgutil
from dataclasses import dataclass, replace
from pathlib import Path

from shardwright.config.source import FileSource, SplitDetail
from shardwright.config.splits import for_split
from shardwright.config.top import Config
from shardwright.config.upstream import Upstream
from shardwright.storage.cache.entries import caches_in
from shardwright.storage.inputs.globs import absolute_address, find_files
from shardwright.storage.inputs.input import File, Input, InputJson
from shardwright.storage.inputs.loaded import loadable
from shardwright.storage.inputs.upstream import shard_inputs
from shardwright.util.errors import BuildError


@dataclass(frozen=True)
class Listing:
    """The files that a dataset reads."""

    inputs: list[Input]
    """In input order: split by split, and within a split in natural order of name."""
    tables: list[Input]
    loadable: str | None = None
    """Changes with any file that `source.load` could name. Jobs do not get it."""

    def folders(self) -> list[str]:
        """The folders that hold the inputs."""
        return sorted({os.path.dirname(item.path) for item in self.inputs})

    def to_json(self) -> list[list[InputJson]]:
        return [[item.to_json() for item in items] for items in (self.inputs, self.tables)]

    @classmethod
    def from_json(cls, value: list[list[InputJson]]) -> "Listing":
        inputs, tables = ([Input.from_json(item) for item in items] for items in value)
        return cls(inputs, tables)


def list_inputs(config: Config, name: str, cache: Path) -> Listing:
    """List a dataset's inputs and side tables. Remote files get their paths in `cache`."""
    source = config.datasets[name].source
    own_folders = _own_folders(config)

    def find(patterns: list[str], exclude: list[str], setting: str, sidecars: bool) -> list[File]:
        files = find_files(patterns, exclude, cache, setting, sidecars, own_folders)
        _refuse_own_files(files, config.cache_of(name), config.result_of(name))
        return files

    tables = []
    for number, table in enumerate(source.tables):
        for split, patterns in table.files_by_split.items():
            detail = SplitDetail(table=number)
            if inside := for_split(table.inside, split):
                detail["inside"] = inside
            for file in find(patterns, [], f"{source.table_setting(number)}.files", sidecars=False):
                tables.append(Input(file.name, split, (file,), detail=detail))
    if isinstance(source, Upstream):
        return Listing(shard_inputs(config, config.datasets[name]), tables)
    assert isinstance(source, FileSource)

    inputs: list[Input] = []
    for split, patterns in source.files_by_split.items():
        if source.matches_folders:
            patterns = [os.path.join(pattern, "**") for pattern in patterns]
        sidecars = source.files_are_samples and not source.describes_members
        files = find(patterns, source.exclude, "source.files", sidecars)
        if source.files_are_samples:
            files = _without_tables([item.files[0] for item in tables], files)
        if source.gather:
            found = pkgutil.resolve_name(source.gather)(files, split, source)
        else:
            found = [Input(file.name, split, (file,)) for file in files[: source.limit_files]]
        detail = source.detail(split)
        if detail:
            found = [replace(item, detail=detail) for item in found]
        inputs += found
    return Listing(inputs, tables, loadable(source, own_folders))


def _own_folders(config: Config) -> list[Path]:
    """Results, versions and caches, which wildcards pass over. Any beside them is the user's."""
    results, work = config.result_of(""), config.cache_of("")
    named = [folder / name for folder in (results, work) for name in config.names]
    earlier = [file.parent for file in results.glob("*/dropped.parquet")]
    places = [d.publish.place_of(name) for name, d in config.datasets.items() if d.publish]
    return [*named, *map(Path, places), *earlier, *results.glob("*~yours-*"), *caches_in(work)]


def _without_tables(tables: list[File], files: list[File]) -> list[File]:
    """Leave out side tables that lie among the samples, so that an edit changes no input."""
    places = set(map(absolute_address, tables))
    endings = tuple({os.path.basename(place) for place in places})
    return [f for f in files if not (f.address.endswith(endings) and absolute_address(f) in places)]


def _refuse_own_files(files: list[File], *own_folders: Path) -> None:
    """Fail if an input lies in the result, which a build replaces, or in the swept cache."""
    own = [folder.resolve() for folder in own_folders]
    by_folder = {file.path.rpartition("/")[0]: file for file in files if file.url is None}
    for folder, file in by_folder.items():
        real = Path(folder).resolve()
        if taken := next(filter(real.is_relative_to, own), None):
            raise BuildError(
                f"{file.path} is an input, but lies in {taken}, which this dataset writes. "
                "Narrow the glob, rename the dataset, or change `output_dir` or `work_dir`."
            )
