"""Zips and a caption table laid out as YFCC14M's are, with one download that went wrong."""

import hashlib
import io
import zipfile
from pathlib import Path

from shardwright.cli.demo import put
from shardwright.cli.demo.photos import crops, encoded

ZIPS = 3


def write(raw: Path) -> None:
    samples = [(caption, encoded(photo, "JPEG")) for caption, photo in crops(20)]
    samples.append(("a photograph that was taken down", b"<html>404 Not Found</html>"))
    lines = ["file\tcaption"]
    for number in range(ZIPS):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for place, (caption, data) in enumerate(samples[number::ZIPS]):
                key = f"{number:03x}" + hashlib.sha256(b"%d" % place).hexdigest()[:29]
                path = f"{key[:3]}/{key[3:6]}/{key}.jpg"
                archive.writestr(zipfile.ZipInfo(f"data/images/{path}"), data)
                lines.append(f"{path}\t{caption}")
        put(raw / "yfcc" / f"{number:03x}.zip", file.getvalue())
    put(raw / "yfcc14m_dataset.tsv", "\n".join([*lines, ""]).encode())
