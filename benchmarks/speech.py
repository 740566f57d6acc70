"""2 hours of MP3 in clips of 3 to 8 s, as Common Voice has them, to 16 kHz FLAC in WebDataset."""

import csv
import io
import random
import subprocess
import tarfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import CORES, Benchmark

SECONDS, RATE, DIFFERENT = 7200, 48000, 40
VOICE = Path("/usr/share/sounds/alsa")
"""From Debian's alsa-utils."""


def make_inputs(scale: float) -> float:
    import numpy as np
    import soundfile

    voice = np.concatenate([soundfile.read(path)[0] for path in sorted(VOICE.glob("*_*.wav"))])
    generator, clips = random.Random(0), []
    for _ in range(DIFFERENT):
        length, file = round(generator.uniform(3, 8) * RATE), io.BytesIO()
        start = generator.randrange(len(voice) - length)
        soundfile.write(file, voice[start : start + length], RATE, format="MP3")
        clips.append((file.getvalue(), length / RATE))
    Path("raw/clips").mkdir(parents=True)
    lines, total = ["path\tsentence"], 0.0
    while total < SECONDS * scale:
        data, seconds = clips[len(lines) % DIFFERENT]
        Path(f"raw/clips/{len(lines)}.mp3").write_bytes(data)
        lines.append(f"{len(lines)}.mp3\tsentence number {len(lines)}")
        total += seconds
    Path("raw/train.tsv").write_text("\n".join(lines) + "\n")
    return total


def convert(share: int) -> None:
    with open("raw/train.tsv") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))[share::CORES]
    flac = Path(f"out/{share}.flac")  # in a pipe, its header would lack the length
    with tarfile.open(f"out/{share}.tar", "w") as tar:
        for row in rows:
            command = ["ffmpeg", "-nostdin", "-v", "error", "-y", "-i", f"raw/clips/{row['path']}"]
            subprocess.run([*command, *"-ar 16000 -ac 1 -sample_fmt s16".split(), flac], check=True)  # noqa: SIM905
            for ending, data in (("flac", flac.read_bytes()), ("txt", row["sentence"].encode())):
                member = tarfile.TarInfo(f"{Path(row['path']).stem}.{ending}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))


def script() -> None:
    Path("out").mkdir()
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(convert, range(CORES)))


BENCHMARK = Benchmark(
    unit="seconds of sound",
    make_inputs=make_inputs,
    dataset={
        "source": {
            "format": "csv",
            "files": "raw/train.tsv",
            "load": {"audio": "raw/clips/{path}"},
        },
        "steps": [{"audio": {"sample_rate": 16000, "mono": True}}],
        "output": {"format": "webdataset", "members": {"flac": "audio", "txt": "sentence"}},
    },
    script=script,
    script_name="ffmpeg for each clip, 2 processes",
    limit=None,
)
