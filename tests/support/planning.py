"""Runs the real selections and layouts on parts that are only in memory."""

import tempfile
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from shardwright.config.dataset import Dataset
from shardwright.core.bounds import Bounds
from shardwright.core.database import Database
from shardwright.core.parts.writer import read_arrow
from shardwright.core.samples.hashing import as_array, hash_rows
from shardwright.index import planner
from shardwright.index.criteria import to_store
from shardwright.index.layout import REST
from shardwright.index.order import Arranger
from shardwright.index.selection import SampleIndex

TYPES = {"__key__": pa.string(), "length": pa.int64(), "loaded": pa.list_(pa.uint64())}


class Part:
    def __init__(self, name, split, rows, dataset, bounds):
        self.name, self.split, self.samples, self.added = name, split, len(rows), {}
        lengths = rows["length"].to_numpy()
        ranges = list(bounds.ranges(lengths))
        chunks = [{"samples": stop - start, "full": True} for start, stop in ranges]
        if ranges:
            chunks[-1]["full"] = bounds.reached(
                chunks[-1]["samples"], lengths[ranges[-1][0] :].sum()
            )
        self.meta = {"chunks": chunks}
        self._rows = rows.append_column("__position__", pa.array(np.arange(len(rows))))
        stored = to_store(rows, dataset.part_criteria)
        for field, values in zip(stored.schema, stored.columns, strict=True):
            self._rows = self._rows.append_column(field, values)
        if "text" in rows.schema.names:
            hashes = as_array(hash_rows([rows["text"]], len(rows)))
            self._rows = self._rows.append_column("content", hashes)

    def batches(self, table, *columns):
        rows = self._rows.select(columns)
        return iter([rows[start : start + 50] for start in range(0, len(rows), 50)])


def plan(inputs, output=None, source=None, **options):
    """`inputs` maps a name to its samples, each a dict with `__key__`. `test…` is in that split.

    The result has the `samples` in input order, and by their numbers the `drops` and, for each
    split, the `shards`. A shard has `samples`, `group` and `full`.
    """
    splits = {name: "test" if name.startswith("test") else "train" for name in inputs}
    files = dict.fromkeys(["train", *splits.values()], "*")
    dataset = Dataset(
        source={"format": "parquet", "files": files, **(source or {})},
        output={"format": "webdataset", **(output or {})},
        **options,
    )
    samples = [{"length": 1, **sample} for sample in chain(*inputs.values())]
    names = samples[0] if samples else ["__key__", "length"]
    table = pa.record_batch({n: pa.array([s[n] for s in samples], TYPES.get(n)) for n in names})
    bounds, parts, start = Bounds(*dataset.output.limits()), [], 0
    for name, own in inputs.items():
        parts.append(Part(name, splits[name], table.slice(start, len(own)), dataset, bounds))
        start += len(own)
    with tempfile.TemporaryDirectory() as folder:
        build = SimpleNamespace(name="data", dataset=dataset, scratch=Path(folder))
        index = SampleIndex(build, parts, table, Database(build.scratch))
        curation = planner.select(index) if samples else None
        arranger, shards = Arranger(index, bounds), {}
        for split in dataset.splits:
            shards[split] = [
                SimpleNamespace(
                    samples=arranger.locator.samples(shard.recipe).tolist(),
                    recipe=shard.recipe,
                    group=group,
                    full=shard.place != REST,
                )
                for group, made in arranger.groups(split)
                for shard in sorted(made, key=lambda shard: shard.place)
            ]
        drops = read_arrow(index.late.path).to_pylist() if index.late.finish() else []
    return SimpleNamespace(
        samples=samples,
        shards=shards,
        drops={drop["sample"]: drop for drop in drops},
        sides={n: split for split, own in shards.items() for shard in own for n in shard.samples},
        curation=curation,
        warnings=index.warnings,
    )
