"""Settings for embedding."""

import os
from typing import Annotated, Literal

from pydantic import model_validator

from shardwright.config.base import Component, Count, Local, ModelName, ModelRef, Name, mistake


class Embed(Component):
    """Adds CLIP or SigLIP vectors to a Lance table."""

    libraries = ("pillow", "transformers")

    model: ModelName = "openai/clip-vit-base-patch32"
    """A CLIP or SigLIP model of `transformers`, by hub name or folder."""
    revision: Name | None = None
    """A branch, tag or commit of that model on the hub."""
    image: Name = "image"
    """The image column."""
    text: Name | None = None
    """A text column. Adds `text_vector` and the image-text cosine `similarity`."""
    device: Annotated[Literal["auto", "cpu", "cuda"], Local()] = "auto"
    """`auto` takes a GPU if this machine has one or, on a cluster, if the profile offers one."""
    dtype: Annotated[Literal["auto", "float32", "float16", "bfloat16"], Local()] = "auto"
    """The model's precision. `auto` is `float16` on a GPU, else `float32`. Vectors are float32."""
    batch_size: Annotated[Count | None, Local()] = None
    """Images in one forward pass. By default 16 on a CPU and 256 on a GPU, where it is halved
    whenever memory runs out."""
    normalize: bool = True
    """Store vectors of length 1. With `false` they are as the model gives them."""

    @model_validator(mode="after")
    def _revision_is_of_the_hub(self) -> "Embed":
        if self.revision and os.path.isdir(self.model):
            raise mistake("revision", f"does nothing for the folder '{self.model}'. Remove it.")
        return self

    def models(self) -> list[ModelRef]:
        return [ModelRef(self.model, self.revision, weights=True)]
