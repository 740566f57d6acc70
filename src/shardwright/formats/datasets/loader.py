"""Runs one of the loaders of `datasets` on one file.

The loader's class is used directly: `load_dataset` would write to the user's cache, report the
call over the network, and force the types of a file's first rows on all the others.
"""

import dataclasses
import importlib
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import datasets
import pandas as pd
import pyarrow as pa
from datasets.data_files import DataFilesDict, DataFilesList

from shardwright.util.compression import open_unpacked, unpacked_name
from shardwright.util.errors import BadFile, BuildError, suggest
from shardwright.util.magic import COMPRESSIONS, kind_of

PANDAS = datasets.config.PANDAS_VERSION.release

# Where a loader's own default would change values without a word, or hold a whole file.
DEFAULTS: dict[str, dict[str, Any]] = {
    "csv": {
        "keep_default_na": False,  # "NA" and "None" are words
        "na_values": [""],
        "index_col": False,  # or a cell too many shifts all the others
        **({"float_precision": "round_trip"} if PANDAS < (3, 1) else {}),
    },
    "text": {"encoding": "utf-8-sig"},
    "conll": {"encoding": "utf-8-sig"},
    "parquet": {"batch_size": 1024},
}


class DatasetsLoader:
    def __init__(self, builder: str, options: dict[str, Any]) -> None:
        try:
            module = importlib.import_module(f"datasets.packaged_modules.{builder}.{builder}")
        except ModuleNotFoundError:
            raise BuildError(
                f"source.builder: datasets {datasets.__version__} has no loader '{builder}'. "
                "Upgrade it."
            ) from None
        self.name, self.options = builder, DEFAULTS.get(builder, {}) | options
        self._class = getattr(module, builder.capitalize())
        _check_options(builder, self._class.BUILDER_CONFIG_CLASS, options)

    def tables(self, path: str, **more: Any) -> Iterator[pa.Table]:
        with tempfile.TemporaryDirectory() as folder:
            # Loaders take `*` and `::` in a path for syntax, and pass over hidden files.
            suffixes = re.search(r"(\.[A-Za-z0-9]+)*$", unpacked_name(Path(path).name))
            link = os.path.join(folder, f"input{suffixes[0] if suffixes else ''}")
            _link_unpacked(path, link)
            with closing(self._generate(link, folder, self.options | more)) as tables:
                while (table := self._next(tables, link)) is not None:
                    yield table

    def text_tables(self, path: str, names: list[str]) -> Iterator[pa.Table]:
        """Read the same rows of a CSV file, with every column as it is written."""
        features = datasets.Features({name: datasets.Value("string") for name in names})
        numbered = self.options.get("header", "infer") is None
        return self.tables(path, features=features, **({"names": names} if numbered else {}))

    def _generate(self, path: str, cache: str, options: dict[str, Any]) -> Any:
        files = DataFilesDict({"train": DataFilesList([path], [()])})
        builder = self._class(cache_dir=cache, data_files=files, **options)
        [split] = builder._split_generators(datasets.StreamingDownloadManager())
        for _, table in builder._generate_tables(**split.gen_kwargs):
            yield table

    def _next(self, tables: Iterator[pa.Table], link: str) -> pa.Table | None:
        try:
            with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
                return next(tables, None)
        except Exception as error:  # the loaders raise many kinds
            if getattr(error, "errno", None) or isinstance(error, MemoryError | ImportError):
                raise
            detail = " ".join(str(error).replace(link, "the file").split())
            if isinstance(error, UnicodeError):
                detail += "; set `encoding`"
            raise BadFile(
                f"the loader '{self.name}' fails on it ({type(error).__name__}: {detail})"
            ) from None


def _link_unpacked(path: str, name: str) -> None:
    """Put the plain content at `name`. Loaders go by the extension, and lack some codecs."""
    with open(path, "rb") as file:
        if kind_of(file.read(16)) not in COMPRESSIONS:
            return os.symlink(os.path.abspath(path), name)
    with open_unpacked(path) as content, open(name, "wb") as plain:
        shutil.copyfileobj(content, plain)


def _check_options(builder: str, config: Any, options: dict[str, Any]) -> None:
    """Refuse unknown options. The loaders do not: a wrong `sample_by`, for one, gives no rows."""
    shared = {field.name for field in dataclasses.fields(datasets.BuilderConfig)}
    known = {f.name: f.type for f in dataclasses.fields(config) if f.name not in shared}
    for name, value in options.items():
        if name not in known:
            raise BuildError(
                f"source.options.{name}: the loader '{builder}' has no such option. "
                f"{suggest(name, known)}"
            )
        choices = get_args(known[name])
        if get_origin(known[name]) is Literal and value not in choices:
            raise BuildError(
                f"source.options.{name}: cannot be '{value}'. {suggest(value, map(str, choices))}"
            )
