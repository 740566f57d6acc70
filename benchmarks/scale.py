"""What grows with the number of inputs and samples: python -m benchmarks.scale --help"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import normalization, yfcc14m
from benchmarks.harness import ROOT, Measure, call, check_out, measure, snakemake

INPUTS = 4096
TABLE_ROWS = 14_000_000
PLANNED = (10_000_000, 100_000_000)
SHORT_ROWS = 20_000_000
LINES = 10_000_000
SOURCE = {"format": "parquet", "files": "raw/*.parquet"}


def write_inputs(first: int, count: int, rows: int, width: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    Path("raw").mkdir(exist_ok=True)
    for number in range(first, first + count):
        data = pa.py_buffer(np.random.default_rng(number).bytes(rows * width))
        cells = pa.Array.from_buffers(pa.binary(width), rows, [None, data]).cast(pa.binary())
        pq.write_table(pa.table({"cell": cells}), f"raw/{number}.parquet")


def pretend_converted(samples: int) -> None:
    """Indexes as `convert` writes them for so many images of 50 kB, without the images."""
    import pyarrow as pa

    from shardwright.core.parts.writer import write_arrow
    from shardwright.storage.build import Build
    from shardwright.storage.stage_files import SCAN

    (folder,) = Path("work/bench").resolve().glob("build-*")
    run, rows = Build(folder), -(-samples // INPUTS)
    for number, entry in enumerate(run.load(SCAN)["parts"]):
        if run.cache.lookup(entry):
            continue
        noise = np.random.default_rng(number)
        keys = np.frombuffer(noise.bytes(16 * rows).hex().encode(), "S32")
        content = pa.Array.from_buffers(
            pa.binary(16), rows, [None, pa.py_buffer(noise.bytes(16 * rows))]
        )
        index = {
            "__key__": pa.array(keys).cast(pa.string()),
            "__position__": np.arange(rows),
            "length": noise.integers(60, 140, rows) * 512,
            "content": content,
        }
        data = {"file": "000000.tar", "bytes": 0, "crc32": 0, "sha256": None, "beside": {}}
        chunk = {"data": data, "samples": rows, "full": False}
        with run.cache.create(entry) as draft:
            draft.meta["index"] = write_arrow(draft.folder / "index.arrow", pa.table(index))
            draft.meta.update(read=rows, chunks=[chunk], content=entry, warnings={})


def show(what: str, measured: Measure) -> None:
    times = f"{measured.seconds:.1f} | {measured.cpu_seconds:.1f}"
    print(f"| {what} | {times} | {measured.peak_bytes / 1e9:.2f} |", flush=True)


def many_inputs(folder: Path, count: int, against: list[str], rounds: int) -> None:
    dataset = {"source": SOURCE, "output": {"format": "webdataset", "samples_per_shard": 16}}
    call("scale", f"write_inputs(0, {count}, 10, 100)", folder)
    roots = {f" at {commit}": check_out(commit, folder / commit) for commit in against}
    runs: dict[str, list[Measure]] = defaultdict(list)
    for _ in range(rounds):  # in turns, so that a slow spell falls on all alike
        for who, root in {**roots, "": ROOT}.items():
            build = partial(snakemake, folder, dataset, root=root)
            runs[f"{count:,} small inputs{who}: first build"].append(build())
            runs[f"nothing changed{who}"].append(build())
            call("scale", f"write_inputs({count}, 1, 10, 100)", folder)
            runs[f"one input added{who}"].append(build())
            (folder / f"raw/{count}.parquet").unlink()
            subprocess.run(["rm", "-rf", "work", "results", ".snakemake"], cwd=folder, check=True)
    for what, measured in runs.items():
        show(what, sorted(measured, key=lambda run: run.seconds)[rounds // 2])


def planning(folder: Path) -> None:
    call("scale", f"write_inputs(0, {INPUTS}, 1, 1)", folder)
    options = {"shuffle": True, "dedup": "content", "split": {"validation": 0.01}}
    dataset = {"source": SOURCE, "output": {"format": "webdataset"}, **options}
    for samples in PLANNED:
        shutil.rmtree(folder / "work", ignore_errors=True)
        snakemake(folder, dataset, "--until", "scan")
        call("scale", f"pretend_converted({samples})", folder)
        (run,) = folder.glob("work/bench/build-*")
        job = [sys.executable, ROOT / "scripts/job.py", "drop_to_factor", run, "--threads", "2"]
        what = f"planning {samples:,} samples with `shuffle`, `dedup` and `split`"
        show(what, measure(job, folder))


def write_short_rows() -> None:
    with open("rows.csv", "w") as file:
        file.write("id,text\n")
        file.writelines(f"{row},a short row {row % 19_000_001}\n" for row in range(SHORT_ROWS))


def short_rows(folder: Path) -> None:
    call("scale", "write_short_rows()", folder)
    dataset = {"source": {"format": "csv", "files": "rows.csv"}, "output": {"format": "parquet"}}
    show(f"a whole build of {SHORT_ROWS:,} short rows", snakemake(folder, dataset))
    options = {"shuffle": True, "dedup": {"column": "text"}, "split": {"validation": 0.01}}
    show("with `shuffle`, `dedup` and `split`", snakemake(folder, dataset | options))


def long_input(folder: Path) -> None:
    dataset = {"source": SOURCE, "output": {"format": "webdataset"}}
    for rows in (100_000, 1_000_000):
        for made in ("work", "results"):
            shutil.rmtree(folder / made, ignore_errors=True)
        call("scale", f"write_inputs(0, 1, {rows}, 1000)", folder)
        snakemake(folder, dataset, "--until", "scan")
        (run,) = folder.glob("work/bench/build-*")
        measured = measure([sys.executable, ROOT / "scripts/job.py", "convert", run], folder)
        show(f"converting one input of {rows:,} rows of 1 kB", measured)


def long_text(folder: Path) -> None:
    call("normalization", "make_inputs(0)", folder)
    first, second = sorted((folder / "raw").iterdir())
    text = second.read_bytes()
    second.unlink()
    with first.open("ab") as file:
        file.writelines([text] * (LINES // text.count(b"\n")))
    measured = snakemake(folder, normalization.BENCHMARK.dataset)
    show(f"one `google_tn` file of {LINES:,} lines", measured)


def long_table(folder: Path) -> None:
    call("yfcc14m", "make_inputs(0)", folder)
    with (folder / "raw/captions.tsv").open("a") as file:
        file.writelines(
            f"fff/{row % 4096:03x}/{row:032x}.jpg\tA photograph of the view from place {row}\n"
            for row in range(TABLE_ROWS)
        )
    measured = snakemake(folder, yfcc14m.BENCHMARK.dataset)
    show(f"two zips and a table of {TABLE_ROWS:,} captions", measured)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", help="by default all")
    parser.add_argument("--inputs", type=int, default=INPUTS, help="for many_inputs")
    parser.add_argument("--against", nargs="+", default=[], help="commits to race in many_inputs")
    parser.add_argument("--runs", type=int, default=3, help="of many_inputs, for its medians")
    given = parser.parse_args()
    many = partial(many_inputs, count=given.inputs, against=given.against, rounds=given.runs)
    cases = {"many_inputs": many}
    others = (planning, short_rows, long_input, long_text, long_table)
    cases |= {case.__name__: partial(case) for case in others}
    print("| what | seconds | CPU seconds | peak GB |\n|---|--:|--:|--:|")
    for name in given.cases or cases:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name](Path(scratch))
