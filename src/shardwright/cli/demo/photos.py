"""Real photographs, from the scikit-image wheel. All are CC0 or in the public domain."""

import importlib.util
import io
import random
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

CAPTIONS = {
    "chelsea.png": "a tabby cat with green eyes",
    "coffee.png": "a cup of coffee on a saucer",
    "rocket.jpg": "a rocket on its launch pad",
    "astronaut.png": "an astronaut in an orange suit",
    "camera.png": "a man with a camera on a tripod",
    "horse.png": "the silhouette of a horse",
    "brick.png": "a brick wall",
    "grass.png": "grass",
    "retina.jpg": "the retina of a human eye",
    "hubble_deep_field.jpg": "galaxies in deep space",
}


def photograph(name: str) -> Image.Image:
    package = importlib.util.find_spec("skimage")
    if package is None or package.origin is None:
        raise ModuleNotFoundError(name="skimage")
    return Image.open(Path(package.origin).parent / "data" / name).convert("RGB")


def crops(rounds: int, side: int = 256) -> Iterator[tuple[str, Image.Image]]:
    """The caption and a seeded square crop of each photograph, `rounds` times over."""
    photos = {text: photograph(name) for name, text in CAPTIONS.items()}
    rng = random.Random(0)
    for _ in range(rounds):
        for caption, photo in photos.items():
            size = int(min(photo.size) * rng.uniform(0.75, 1))
            left, top = (int((edge - size) * rng.uniform(0.3, 0.7)) for edge in photo.size)
            yield caption, photo.resize((side, side), box=(left, top, left + size, top + size))


def encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()
