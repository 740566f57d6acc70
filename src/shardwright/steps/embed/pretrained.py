"""Loads the pieces of a model from its folder, and refuses what `transformers` would make up."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import transformers

from shardwright.steps.embed.sentences import Sentences
from shardwright.storage.cache.models import first_line
from shardwright.util.errors import BuildError

LOCAL = {"local_files_only": True, "trust_remote_code": False}
BY_FIRST_TOKEN = ("vit", "deit")
"""Their pooler is a layer that most checkpoints never trained."""
IMAGE_MODELS = (
    "dinov2", "dinov2_with_registers", "dinov3_vit", "dinov3_convnext", *BY_FIRST_TOKEN,
    "beit", "convnext", "convnextv2", "resnet", "swin", "swinv2",
)  # fmt: skip


class Pretrained:
    def __init__(self, folder: str, name: str) -> None:
        """`name` is what the user calls the model."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._folder, self._name = folder, name
        self._config = self._load("config", transformers.AutoConfig)
        self.family: str = self._config.model_type
        towers = {"text_config", "vision_config"} <= self._config.sub_configs.keys()
        self.two_towers = towers and ("clip" in self.family or "siglip" in self.family)
        self.sentences = None
        """How a model of text alone makes one vector of a text's many."""
        if self.two_towers or self.family in IMAGE_MODELS:
            return
        if self._config.is_encoder_decoder or not Path(folder, "modules.json").exists():
            raise self._error(f"is of the type '{self.family}', and gives no one vector a sample")
        try:
            self.sentences = Sentences.read(Path(folder))
        except (ValueError, LookupError, TypeError, OSError) as error:
            raise self._error(f"has no usable pooling or prompt ({error})") from None

    def model(self, dtype: Any) -> Any:
        model, loading = self._load(
            "weights", transformers.AutoModel, dtype=dtype, output_loading_info=True
        )
        unused = ("pooler.",) if self.sentences or self.family in BY_FIRST_TOKEN else ()
        if missing := sorted(key for key in loading["missing_keys"] if not key.startswith(unused)):
            # They would be random.
            raise self._error(f"lacks {len(missing)} of its weights, such as '{missing[0]}'")
        return model.eval()

    def image_processor(self) -> Any:
        if self.sentences:
            raise BuildError(f"The model '{self._name}' takes text, and no images.")
        return self._load("image processor", transformers.AutoImageProcessor, backend="pil")

    def tokenizer(self) -> Callable[[list[str]], Any]:
        """Return a function that cuts, spells and pads texts as the model was trained.

        For a sentence model it adds the prompt, and `pooling_mask`: the tokens that are pooled.
        """
        if self.family in IMAGE_MODELS:
            raise BuildError(f"The model '{self._name}' takes images, and no text.")
        # Padding on the left would move a text's positions by the length of others in its batch.
        tokenizer = self._load("tokenizer", transformers.AutoTokenizer, padding_side="right")
        if len(tokenizer) <= 2 * len(tokenizer.all_special_tokens):  # what no files load as
            raise self._error("has no tokenizer files")
        config = self._config.text_config if self.two_towers else self._config
        limits = [getattr(config, "max_position_embeddings", None), tokenizer.model_max_length]
        if self.sentences and self.sentences.max_length:
            limits = [self.sentences.max_length]
        limit = min(filter(None, limits))
        # SigLIP reads its vector off the last position, so the amount of padding matters. Some of
        # its checkpoints name a tokenizer that leaves the case, though all were trained without.
        siglip = "siglip" in self.family
        padding = "max_length" if siglip else "longest"
        lower_case = siglip or (self.sentences and self.sentences.lower_case)

        def tokenize(texts: list[str]) -> Any:
            texts = [text.lower() for text in texts] if lower_case else texts
            return tokenizer(
                texts, padding=padding, truncation=True, max_length=limit, return_tensors="pt"
            )

        if self.sentences is None:
            return tokenize
        prompt, unpooled = self.sentences.prompt, 0
        if prompt and not self.sentences.include_prompt:
            ids = tokenize([prompt]).input_ids[0].tolist()
            unpooled = len(ids) - 1 if ids[-1] in tokenizer.all_special_ids else len(ids)

        def tokenize_with_prompt(texts: list[str]) -> Any:
            tokens = tokenize([prompt + text for text in texts])
            mask = tokens.attention_mask
            tokens["pooling_mask"] = mask * (mask.cumsum(1) > unpooled)
            return tokens

        return tokenize_with_prompt

    def _load(self, piece: str, kind: Any, **options: Any) -> Any:
        try:
            return kind.from_pretrained(self._folder, **LOCAL, **options)
        except Exception as error:  # the loaders raise many kinds
            cause = first_line(error).replace(self._folder, self._name)
            raise self._error(f"has no usable {piece} ({cause})") from None

    def _error(self, problem: str) -> BuildError:
        return BuildError(
            f"The model '{self._name}' {problem}. Give a CLIP or SigLIP model, an image model "
            "such as DINOv2, or a text model of sentence-transformers: from the hub, or as a "
            "folder to which both the model and its processor were saved by `save_pretrained`."
        )
