"""Loads the pieces of a model from its folder, and refuses what `transformers` would make up."""

from collections.abc import Callable
from functools import partial
from typing import Any

import transformers

from shardwright.base.errors import BuildError
from shardwright.cache.models import first_line

LOCAL = {"local_files_only": True, "trust_remote_code": False}


class Pretrained:
    def __init__(self, folder: str, name: str) -> None:
        """`name` is what the user calls the model."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._folder, self._name = folder, name
        self._config = self._load("config", transformers.AutoConfig)
        family = self._config.model_type
        two_towers = {"text_config", "vision_config"} <= self._config.sub_configs.keys()
        if not two_towers or not ("clip" in family or "siglip" in family):
            raise self._error(f"is of the type '{family}', not a whole CLIP or SigLIP model")

    def model(self, dtype: Any) -> Any:
        model, loading = self._load(
            "weights", transformers.AutoModel, dtype=dtype, output_loading_info=True
        )
        if missing := sorted(loading["missing_keys"]):  # they would be random
            raise self._error(f"lacks {len(missing)} of its weights, such as '{missing[0]}'")
        return model.eval()

    def image_processor(self) -> Any:
        return self._load("image processor", transformers.AutoImageProcessor, backend="pil")

    def tokenizer(self) -> Callable[[list[str]], Any]:
        """It cuts text to the model's limit, and pads it as the model was trained."""
        tokenizer = self._load("tokenizer", transformers.AutoTokenizer)
        if len(tokenizer) <= 2 * len(tokenizer.all_special_tokens):  # what no files load as
            raise self._error("has no tokenizer files")
        limit = min(self._config.text_config.max_position_embeddings, tokenizer.model_max_length)
        # SigLIP reads its vector off the last position, so the amount of padding matters.
        padding = "max_length" if "siglip" in self._config.model_type else "longest"
        return partial(
            tokenizer, padding=padding, truncation=True, max_length=limit, return_tensors="pt"
        )

    def _load(self, piece: str, kind: Any, **options: Any) -> Any:
        try:
            return kind.from_pretrained(self._folder, **LOCAL, **options)
        except Exception as error:  # the loaders raise many kinds
            cause = first_line(error).replace(self._folder, self._name)
            raise self._error(f"has no usable {piece} ({cause})") from None

    def _error(self, problem: str) -> BuildError:
        return BuildError(
            f"The model '{self._name}' {problem}. Give a CLIP or SigLIP model from the hub, or a "
            "folder to which both the model and its processor were saved by `save_pretrained`."
        )
