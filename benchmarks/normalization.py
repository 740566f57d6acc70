"""20 copies of the English test slice of Google's corpus, to tars of tokenised batches.

Where that slice is not beside the checkout, the demo's sentences stand in, and the unit says so.
"""

import io
import pickle
import random
import tarfile
from pathlib import Path
from typing import Any

from benchmarks.harness import CORES, ROOT, Benchmark

SLICE = ROOT.parent / "shared" / "data" / "google_tn" / "output-00099-of-00100"
SLICE_SENTENCES = 7551
MODEL, MAX_LENGTH, BATCH_SIZE, BATCHES_PER_TAR, FACTOR = "google-t5/t5-small", 80, 16, 25, 8

Row = list[str]


def make_inputs(scale: float) -> float:
    from huggingface_hub import snapshot_download

    snapshot_download(MODEL, allow_patterns=["*.json", "*.model"])  # so that nobody waits for it
    if SLICE.exists():
        text = SLICE.read_bytes()
    else:
        from shardwright.cli.demo.normalization import corpus

        text = corpus(0, SLICE_SENTENCES)
    copies = max(2, round(20 * scale))
    Path("raw").mkdir()
    for number in range(copies):
        Path(f"raw/output-{number:05d}-of-00100").write_bytes(text)
    rows = [row for sentence in sentences(Path("raw/output-00000-of-00100")) for row in sentence]
    return copies * sum(spoken not in ("sil", "<self>") for _, _, spoken in rows)


def sentences(path: Path) -> list[list[Row]]:
    found: list[list[Row]] = [[]]
    with path.open(encoding="utf-8") as file:
        for line in file:
            row = line.strip().split("\t")
            if row[0] == "<eos>":
                found.append([])
            else:
                found[-1].append(row)
    return found


def instance(sentence: list[Row], at: int, tokenizer: Any) -> list[list[int]]:
    """As in NeMo, an instance has its own Moses objects and its own calls of the tokenizer."""
    from sacremoses import MosesDetokenizer, MosesPunctNormalizer, MosesTokenizer

    splitter, _, _ = MosesTokenizer("en"), MosesDetokenizer("en"), MosesPunctNormalizer("en")

    def moses(rows: list[Row], field: int) -> list[str]:
        text = " ".join(row[field] for row in rows)
        return splitter.tokenize(text, escape=False, return_str=True).split()

    center, target = moses(sentence[at : at + 1], 1), moses(sentence[at : at + 1], 2)
    left = moses(sentence[max(at - 3, 0) : at], 1)[-3:]
    right = moses(sentence[at + 1 : at + 4], 1)[:3]
    words = ["1", *left, "<extra_id_0>", *center, "<extra_id_1>", *right]
    return [tokenizer(" ".join(text))["input_ids"] for text in (words, center, target)]


def padded(rows: tuple[list[int], ...], pad: int) -> list[list[int]]:
    width = max(map(len, rows))
    return [row + [pad] * (width - len(row)) for row in rows]


def batches_of(path: Path, tokenizer: Any) -> list[bytes]:
    corpus = sentences(path)
    classes = sorted({row[0] for sentence in corpus for row in sentence})
    random.shuffle(corpus)
    kept = []
    for sentence in corpus:
        for at, (kind, _, spoken) in enumerate(sentence):
            if spoken not in ("sil", "<self>"):
                text, center, target = instance(sentence, at, tokenizer)
                if max(len(text), len(target)) <= MAX_LENGTH:
                    kept.append((text, center, target, [classes.index(kind)]))
    batches = []
    for start in range(0, len(kept) - BATCH_SIZE + 1, BATCH_SIZE):
        texts, centers, targets, kinds = zip(*kept[start : start + BATCH_SIZE], strict=True)
        batch = {
            "input_ids": padded(texts, 0),
            "attention_mask": padded(tuple([1] * len(text) for text in texts), 0),
            "input_center": padded(centers, 0),
            "direction": [[1]] * BATCH_SIZE,
            "semiotic_class_id": list(kinds),
            "decoder_input_ids": [[0, *row[:-1]] for row in padded(targets, 0)],
            "labels": padded(targets, -100),
        }
        batches.append(pickle.dumps(batch))
    return batches


def write_tars(name: str, batches: list[bytes]) -> list[bytes]:
    """Returns the batches that fill no tar."""
    full = len(batches) - len(batches) % BATCHES_PER_TAR
    for start in range(0, full, BATCHES_PER_TAR):
        with tarfile.open(f"out/{name}-{start}.tar", "w") as tar:
            for number in range(start, start + BATCHES_PER_TAR):
                member = tarfile.TarInfo(f"{name}-{number}.pkl")
                member.size = len(batches[number])
                tar.addfile(member, io.BytesIO(batches[number]))
    return batches[full:]


def convert(path: Path, tokenizer: Any) -> list[bytes]:
    return write_tars(path.name, batches_of(path, tokenizer))


def script() -> None:
    from joblib import Parallel, delayed
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    Path("out").mkdir()
    paths = sorted(Path("raw").iterdir())
    left_over = Parallel(CORES)(delayed(convert)(path, tokenizer) for path in paths)
    write_tars("rest", [batch for batches in left_over for batch in batches])
    tars = sorted(Path("out").iterdir())
    for tar in tars[len(tars) - len(tars) % FACTOR :]:
        tar.unlink()


BENCHMARK = Benchmark(
    unit="real instances" if SLICE.exists() else "demo instances",
    make_inputs=make_inputs,
    dataset={
        "source": {"format": "google_tn", "files": "raw/output-*", "mode": "tn", "lang": "en"},
        "steps": [
            {"tokenize": {"model": MODEL, "max_length": MAX_LENGTH, "batch_size": BATCH_SIZE}}
        ],
        "output": {
            "format": "webdataset",
            "members": {"pkl": "*"},
            "samples_per_shard": BATCHES_PER_TAR,
            "factor": FACTOR,
        },
    },
    script=script,
    limit=None,
)
