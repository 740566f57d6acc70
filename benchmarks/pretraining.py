"""100 MB of installed Python sources, from `.jsonl.zst` to GPT-2 ids for Megatron.

Run it with `make bench-tokens`, which installs datatrove and `tokenizers` 1.0 beside .venv.
"""

import argparse
import hashlib
import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness import CORES, ROOT, Measure, measure, snakemake

FILES = 8
DATASET = {
    "source": {"format": "jsonl", "files": "raw/*.jsonl.zst"},
    "steps": [{"tokenize": {"model": "gpt2", "documents": True}}],
    "output": {"format": "megatron"},
}


def sources() -> Iterator[str]:
    """No two are the same."""
    import numpy

    seen = set()
    for path in sorted(Path(numpy.__file__).parents[1].rglob("*.py")):
        text = path.read_text("utf-8", "replace")
        if text.strip() and (checksum := hashlib.sha256(text.encode()).digest()) not in seen:
            seen.add(checksum)
            yield text


def make_inputs(folder: Path, wanted: float) -> int:
    """Returns the bytes of text."""
    from huggingface_hub import snapshot_download
    from xopen import xopen

    names = ["tokenizer.json", "config.json"]
    snapshot_download("openai-community/gpt2", allow_patterns=names, local_dir=folder / "gpt2")
    (folder / "raw").mkdir()
    sizes = [0] * FILES
    with ExitStack() as stack:
        paths = (folder / f"raw/{number}.jsonl.zst" for number in range(FILES))
        files = [stack.enter_context(xopen(path, "w", threads=0)) for path in paths]
        for text in sources():
            smallest = sizes.index(min(sizes))
            files[smallest].write(json.dumps({"text": text}) + "\n")
            sizes[smallest] += len(text.encode())
            if sum(sizes) >= wanted:
                break
    return sum(sizes)


def datatrove() -> None:
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import MegatronDocumentTokenizer

    writer = MegatronDocumentTokenizer("out", tokenizer_name_or_path="gpt2/tokenizer.json")
    steps = [JsonlReader("raw"), writer]
    LocalPipelineExecutor(
        steps, tasks=FILES, workers=CORES, logging_dir="out/logs", start_method="fork"
    ).run()


def contenders(folder: Path) -> Iterator[tuple[str, Measure]]:
    beside = ROOT / ".venv-trainers"
    command = [sys.executable, "-c", "from benchmarks.pretraining import *; datatrove()"]
    yield "datatrove, tokenizers 0.23", measure(command, folder, beside / "datatrove")
    yield "**Shardwright**, tokenizers 0.23", snakemake(folder, DATASET)
    yield "**Shardwright**, tokenizers 1.0", snakemake(folder, DATASET, first=beside / "tokenizers")


def take_ids(folder: Path) -> str:
    """A checksum of the ids that the last contender wrote, which are then removed."""
    checksum = hashlib.sha256()
    for path in sorted([*folder.glob("out/*.bin"), *folder.glob("results/*/train/*.bin")]):
        checksum.update(path.read_bytes())
    for written in ("out", "work", "results"):
        shutil.rmtree(folder / written, ignore_errors=True)
    return checksum.hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is 100 MB")
    parser.add_argument("--runs", type=int, default=3, help="the table has their medians")
    arguments = parser.parse_args()
    runs: dict[str, list[Measure]] = {}
    checksums = set()
    with tempfile.TemporaryDirectory() as name:
        size = make_inputs(folder := Path(name), 100e6 * arguments.scale) / 1e6
        for _ in range(arguments.runs):
            for who, measured in contenders(folder):
                runs.setdefault(who, []).append(measured)
                checksums.add(take_ids(folder))
    if len(checksums) != 1:
        sys.exit("The contenders wrote different ids.")
    seconds = {who: statistics.median(one.seconds for one in own) for who, own in runs.items()}
    print(f"{size:.1f} MB of text; all wrote the same ids.\n")
    print("| who | seconds | CPU seconds | MB/s | times datatrove | peak GB |")
    print("|---|--:|--:|--:|--:|--:|")
    for who, own in runs.items():
        cpu = statistics.median(one.cpu_seconds for one in own)
        peak = statistics.median(one.peak_bytes for one in own) / 1e9
        ratio = next(iter(seconds.values())) / seconds[who]
        print(
            f"| {who} | {seconds[who]:.1f} | {cpu:.1f} | {size / seconds[who]:.1f} "
            f"| {ratio:.1f} | {peak:.2f} |"
        )


if __name__ == "__main__":
    main()
