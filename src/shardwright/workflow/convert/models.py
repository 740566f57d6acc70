"""Makes a model's cache entry."""

from collections.abc import Callable
from pathlib import Path

from shardwright.config.base import ModelRef
from shardwright.steps.tokenize.tokenizer import convert_tokenizer
from shardwright.storage.cache.entries import Cache
from shardwright.storage.cache.models import fetch_model, model_entry


def make_model(
    cache: Cache, model: ModelRef, trial: Callable[[Path, str], dict[str, str]] | None = None
) -> None:
    """Fetch a model into the cache. `trial` tells what one with weights lacks, or refuses it."""
    with cache.create(model_entry(model)) as draft:
        fetch_model(model, draft)
        if not (model.weights or model.as_saved):
            convert_tokenizer(draft.folder / "model", model.name)
        elif model.weights and trial:
            draft.meta["lacks"] = trial(draft.folder / "model", model.name)
