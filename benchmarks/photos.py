"""2,400 JPEGs of 2048 x 1536 in 4 zips, shrunk to a shorter side of 256, to WebDataset."""

import io
import random
import tarfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import TypeVar

from benchmarks.harness import CORES, Benchmark

T = TypeVar("T")

SIZE, SIDE, QUALITY, ZIPS = (2048, 1536), 256, 95, 4


def photographs(kind: str, size: tuple[int, int]) -> list[bytes]:
    """Mosaics of real photographs, so that they have a photograph's detail at any size."""
    from PIL import Image

    from shardwright.cli.demo.photos import crops

    tiles, found = [photo for _, photo in crops(2, 512)], []
    for first in range(len(tiles)):
        image, file = Image.new("RGB", size), io.BytesIO()
        corners = [(x, y) for x in range(0, size[0], 512) for y in range(0, size[1], 512)]
        for number, corner in enumerate(corners, first):
            image.paste(tiles[number % len(tiles)], corner)
        image.save(file, kind, quality=90)
        found.append(file.getvalue())
    return found


def repeated(photos: list[T], count: int, seed: int) -> list[T]:
    """Repeat photographs in a shuffled order: inputs with the same images are embedded once."""
    return random.Random(seed).sample(list(islice(cycle(photos), count)), count)


def make_inputs(scale: float) -> float:
    return write_jpegs(SIZE, ZIPS, max(1, round(600 * scale)))


def write_jpegs(size: tuple[int, int], zips: int, count: int) -> int:
    """Write zips of `count` photographs each to `raw/`, and return the total."""
    photos = photographs("JPEG", size)
    Path("raw").mkdir()
    for number in range(zips):
        with zipfile.ZipFile(f"raw/{number}.zip", "w") as archive:
            for place, photo in enumerate(repeated(photos, count, seed=number)):
                archive.writestr(f"{number}-{place}.jpg", photo)
    return zips * count


def shrink(path: Path) -> None:
    import cv2
    import numpy as np

    cv2.setNumThreads(1)
    with zipfile.ZipFile(path) as archive, tarfile.open(f"out/{path.stem}.tar", "w") as tar:
        for name in archive.namelist():
            image = cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), cv2.IMREAD_COLOR)
            factor = SIDE / min(image.shape[:2])
            image = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
            data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1]
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))


def script() -> None:
    Path("out").mkdir()
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(shrink, sorted(Path("raw").iterdir())))


BENCHMARK = Benchmark(
    unit="images",
    make_inputs=make_inputs,
    dataset={
        "source": {"format": "zip", "files": "raw/*.zip"},
        "steps": [{"images": {"resize": SIDE, "quality": QUALITY}}],
        "output": {"format": "webdataset"},
    },
    script=script,
    script_name="OpenCV, 2 processes",
    limit=None,
)
