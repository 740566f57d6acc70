import json
from itertools import islice

import numpy as np
import pyarrow as pa

from shardwright.plugin import KEY, BuildError, Encoded, Output, Sink, Split, link_shard


class LineFile:
    def __init__(self, path):
        self.sink = Sink(path)

    def write(self, encoded, start, stop):
        self.sink.writelines(encoded.payload[start:stop])

    def close(self):
        return self.sink.finish()


class NdjsonOutput(Output):
    suffix = ".ndjson"

    def __init__(self, dataset, schema):
        super().__init__(dataset, schema)
        for name in self.content_columns():
            if schema.field(name).type not in (pa.string(), pa.int64(), pa.float64(), pa.bool_()):
                raise BuildError(f"JSON cannot hold the column '{name}'. Change it with `cast`.")

    def encode(self, batch, ledger):
        rows = batch.select([KEY, *self.content_columns()]).to_pylist()
        lines = [json.dumps(row).encode() + b"\n" for row in rows]
        return Encoded(batch, np.array([len(line) for line in lines], np.int64), lines)

    def create(self, path, origin=None):
        return LineFile(path)

    def merge(self, recipe, chunks, path):
        sink = Sink(path)
        for chunk, row, count, _ in recipe.tolist():
            with chunks[chunk].path.open("rb") as file:
                sink.writelines(islice(file, row, row + count))
        return sink.finish()

    def assemble(self, folder, name, splits):
        result = {}
        for split, shards in splits.items():
            (folder / split).mkdir()
            stems = self.shard_names(name, split, shards).stems
            entries = [
                link_shard(shard, folder, f"{split}/{stem}{self.suffix}")
                for shard, stem in zip(shards, stems, strict=True)
            ]
            result[split] = Split(samples=sum(s.samples for s in shards), shards=entries)
        return result

    def restore(self, folder, shard, schema):
        if KEY not in schema.names:
            schema = schema.append(pa.field(KEY, pa.string()))
        with (folder / shard["file"]).open("rb") as file:
            while lines := list(islice(file, 1024)):
                yield pa.RecordBatch.from_pylist([json.loads(line) for line in lines], schema)

    @staticmethod
    def count_with_reader(folder, manifest, split):
        count = 0
        for shard in manifest["splits"][split]["shards"]:
            with (folder / shard["file"]).open("rb") as file:
                count += sum(isinstance(json.loads(line), dict) for line in file)
        return count
