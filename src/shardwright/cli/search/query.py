"""Turns a query into a vector, by the model that embedded the rows."""

from pathlib import Path

from PIL.Image import Image

from shardwright.steps.embed.encoder import Encoder, Vectors
from shardwright.steps.embed.pretrained import Pretrained


def query_vector(query: str | Image, folder: Path, name: str, size: int) -> Vectors:
    """Embed a text or an image. `size` is that of the table's vectors."""
    is_text, pretrained = isinstance(query, str), Pretrained(str(folder), name)
    if pretrained.sentences:
        pretrained.sentences = pretrained.sentences.for_queries(size)
    encoder = Encoder(pretrained, text=is_text, image=not is_text)
    if isinstance(query, str):
        return encoder.texts([query])[0]
    return encoder.images([encoder.preprocessor.fit(query)])[0]
