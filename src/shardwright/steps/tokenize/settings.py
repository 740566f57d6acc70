"""Settings of the step `tokenize`."""

import os
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field, model_validator

from shardwright.config.base import Count, Local, ModelName, ModelRef, Name, Names, mistake
from shardwright.config.step import StepSettings

KEYS = {
    "batches": ("input", "target", "max_length", "min_length", "batch_size", "decoder_start_id"),
    "documents": ("documents", "input", "start_token", "end_token"),
    "chat": ("chat", "template"),
}
"""The keys that each way to tokenise goes by."""
BATCH_LIBRARIES = ("tokenizers", "transformers")


class Tokenize(StepSettings):
    """Tokenises text and packs it into padded batches, each of which is one stored sample.
    Numeric columns go along; all others are left behind. With `documents` or `chat`, samples
    stay whole."""

    version = 4
    parallel = True
    mb_per_second = 0.5

    model: ModelName = "google-t5/t5-small"
    """A Hugging Face tokenizer, by hub name or folder. With `documents` or `chat`, it needs a
    `tokenizer.json`."""
    revision: Name | None = None
    """A branch, tag or commit of that model on the hub."""
    input: Name | None = None
    """The text column that becomes `input_ids` and `attention_mask`. By default it is `input`,
    or with `documents` it is `text`."""
    documents: bool = False
    """Each sample gains `input_ids`: the ids of its whole text, and then the end id. There is no
    padding, batch or length limit."""
    start_token: bool = True
    """With `documents`, whether each begins with the start token, if the tokenizer adds one."""
    end_token: Name | None = None
    """With `documents`, the token that ends each. By default the one that the model names."""
    chat: Annotated[Names, Field(min_length=1)] | None = None
    """The column of chats, or the columns of a prompt and then its reply. Each sample gains
    `input_ids` by the model's chat template, and `labels`, -100 outside the assistant's turns."""
    template: Annotated[Name | None, Local(os.path.basename)] = None
    """With `chat`, a Jinja file to use in place of the model's own chat template."""
    target: Name | None = None
    """The text column that becomes `labels` and `decoder_input_ids`. When `input` is not set
    either, it is the column `target` if there is one."""
    max_length: Count = 80
    """A sample whose input or target has more ids, special tokens included, is filtered out."""
    min_length: Count = 1
    """A sample whose input or target has fewer ids, special tokens included, is filtered out."""
    batch_size: Count = 16
    """Rows in a batch. The rows that do not fill an input's last batch are filtered out."""
    decoder_start_id: Annotated[int, Field(strict=True, ge=0)] | None = None
    """The first id of each row of `decoder_input_ids`. By default the pad id, as for T5."""

    @property
    def mode(self) -> str:
        return "chat" if self.chat else "documents" if self.documents else "batches"

    @property
    def code(self) -> str:  # type: ignore[override]
        return {
            "batches": "shardwright.steps.tokenize.batches:TokenizeStep",
            "documents": "shardwright.steps.tokenize.documents:DocumentsStep",
            "chat": "shardwright.steps.tokenize.chats:ChatStep",
        }[self.mode]

    @property
    def libraries(self) -> tuple[str, ...]:  # type: ignore[override]
        if self.documents:
            return ("tokenizers",)
        return (*BATCH_LIBRARIES, "jinja2") if self.chat else BATCH_LIBRARIES

    @property
    def packs(self) -> bool:  # type: ignore[override]
        return self.mode == "batches"

    def models(self) -> list[ModelRef]:
        return [ModelRef(self.model, self.revision, weights=False, as_saved=self.documents)]

    def tokenizers(self) -> list[ModelRef]:
        return [] if self.packs else self.models()

    def sidecars(self, input_folders: Iterable[str]) -> list[str]:
        return [os.path.expanduser(self.template)] if self.template else []

    def cache_key_fields(self, *leave_out: str) -> Any:
        unused = {key for keys in KEYS.values() for key in keys} - set(KEYS[self.mode])
        return super().cache_key_fields(*leave_out, *unused)

    @model_validator(mode="after")
    def _keys_agree(self) -> "Tokenize":
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        given -= set(KEYS[self.mode]) if self.documents else {"documents", *KEYS[self.mode]}
        for mode, keys in KEYS.items():
            for key in sorted(given.intersection(keys)):
                if self.mode != "batches":
                    raise mistake(key, f"does nothing with `{self.mode}`. Remove it.")
                needed = "documents: true" if mode == "documents" else mode
                raise mistake(key, f"needs `{needed}`. Set that, or remove it.")
        if self.min_length > self.max_length:
            raise mistake("min_length", f"is above `max_length`, {self.max_length}. Lower it.")
        return self
