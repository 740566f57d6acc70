from kinds import Kind
from support.chats import write_lines


def dataset(project, folder):
    return {
        "source": {"format": "jsonl", "files": f"{folder}/*.jsonl"},
        "dedup": {"column": "text", "minhash": 0.8},
        "output": {"format": "parquet", "samples_per_shard": 9},
    }


def write(project, folder, number, version):
    """The last text of every input is nearly the same as in its neighbours."""
    texts = [f"file {number}, row {row}, take {version}" for row in range(3 + number % 4)]
    texts.append(" ".join(f"w{place}" for place in range(number // 2, number // 2 + 70)))
    return write_lines(project / f"{folder}/{number}.jsonl", ({"text": text} for text in texts))


KIND = Kind(dataset, write, golden="213cacc744e7d6e7")
