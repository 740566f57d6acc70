"""Sound and video from encoders that are not Shardwright's, and their independent decodes."""

import io
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

SPEECH = Path("/usr/share/sounds/alsa")
"""A voice that names the loudspeakers, from Debian's alsa-utils."""

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the program ffmpeg")
needs_speech = pytest.mark.skipif(not SPEECH.is_dir(), reason="needs Debian's alsa-utils")


def tone(seconds=1, rate=16000, pitch=440):
    return 0.5 * np.sin(2 * np.pi * pitch * np.arange(round(seconds * rate)) / rate)


def sweep(seconds, rate=16000):
    """A rising tone, of which no two stretches are alike."""
    times = np.arange(round(seconds * rate)) / rate
    return 0.4 * np.sin(2 * np.pi * (200 + 800 * times / seconds) * times)


def encoded(values, rate=16000, kind="WAV", subtype=None, **options):
    """A file from libsndfile."""
    file = io.BytesIO()
    soundfile.write(file, values, rate, subtype, format=kind, **options)
    return file.getvalue()


def decoded(data):
    return soundfile.read(io.BytesIO(data))[0]


def ffmpeg(inputs, outputs):
    """Run the program once. `inputs` are files' bytes, or arguments that end in `-i SOURCE`.
    `outputs` maps each name to its options, and the result maps it to its bytes."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["ffmpeg", "-v", "error"]
        for number, given in enumerate(inputs):
            if isinstance(given, bytes):
                Path(folder, f"in{number}").write_bytes(given)
            command += ["-i", f"in{number}"] if isinstance(given, bytes) else given.split()
        for name, options in outputs.items():
            command += [*options.split(), name]
        subprocess.run(command, cwd=folder, check=True)
        return {name: Path(folder, name).read_bytes() for name in outputs}


def sounds_of(files, options=""):
    """The samples of each file, with its channels interleaved."""
    outputs = {str(n): f"-map {n}:a {options} -f f32le" for n in range(len(files))}
    return [np.frombuffer(raw, np.float32) for raw in ffmpeg(files, outputs).values()]


def frames_of(files, width, height):
    """The frames of each file, as a player shows them, in RGB."""
    raw = f"-vsync 0 -s {width}x{height} -pix_fmt rgb24 -f rawvideo"
    made = ffmpeg(files, {str(n): f"-map {n}:v {raw}" for n in range(len(files))})
    shape = -1, height, width, 3
    return [np.frombuffer(raw, np.uint8).reshape(shape).astype(np.int16) for raw in made.values()]
