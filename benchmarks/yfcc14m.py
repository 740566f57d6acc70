"""48 zips of 3,600 JPEGs of 50 kB and one caption table, to shards of 1 GB."""

import csv
import hashlib
import io
import zipfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import CORES, Benchmark

PER_ZIP = 3600
PREFIX = "data/images/"


def make_inputs(scale: float, compression: int = zipfile.ZIP_STORED) -> float:
    from PIL import Image

    noise = np.random.default_rng(0)
    jpegs = []
    for _ in range(64):
        file = io.BytesIO()
        Image.fromarray(noise.integers(0, 256, (250, 330, 3), np.uint8)).save(file, "JPEG")
        jpegs.append(file.getvalue())
    Path("raw").mkdir()
    lines = ["file\tcaption\n"]
    for number in range(max(2, round(48 * scale))):
        with zipfile.ZipFile(f"raw/{number:03x}.zip", "w", compression) as archive:
            for place in range(PER_ZIP):
                key = f"{number:03x}" + hashlib.sha256(b"%d" % place).hexdigest()[:29]
                name, jpeg = f"{key[:3]}/{key[3:6]}/{key}.jpg", jpegs[place % len(jpegs)]
                comment = b"\xff\xfe\x00\x22" + key.encode()  # makes each file distinct
                archive.writestr(PREFIX + name, jpeg[:2] + comment + jpeg[2:])
                lines.append(
                    f"{name}\tA photograph of the view from place {place}, trip {number}\n"
                )
    Path("raw/captions.tsv").write_text("".join(lines))
    return len(lines) - 1


def zips() -> list[Path]:
    return sorted(Path("raw").resolve().glob("*.zip"))


def script() -> None:
    import pandas as pd
    import webdataset

    table = pd.read_csv("raw/captions.tsv", sep="\t", index_col="file")
    Path("out").mkdir()
    with webdataset.ShardWriter("out/%06d.tar", maxcount=100_000, maxsize=1e9) as writer:
        for path in zips():
            with zipfile.ZipFile(path) as archive:
                for name in archive.namelist():
                    caption = table.loc[name.removeprefix(PREFIX)]["caption"]
                    if " " in caption:
                        sample = {"jpg": archive.read(name), "txt": caption}
                        writer.write({"__key__": Path(name).stem, **sample})


@cache
def captions(table: Path) -> dict[str, str]:
    with table.open(newline="") as file:
        return dict(csv.reader(file, delimiter="\t"))


def samples(path: Path) -> Iterator[dict[str, str | bytes]]:
    """What the peers are fed, as quickly as the standard library gives it."""
    table = captions(path.with_name("captions.tsv"))
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if " " in (caption := table[name.removeprefix(PREFIX)]):
                yield {"__key__": Path(name).stem, "jpg": archive.read(name), "txt": caption}


def shard_writer_half(half: int) -> None:
    import webdataset

    with webdataset.ShardWriter(f"out/{half}-%06d.tar", maxcount=100_000, maxsize=1e9) as writer:
        for path in zips()[half::CORES]:
            for sample in samples(path):
                writer.write(sample)


def mds_half(half: int) -> None:
    from streaming import MDSWriter

    columns = {"__key__": "str", "jpg": "bytes", "txt": "str"}
    with MDSWriter(out=f"out/{half}", columns=columns) as writer:
        for path in zips()[half::CORES]:
            for sample in samples(path):
                writer.write(sample)


def shard_writer() -> None:
    Path("out").mkdir()
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(shard_writer_half, range(CORES)))


def mds_writer() -> None:
    from streaming.base.util import merge_index

    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(mds_half, range(CORES)))
    merge_index("out", keep_local=True)


def litdata_optimize() -> None:
    import litdata

    litdata.optimize(samples, zips(), "out", chunk_bytes="64MB", num_workers=CORES)


BENCHMARK = Benchmark(
    unit="images",
    make_inputs=make_inputs,
    dataset={
        "source": {
            "format": "zip",
            "files": "raw/*.zip",
            "key": "stem",
            "table": {"files": "raw/captions.tsv", "key": "file"},
        },
        "steps": [{"min_words": {"column": "caption", "count": 2}}],
        "output": {
            "format": "webdataset",
            "members": {"jpg": "image", "txt": "caption"},
            "bytes_per_shard": "1GB",
            "samples_per_shard": 100_000,
        },
    },
    script=script,
    variants={"shuffled": {"shuffle": True}},
    peers={
        "`ShardWriter`, 2 processes": shard_writer,
        "litdata `optimize`, 2 workers": litdata_optimize,
        "`MDSWriter`, 2 processes": mds_writer,
    },
)
