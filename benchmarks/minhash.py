"""500 MB of made-up text with planted copies, from JSON lines to its near-duplicates removed.

Run it with `make bench-minhash`, which installs datatrove and spaCy beside .venv.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import CORES, ROOT, Measure, measure, snakemake

FILES, VOCABULARY = 8, 50_000
PLANTED = {"0.9": (0.9, 0.91), "0.8": (0.8, 0.81), "0.7": (0.7, 0.71), "under 0.6": (0.55, 0.6)}
"""The true Jaccard similarities of copies with their originals. An original has one copy."""
DATASET = {
    "source": {"format": "jsonl", "files": "raw/*.jsonl"},
    "dedup": {"column": "text", "minhash": 0.8},
    "output": {"format": "parquet"},
}


def make_inputs(folder: str, size: float, words: int) -> None:
    """Write texts of about so many words. Each `id` is a number, and a kind for planted pairs."""
    import numpy as np

    chance = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    spelt = ("".join(chance.choice(letters, 2 + len(str(n)))) for n in range(VOCABULARY))
    vocabulary = np.array(list(spelt), object)
    zipf = np.cumsum(1 / np.arange(1, VOCABULARY + 1))

    def draw(count: int) -> list[str]:
        return vocabulary[np.searchsorted(zipf, chance.random(count) * zipf[-1])].tolist()

    def grams(text: list[str]) -> set[tuple[str, ...]]:
        return set(zip(*(text[start:] for start in range(5)), strict=False))

    def copy_of(text: list[str], low: float, high: float) -> list[str] | None:
        """Rewrite the end, and a word elsewhere. A short text may have no such copy."""
        changed = max(1, round((len(text) - 4) * (1 - (low + high) / 2) / (1 + low)) - 5)
        copy = text[:-changed] + draw(changed)
        copy[chance.integers(4, len(text) - changed - 4)] = "edited"
        ours, theirs = grams(text), grams(copy)
        return copy if low <= len(ours & theirs) / len(ours | theirs) < high else None

    Path(folder, "raw").mkdir()
    files = [Path(folder, f"raw/{number}.jsonl").open("w") for number in range(FILES)]  # noqa: SIM115
    written = number = 0
    while written < size:
        text, number = draw(max(30, int(words * chance.lognormal(-0.18, 0.6)))), number + 1
        kind = list(PLANTED)[number // 8 % len(PLANTED)]
        copy = copy_of(text, *PLANTED[kind]) if number % 8 == 0 else None
        for own in filter(None, (text, copy)):
            row = {"id": f"{number}:{kind if copy else 'none'}", "text": " ".join(own) + "."}
            written += files[chance.integers(FILES)].write(json.dumps(row) + "\n")
    for file in files:
        file.close()


def datatrove(spacy: bool) -> None:
    """Its four stages, as in its own example. Without spaCy, words are cut at spaces."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.dedup import minhash
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter
    from datatrove.utils.word_tokenizers import WordTokenizer

    class AtSpaces(WordTokenizer):
        word_tokenize = staticmethod(str.split)
        sent_tokenize = span_tokenize = None

    config, language = minhash.MinhashConfig(), "en" if spacy else AtSpaces()
    writer = JsonlWriter("out/kept", compression=None)
    stages = [
        (FILES, JsonlReader("raw"), minhash.MinhashDedupSignature("out/1", config, language)),
        (config.num_buckets, minhash.MinhashDedupBuckets("out/1", "out/2", config=config)),
        (1, minhash.MinhashDedupCluster("out/2", "out/3", config=config)),
        (FILES, JsonlReader("raw"), minhash.MinhashDedupFilter("out/3"), writer),
    ]
    for number, (tasks, *steps) in enumerate(stages):
        logs = f"out/logs/{number}"
        LocalPipelineExecutor(
            steps, tasks=tasks, workers=CORES, logging_dir=logs, start_method="fork"
        ).run()


def contenders(folder: Path, alone: bool) -> Iterator[tuple[str, Measure]]:
    yield "**Shardwright**", snakemake(folder, DATASET)
    beside = [ROOT / ".venv-trainers" / name for name in ("datatrove", "spacy")]
    for who, spacy in {} if alone else {"datatrove": True, "datatrove, no spaCy": False}.items():
        yield who, measure(_python(f"datatrove({spacy})"), folder, *beside)


def print_found(folder: str) -> None:
    """Print, as cells of a row, the share of each kind of pair of which one was dropped."""
    import duckdb

    kept = (
        "results/bench/train/*.parquet" if Path(folder, "results").exists() else "out/kept/*.jsonl"
    )
    query = f"""
        SELECT split_part(id, ':', 2), count(*), count(*) FILTER (coalesce(kept, 0) < given)
        FROM (SELECT id, count(*) AS given FROM '{folder}/raw/*.jsonl' GROUP BY id)
        LEFT JOIN (SELECT id, count(*) AS kept FROM '{folder}/{kept}' GROUP BY id) USING (id)
        GROUP BY ALL
    """
    found = {kind: f"{lost:,} of {all_:,}" for kind, all_, lost in duckdb.sql(query).fetchall()}
    print(" | ".join(found.get(kind, "") for kind in (*PLANTED, "none")))


def _python(call: str) -> list[str]:
    """A process of its own keeps this one small: a child's peak memory starts at its parent's."""
    return [sys.executable, "-c", f"from benchmarks.minhash import *; {call}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is 500 MB")
    parser.add_argument("--words", type=int, default=450, help="in an average text")
    parser.add_argument("--alone", action="store_true", help="leave out datatrove")
    arguments = parser.parse_args()
    print(f"| who | seconds | CPU seconds | peak GB | dropped at {' | '.join(PLANTED)} | no copy |")
    print("|---|" + "--:|" * (4 + len(PLANTED)))
    with tempfile.TemporaryDirectory() as name:
        folder, size = Path(name), 500e6 * arguments.scale
        measure(_python(f"make_inputs('.', {size}, {arguments.words})"), folder)
        for who, took in contenders(folder, arguments.alone):
            found = measure(_python("print_found('.')"), folder).output.splitlines()[-1]
            figures = f"{took.seconds:.1f} | {took.cpu_seconds:.1f} | {took.peak_bytes / 1e9:.2f}"
            print(f"| {who} | {figures} | {found} |", flush=True)
            for written in ("out", "work", "results"):
                shutil.rmtree(folder / written, ignore_errors=True)


if __name__ == "__main__":
    main()
