"""Caches what each input holds, from which the schema is unified and the table is matched."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from shardwright.config.curation import Criterion
from shardwright.config.dataset import Dataset
from shardwright.core.parts.writer import read_arrow, write_arrow
from shardwright.core.samples import fields
from shardwright.core.samples.columns import KEY
from shardwright.core.source import Source
from shardwright.index.criteria import check_criterion
from shardwright.storage.cache.entries import Cache
from shardwright.storage.inputs.bad_files import allow_bad, reading
from shardwright.storage.inputs.cached import schema_entries
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BuildError
from shardwright.workflow.convert.positions import by_position

HEADS = 8
"""A guess at the types looks at the heads of so many inputs."""
MEMBERS, MATCHED = "members.arrow", "matched.arrow"


def cache_input_schema(
    cache: Cache,
    entry: str,
    item: Input,
    source: Source[Any],
    dataset: Dataset,
    alone: bool = False,
) -> None:
    """Read the input for its schema, and keep that as `entry`. See `Cache.create` for `alone`."""
    with cache.create(entry, alone) as draft, reading(item, dataset, draft):
        inferred = source.infer_schema(item)
        draft.meta["types"] = inferred.types
        if dataset.source.tables or dataset.source.templates:
            paths = pa.array(inferred.members or [], pa.string())
            write_arrow(draft.folder / MEMBERS, pa.table({"path": paths}))
            names = sorted(
                set(filter(None, map(dataset.source.matched_column, dataset.source.tables)))
            )
            if names:
                values = _as_texts(source, item, inferred.types, names, len(paths))
                write_arrow(draft.folder / MATCHED, values)


def _as_texts(
    source: Source[Any], item: Input, types: Any, names: list[str], least: int
) -> pa.Table:
    """Read the columns that tables go by. One that holds no single values here is null."""
    own = [(item, json.loads(json.dumps(types)))]  # as if they were cached
    schema = source.unify_schemas(own, fields.all_possible_columns(names))
    usable = [KEY]
    for name in names:
        with suppress(BuildError):  # the dataset's schema decides whether that is a mistake
            check_criterion(schema, Criterion(name, "category"))
            usable.append(name)
    table = by_position(source, item, schema, usable, least)
    texts = {name: pa.nulls(len(table), pa.string()) for name in names}
    return pa.table(
        texts | {n: fields.as_text(table.field(n), table[n]) for n in names if n in usable}
    )


class InputSchemas:
    """What is known of the types in each of a dataset's inputs, at first from the cache alone."""

    def __init__(self, dataset: Dataset, inputs: Sequence[Input], cache: Cache) -> None:
        self._dataset, self._inputs, self._cache = dataset, inputs, cache
        self.entries = schema_entries(dataset, inputs)
        self._metas = [cache.lookup(entry) or {} for entry in self.entries]
        self.unknown = {number for number, meta in enumerate(self._metas) if not meta}
        """The inputs whose true types are yet to be found."""

    def infer(self, source: Source[Any]) -> None:
        """Find and cache the types of the unknown inputs."""
        for number in sorted(self.unknown):
            entry, item = self.entries[number], self._inputs[number]
            cache_input_schema(self._cache, entry, item, source, self._dataset, alone=True)
            self._metas[number] = self._cache.meta(entry)
        self.unknown = set()

    def guess(self, source: Source[Any]) -> None:
        """Let the heads of a few unknown inputs stand for them all."""
        for number in sorted(self.unknown)[:: math.ceil(len(self.unknown) / HEADS)]:
            types = source.guess_schema(self._inputs[number])
            self._metas[number] = {"types": json.loads(json.dumps(types))}  # as if it were cached

    def is_skipped(self, number: int) -> bool:
        return "bad" in self._metas[number]

    def types(self) -> list[tuple[Input, Any]]:
        """The inputs that can be read, each with its types. Applies `on_bad_file` to the others."""
        found = []
        for item, meta in zip(self._inputs, self._metas, strict=True):
            if "bad" in meta:
                allow_bad(item, meta["bad"], self._dataset)
            elif meta:
                found.append((item, meta["types"]))
        if not found:
            raise BuildError(
                f"No input can be read. {self._inputs[0].origin}: {self._metas[0]['bad']}. "
                "Check `source.format` and `source.files`."
            )
        return found

    def members(self, number: int, column: str | None = None) -> pa.Array:
        """The path of each sample of an input, or its text in a column that a table goes by."""
        if self.is_skipped(number):
            return pa.array([], pa.string())
        path = self._cache.root / self.entries[number] / (MATCHED if column else MEMBERS)
        return read_arrow(path)[column or "path"].combine_chunks()
