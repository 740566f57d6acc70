"""Tries a model when it is fetched, so that one of the wrong kind converts nothing.

That job has no torch, so a fault within the weights shows only when `embed` loads them.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

from shardwright.steps.embed.settings import Embed
from shardwright.util.errors import BuildError


def try_model(folder: Path, name: str) -> dict[str, str]:
    """Return why a model takes no `image`, or no `text`. One that takes neither is an error."""
    from shardwright.steps.embed.pretrained import Pretrained

    pretrained, lacks = Pretrained(str(folder), name), {}
    for side, load in {"image": pretrained.image_processor, "text": pretrained.tokenizer}.items():
        try:
            load()
        except BuildError as error:
            lacks[side] = str(error)
    if len(lacks) == 2:
        raise BuildError(lacks["text" if pretrained.sentences else "image"])
    if not any(file.suffix in (".safetensors", ".bin") for file in folder.iterdir()):
        raise BuildError(f"The model '{name}' has no weights for torch. Give another.")
    return lacks


def check_fit(embed: Embed, columns: Collection[str], lacks: Mapping[str, str]) -> None:
    """Refuse settings that ask the model for what `try_model` found it to lack."""
    image = embed.for_columns(columns).image
    if image and "image" in lacks:
        raise BuildError(
            f"{lacks['image']} To embed text alone, set `embed.image: null`, and name the column "
            "as `embed.text`."
        )
    if embed.text and "text" in lacks:
        raise BuildError(f"{lacks['text']} To embed images alone, remove `embed.text`.")
    if embed.image and not image and "image" not in lacks:
        raise BuildError(
            f"There is no column '{embed.image}'. Name the column of images as `embed.image`, or "
            "to embed text alone, set `embed.image: null`."
        )
