import json

from kinds import Kind
from support.inputs import write as write_file


def dataset(project, folder):
    """It has every decision that the index makes."""
    write_file(
        project / "speakers.csv", "id,lang\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(9))
    )
    write_file(project / "scores.csv", "n,score\n" + "".join(f"{n},{n / 10}\n" for n in range(12)))
    write_file(project / "takedown.txt", "20%2Ejsonl/00000003\n")
    tables = [
        {"files": "speakers.csv", "key": "id", "match": "meta.speaker"},
        {"files": "scores.csv", "key": "n"},
    ]
    return {
        "source": {"format": "jsonl", "files": f"{folder}/*.jsonl", "table": tables},
        "where": "score > 0.15 OR lang = 'a'",
        "remove": "takedown.txt",
        "split": {"shares": {"test": 0.2}, "group": "meta.speaker", "stratify": "lang"},
        "shuffle": {"window": 2},
        "output": {"format": "webdataset", "samples_per_shard": 4, "group_by": "lang"},
    }


def write(project, folder, number, version):
    rows = (
        {"n": n, "text": f"file {number}, take {version}", "meta": {"speaker": (number + n) % 9}}
        for n in range(12)
    )
    return write_file(
        project / f"{folder}/{number}.jsonl", "".join(json.dumps(row) + "\n" for row in rows)
    )


KIND = Kind(dataset, write, golden="e85d023a2f962ae0")
