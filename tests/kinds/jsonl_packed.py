from kinds import Kind
from support.chats import write_lines


def dataset(project, folder):
    return {
        "source": {"format": "jsonl", "files": f"{folder}/*.jsonl"},
        "steps": [{"pack": {"length": 6, "overlong": "split"}}],
        "output": {"format": "parquet", "samples_per_shard": 9},
    }


def write(project, folder, number, version):
    rows = ({"input_ids": [number, version, *range(row)]} for row in range(4 + number % 4))
    return write_lines(project / f"{folder}/{number}.jsonl", rows)


KIND = Kind(dataset, write, golden="243e91abe337eb8c")
