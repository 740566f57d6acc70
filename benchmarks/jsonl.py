"""One JSONL file of 1 GB, to a DatasetDict: 2 million rows of an id, a score and 80 words."""

import json
import random
import string
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import Benchmark

Line = Callable[[int, float, str], str]


def write_rows(path: str, header: str, line: Line, scale: float) -> float:
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=2 + n % 7)) for n in range(20_000)]
    halves = [" ".join(chance.choices(words, k=40)) for _ in range(20_000)]
    Path("raw").mkdir()
    with open(path, "w") as file:
        file.write(header)
        for row in range(round(2_000_000 * scale)):
            text = f"{chance.choice(halves)}, {chance.choice(halves)}"
            file.write(line(row, round(chance.random(), 6), text))
    return Path(path).stat().st_size / 1e6


def load_and_save(loader: str, path: str) -> None:
    import datasets

    with tempfile.TemporaryDirectory(dir=".") as cache:
        datasets.load_dataset(loader, data_files=path, cache_dir=cache).save_to_disk("out")


def benchmark(kind: str, loader: str, header: str, line: Line) -> Benchmark:
    path = f"raw/rows.{kind}"
    return Benchmark(
        unit="MB",
        make_inputs=lambda scale: write_rows(path, header, line, scale),
        dataset={"source": {"format": kind, "files": path}, "output": {"format": "huggingface"}},
        script=lambda: load_and_save(loader, path),
        script_name="`load_dataset`, `save_to_disk`",
    )


def as_json(row: int, score: float, text: str) -> str:
    return json.dumps({"id": row, "score": score, "text": text}) + "\n"


BENCHMARK = benchmark("jsonl", "json", "", as_json)
