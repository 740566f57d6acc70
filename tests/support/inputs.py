"""Makes small input files. The same arguments give the same bytes."""

import io
import random
import wave
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image


def image(seed, kind="JPEG", size=(24, 16)):
    pixels = random.Random(str(seed)).randbytes(size[0] * size[1] * 3)
    file = io.BytesIO()
    Image.frombytes("RGB", size, pixels).save(file, kind)
    return file.getvalue()


def sound(seed, rate=16000, seconds=0.1, channels=1):
    """A WAV file of noise."""
    file = io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((channels, 2, rate, 0, "NONE", ""))
        out.writeframes(random.Random(str(seed)).randbytes(2 * channels * round(rate * seconds)))
    return file.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_zip(path, members, compression=zipfile.ZIP_STORED):
    """`members` is a dict or a list of (name, bytes)."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items() if isinstance(members, dict) else members:
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return write(path, file.getvalue())


def write_parquet(path, columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return write(path, file.getvalue())


def write_tsv(path, header, rows):
    return write(path, "".join("\t".join(map(str, row)) + "\n" for row in [header, *rows]))
