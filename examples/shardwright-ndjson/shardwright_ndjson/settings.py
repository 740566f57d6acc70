from typing import Literal

from shardwright.plugin import Count, OutputSettings


class Ndjson(OutputSettings):
    """Shards of one JSON object a line."""

    code = "shardwright_ndjson.write:NdjsonOutput"
    merges_remainders = True
    format: Literal["ndjson"]

    samples_per_shard: Count = 10_000
    """The most lines in one file."""

    def limits(self):
        return self.samples_per_shard, None

    @staticmethod
    def loading_lines(folder, name, splits):
        files = f"fsspec.open_files({f'{folder}/{name}/*.ndjson'!r})"
        data = f"[json.loads(line) for file in {files} for line in file.open()]"
        return {"json": f"import fsspec, json; data = {data}"}
