"""`dedup.near` on clustered vectors with planted copies: python -m benchmarks.near_duplicates"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Measure, call, snakemake

SIZE, CLUSTERS, ROWS_AN_INPUT = 512, 1000, 10_000
COPIES = 0.05


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def write_inputs(count: int, near: float) -> None:
    """As with CLIP, any two vectors have a cosine of about 0.4, and two of one cluster 0.7.
    Clusters differ in size a thousandfold. A copy's cosine lies evenly between `near` and 1."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    chance = np.random.default_rng(0)

    def directions(rows: int) -> np.ndarray:
        return _unit(chance.standard_normal((rows, SIZE), np.float32))

    centres = 0.4**0.5 * directions(1) + 0.3**0.5 * directions(CLUSTERS)
    weights = 1 / np.arange(1, CLUSTERS + 1)
    copies = int(ROWS_AN_INPUT * COPIES)
    Path("raw").mkdir()
    for number in range(count // ROWS_AN_INPUT):
        clusters = chance.choice(CLUSTERS, ROWS_AN_INPUT - copies, p=weights / weights.sum())
        originals = _unit(centres[clusters] + 0.3**0.5 * directions(len(clusters)))
        copied, aside = originals[:copies], directions(copies)
        aside = _unit(aside - copied * (aside * copied).sum(axis=1, keepdims=True))
        cosines = chance.uniform(near + 1e-5, 1, (copies, 1)).astype(np.float32)
        vectors = np.concatenate([originals, cosines * copied + (1 - cosines**2) ** 0.5 * aside])
        ids = [f"{number}-{row}" for row in range(len(originals))]
        ids += [f"copy of {key}" for key in ids[:copies]]
        column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), SIZE)
        table = pa.table({"id": ids, "vector": column})
        pq.write_table(table, f"raw/{number}.parquet", use_dictionary=False, compression="none")


def show(what: str, measured: Measure) -> None:
    figures = f"{measured.seconds:.0f} | {measured.cpu_seconds:.0f}"
    print(f"| {what} | {figures} | {measured.peak_bytes / 1e9:.2f} |", flush=True)


def run(count: int, near: float, folder: Path) -> None:
    import pyarrow.parquet as pq

    call("near_duplicates", f"write_inputs({count}, {near})", folder)
    dataset = {
        "source": {"format": "parquet", "files": "raw/*.parquet", "key_column": "id"},
        "dedup": {"column": "vector", "near": near},
        "output": {"format": "webdataset", "members": {"txt": "id"}},
    }
    print("| what | seconds | CPU seconds | peak GB |\n|---|--:|--:|--:|")
    show(f"building {count:,} vectors", snakemake(folder, dataset))
    dropped = pq.read_table(folder / "results/bench/dropped.parquet").to_pylist()
    found = sum(row["key"] == f"copy of {row['match_key']}" for row in dropped)
    print(f"\nFound {found:,} of {count * COPIES:,.0f} copies ({found / count / COPIES:.2%}),")
    print(f"and dropped {len(dropped) - found:,} others.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--near", type=float, default=0.95)
    parser.add_argument("--scratch", type=Path, help="where to write; needs 7 GB a million")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
        run(arguments.count, arguments.near, Path(folder))


if __name__ == "__main__":
    main()
