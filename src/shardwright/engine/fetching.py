"""Makes a model's cache entry."""

from shardwright.cache.entries import Cache
from shardwright.cache.models import fetch_model, model_entry
from shardwright.config.base import ModelRef
from shardwright.steps.tokenizer import convert_tokenizer


def make_model(cache: Cache, model: ModelRef) -> None:
    with cache.create(model_entry(model)) as draft:
        fetch_model(model, draft)
        if not model.weights:
            convert_tokenizer(draft.folder / "model")
