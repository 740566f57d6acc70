"""2 million taxi records in 8 gzipped TFRecord files, to a DatasetDict.

The records are TFX's 15,000 Chicago taxi trips, repeated in a seeded order. Where these are not
beside the checkout, they are synthetic records of the same shape.
"""

import gzip
import random
import struct
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.harness import CORES, ROOT, Benchmark

FILES = 8
TAXI = ROOT.parent / "shared" / "data" / "tfrecord" / "taxi"
TEXTS = ("company", "payment_type", "pickup_census_tract")
FLOATS = (
    "dropoff_census_tract", "dropoff_community_area", "dropoff_latitude", "dropoff_longitude",
    "fare", "pickup_latitude", "pickup_longitude", "tips", "trip_miles", "trip_seconds",
)  # fmt: skip
INTEGERS = {
    "pickup_community_area": 77,
    "trip_start_day": 7,
    "trip_start_hour": 24,
    "trip_start_month": 12,
    "trip_start_timestamp": 1_500_000_000,
}


def payloads(path: Path) -> Iterator[bytes]:
    """As plain scripts read them: without looking at the checksums."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        while header := file.read(12):
            yield file.read(struct.unpack_from("<Q", header)[0])
            file.read(4)


def synthetic_trips() -> Iterator[bytes]:
    from shardwright.formats.tfrecord.writer import example

    chance = random.Random(0)
    for _ in range(15_000):
        yield example(
            {name: chance.randrange(limit) for name, limit in INTEGERS.items()}
            | {name: chance.randrange(300) / 7 for name in FLOATS}
            | dict.fromkeys(TEXTS)
            | {"payment_type": chance.choice(["Cash", "Credit Card"])}
            | {"company": chance.choice([None, "First Synthetic Cab Company", "Invented Taxis"])}
        )


def write_file(number: int, count: int) -> None:
    from shardwright.formats.tfrecord.framing import frame

    real = [payload for path in sorted(TAXI.glob("*.gz")) for payload in payloads(path)]
    records = random.Random(number).choices(list(map(frame, real or synthetic_trips())), k=count)
    with gzip.open(f"raw/data-{number:05d}-of-{FILES:05d}.gz", "wb", compresslevel=6) as file:
        file.write(b"".join(records))


def make_inputs(scale: float) -> float:
    print(f"NOTE the taxi records are {'real' if TAXI.is_dir() else 'synthetic'}")
    count = max(1, round(2_000_000 * scale / FILES))
    Path("raw").mkdir()
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(write_file, range(FILES), [count] * FILES))
    return count * FILES


def rows(paths: list[Path]) -> Iterator[dict[str, Any]]:
    sys.path.append(str(ROOT / "tests"))
    from support.tfrecords import messages

    example = messages()[0]
    for path in paths:
        for payload in payloads(path):
            row = {}
            for name, feature in example.FromString(payload).features.feature.items():
                kind = feature.WhichOneof("kind")
                values = getattr(feature, kind).value if kind else ()
                row[name] = values[0] if values else None
            yield row


def convert(types: dict[str, str]) -> None:
    """The plain script. It is told the types, which it could not infer safely."""
    import datasets

    features = datasets.Features(
        {n: datasets.Image() if t == "image" else datasets.Value(t) for n, t in types.items()}
    )
    with tempfile.TemporaryDirectory(dir=".") as cache:
        train = datasets.Dataset.from_generator(
            rows,
            features,
            cache_dir=cache,
            gen_kwargs={"paths": sorted(Path("raw").iterdir())},
            num_proc=CORES,
        )
        datasets.DatasetDict({"train": train}).save_to_disk("out")


def script() -> None:
    convert(
        dict.fromkeys(TEXTS, "string")
        | dict.fromkeys(FLOATS, "float32")
        | dict.fromkeys(INTEGERS, "int64")
    )


BENCHMARK = Benchmark(
    unit="records",
    make_inputs=make_inputs,
    dataset={
        "source": {"format": "tfrecord", "files": "raw/*"},
        "output": {"format": "huggingface"},
    },
    script=script,
    limit=None,
)
