"""The sources `dataset` and `mix`, which read other datasets through their outputs."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.upstream import Upstream
from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.columns import KEY, POSITION, Wanted
from shardwright.core.samples.families import copy_keys, family_keys
from shardwright.core.samples.hashing import hash_column, uniform
from shardwright.core.samples.nested import with_leaves
from shardwright.core.samples.notes import Notes
from shardwright.core.samples.schemas import conform, fits_json, unify
from shardwright.core.source import Source
from shardwright.core.stored_dataset import StoredDataset
from shardwright.storage.inputs.input import Input, ShardUse
from shardwright.util.errors import BuildError

ORIGIN = pa.field("source", pa.string())


class UpstreamSource(Source[Upstream, None]):
    def __init__(self, settings: Upstream, context: Context) -> None:
        super().__init__(settings, context)
        self._mixes = settings.mixes
        self._stored = functools.cache(
            lambda name, folder: StoredDataset(settings.datasets[name], Path(folder))
        )

    def unify_schemas(self, inferred: Sequence[tuple[Input, None]], wanted: Wanted) -> pa.Schema:
        folders = {_use(item)["dataset"]: _use(item)["folder"] for item, _ in inferred}
        schemas = {name: self._stored(name, folder).schema for name, folder in folders.items()}
        if not self._mixes:
            return next(iter(schemas.values()))
        for name, schema in schemas.items():
            if ORIGIN.name in schema.names:
                raise BuildError(
                    f"`mix` adds the column '{ORIGIN.name}', which the dataset '{name}' has "
                    "already. Change it there with the step `rename`."
                )
        hint = "Make them agree with a step in one of them"
        free = _unlike_lists(schemas.values())
        named = (
            (f"the dataset '{name}'", pa.schema(_as_in(free, field) for field in schema))
            for name, schema in schemas.items()
        )
        return unify(named, wanted, hint).append(ORIGIN)

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        use = _use(item)
        stored = self._stored(use["dataset"], use["folder"])
        present = set(stored.schema.names)
        names = [name for name in schema.names if name in present]
        for batch in stored.batches(use["shard"], names):
            yield self._mixed(batch, schema, use, ledger) if self._mixes else batch

    def _mixed(
        self, batch: pa.RecordBatch, schema: pa.Schema, use: ShardUse, ledger: Ledger
    ) -> pa.RecordBatch:
        keys = pc.binary_join_element_wise(use["dataset"], batch[KEY], "/")
        left_out = self._draw(keys) >= use["share"]
        keys = copy_keys(keys, use["copy"])
        batch = batch.append_column(ORIGIN, pa.repeat(use["dataset"], len(batch)))
        rows = columns.make_batch(schema, conform(batch, schema), keys, batch[POSITION])
        if use["copy"]:  # a copy that is not made is no sample
            return rows.filter(~left_out)
        ledger.read += int(left_out.sum())  # the pipeline counts only the rows that it is given
        reason = f"mix: not in the {use['share']:g} of {use['dataset']} that is used"
        return ledger.drop(rows, left_out, "filtered", reason)

    def _draw(self, keys: pa.Array) -> NDArray[np.float64]:
        """A number below 1 for each family, so that a larger share holds every smaller one."""
        return uniform(hash_column(family_keys(keys)), self.context.seed, "mix")


def _unlike_lists(schemas: Iterable[pa.Schema]) -> dict[str, pa.Field]:
    """Return a JSON field for each column of lists whose objects differ in their fields.

    A common type would add nulls to the messages of a chat.
    """
    found: dict[str, list[pa.Field]] = defaultdict(list)
    for field in chain.from_iterable(schemas):
        if columns.is_list(field.type) and pa.types.is_struct(field.type.value_type):
            found[field.name].append(field)
    return {
        name: Notes(free_json=True).field(name, pa.string())
        for name, fields in found.items()
        if all(map(fits_json, fields))
        and len({with_leaves(field.type, lambda _: pa.null()) for field in fields}) > 1
    }


def _as_in(free: dict[str, pa.Field], field: pa.Field) -> pa.Field:
    return free.get(field.name, field) if fits_json(field) else field


def _use(item: Input) -> ShardUse:
    assert item.upstream
    return item.upstream
