"""Settings for embedding."""

import os
from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import model_validator

from shardwright.config.base import Component, Count, Local, ModelName, ModelRef, Name, mistake


class Embed(Component):
    """Adds a vector of each sample's image or text to a Lance table."""

    version = 5
    libraries = ("pillow", "transformers")

    model: ModelName = "openai/clip-vit-base-patch32"
    """By hub name or folder: CLIP or SigLIP, an image model such as DINOv2, or a text model of
    sentence-transformers. The last must pool by mean, maximum, first or last token, and have no
    `Dense` module."""
    revision: Name | None = None
    """A branch, tag or commit of that model on the hub."""
    image: Name | None = "image"
    """The image column, from which `vector` is made. With `null`, or with a text model and no
    such column, `vector` is made from `text`."""
    text: Name | None = None
    """A text column. Beside an image, it adds `text_vector` and their cosine `similarity`."""
    device: Annotated[Literal["auto", "cpu", "cuda"], Local()] = "auto"
    """`auto` takes a GPU if this machine has one or, on a cluster, if the profile offers one."""
    dtype: Annotated[Literal["auto", "float32", "float16", "bfloat16"], Local()] = "auto"
    """The model's precision. `auto` is `float16` on a GPU, else `float32`. Vectors are float32."""
    batch_size: Annotated[Count | None, Local()] = None
    """Samples in one forward pass. By default 16 on a CPU and 256 on a GPU, where it is halved
    whenever memory runs out."""
    normalize: bool = True
    """Store vectors of length 1. With `false` they are as the model gives them."""

    @model_validator(mode="after")
    def _each_key_acts(self) -> "Embed":
        if self.revision and os.path.isdir(self.model):
            raise mistake("revision", f"does nothing for the folder '{self.model}'. Remove it.")
        if not self.image and not self.text:
            raise mistake("text", "is required without `image`. Name the column to embed.")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it adds."""
        return ("vector", "text_vector", "similarity") if self.image and self.text else ("vector",)

    def for_columns(self, names: Collection[str]) -> "Embed":
        """Unset `image` where that is only the default and there is no such column."""
        if self.text and "image" not in self.model_fields_set and self.image not in names:
            return self.model_copy(update={"image": None})
        return self

    def models(self) -> list[ModelRef]:
        return [ModelRef(self.model, self.revision, weights=True)]
