import json

from kinds import Kind
from support import inputs


def dataset(project, folder):
    return {
        "source": {"format": "jsonl", "files": f"{folder}/*.jsonl"},
        "output": {"format": "huggingface"},
    }


def write(project, folder, number, version):
    rows = [
        {"text": f"row {row} of {number}", "meta": {"version": version, "tags": ["a"] * row}}
        for row in range(3 + number % 4)
    ]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    return inputs.write(project / f"{folder}/{number}.jsonl", lines)


KIND = Kind(dataset, write, golden="fc90c9fbabd9418c")
