"""Hugging Face models as cache entries, so that only one local job needs the network."""

import os
from dataclasses import astuple
from pathlib import Path

from shardwright.config.base import ModelRef
from shardwright.storage.cache.entries import Cache, Draft, entry_name
from shardwright.util.errors import BuildError
from shardwright.util.files import digest, input_stamp, sha256_file, stamps

SMALL_FILES = ["*.json", "*.model", "*.txt", "*.spm", "*.codes", "*.tiktoken", "*.jinja"]
POOLING = "*Pooling/config.json"
TEMPLATES = "additional_chat_templates/*.jinja"
"""The only files below the top folder that are needed: by sentence-transformers, and for chats."""
LAYOUT = 3
"""Raise this when an entry must hold more."""


def model_entry(model: ModelRef) -> str:
    folder = Path(model.name)
    content = stamps(folder.resolve(), input_stamp) if folder.is_dir() else None
    return entry_name("models", folder.name, LAYOUT, *astuple(model), content)


def model_folder(cache: Cache, model: ModelRef) -> str:
    return str(cache.root / model_entry(model) / "model")


def model_revision(cache: Cache, model: ModelRef) -> str:
    """The hub's commit, or a hash of a local folder's content."""
    return cache.meta(model_entry(model))["revision"]


def fetch_model(model: ModelRef, draft: Draft) -> None:
    """Fill the entry with links, which the cache follows to see that the files are still there."""
    local = os.path.isdir(model.name)
    source = Path(model.name).resolve() if local else download(model)
    (draft.folder / "model").mkdir()
    for file in _files(source):
        if local or any(file.match(pattern) for pattern in SMALL_FILES) or model.weights:
            link = draft.folder / "model" / file.relative_to(source)
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(file.resolve())
    draft.meta["revision"] = folder_revision(source) if local else source.name


def folder_revision(folder: Path) -> str:
    return digest([(file.name, sha256_file(file)) for file in _files(folder)])


def _files(folder: Path) -> list[Path]:
    paths = (*folder.iterdir(), *folder.glob(POOLING), *folder.glob(TEMPLATES))
    return sorted(path for path in paths if path.is_file())


def first_line(error: Exception) -> str:
    """An error's first line. Hugging Face's go on with advice for programmers."""
    return str(error).strip().partition("\n")[0]


def download(model: ModelRef) -> Path:
    """Download a model, and return its folder in the hub's cache, named by its commit."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    def snapshot(patterns: list[str], ignore: str | None = "*/*") -> Path:
        return Path(
            snapshot_download(
                model.name, revision=model.revision, allow_patterns=patterns, ignore_patterns=ignore
            )
        )

    disable_progress_bars()
    try:
        folder = snapshot([*SMALL_FILES, "model*.safetensors"] if model.weights else SMALL_FILES)
        if model.weights and not any(folder.glob("model*.safetensors")):
            folder = snapshot(["pytorch_model*.bin"])
        if model.weights and (folder / "modules.json").exists():
            folder = snapshot([POOLING], ignore=None)
        if not model.weights and (folder / "chat_template.jinja").exists():
            folder = snapshot([TEMPLATES], ignore=None)
    except Exception as error:  # the hub's client raises many kinds
        raise BuildError(
            f"The model '{model.name}' is no folder, and the Hugging Face hub did not give it "
            f"({type(error).__name__}: {first_line(error)}). Check the name, or "
            "download it elsewhere and set `model` to its folder."
        ) from None
    return folder
