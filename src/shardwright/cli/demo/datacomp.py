"""Tars of photographs and captions as img2dataset writes them, with the faults of a crawl."""

import io
import tarfile
from pathlib import Path

from PIL import Image

from shardwright.cli.demo import EXAMPLES, put
from shardwright.cli.demo.photos import CAPTIONS, encoded, photograph

TARS = 2
COPIED, LEAKED = "chelsea.png", "rocket.jpg"
TESTED = (LEAKED, "microaneurysms.png")
WRONG_CAPTIONS = {
    "gravel.png": "a red sports car at sunset",
    "clock_motion.png": "two children eating ice cream",
    "cell.png": "click here for cheap flights to Rome",
}


def write(raw: Path) -> None:
    folder = raw / "datacomp"
    samples = {
        Path(name).stem: (_jpeg(photograph(name), 384, 90), caption)
        for name, caption in (CAPTIONS | WRONG_CAPTIONS).items()
    }
    samples["thumbnail"] = _jpeg(photograph(COPIED), 256, 70), "IMG_2041.jpg"
    for number in range(TARS):
        file = io.BytesIO()
        with tarfile.open(fileobj=file, mode="w") as archive:
            for key, (image, caption) in list(samples.items())[number::TARS]:
                for extension, data in {"jpg": image, "txt": caption.encode()}.items():
                    member = tarfile.TarInfo(f"{key}.{extension}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))
        put(folder / "shards" / f"{number:05d}.tar", file.getvalue())
    for name in TESTED:
        put(folder / "eval" / f"{Path(name).stem}.png", encoded(photograph(name), "PNG"))
    put(folder / "vae.py", (EXAMPLES / "vae.py").read_bytes())


def _jpeg(photo: Image.Image, side: int, quality: int) -> bytes:
    photo.thumbnail((side, side))
    return encoded(photo, "JPEG", quality=quality)
