"""Turns a query into a vector, exactly as the rows were."""

from pathlib import Path

from PIL.Image import Image

from shardwright.embed.encoder import Encoder, Vectors
from shardwright.embed.pretrained import Pretrained


def query_vector(query: str | Image, folder: Path, name: str) -> Vectors:
    is_text = isinstance(query, str)
    encoder = Encoder(Pretrained(str(folder), name), text=is_text, image=not is_text)
    if isinstance(query, str):
        return encoder.texts([query])[0]
    return encoder.images([encoder.preprocessor.fit(query)])[0]
