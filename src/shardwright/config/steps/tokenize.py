"""Settings of the step `tokenize`."""

from typing import Annotated

from pydantic import Field, model_validator

from shardwright.config.base import Count, ModelName, ModelRef, Name, mistake
from shardwright.config.steps.base import StepSettings


class Tokenize(StepSettings):
    """Tokenises text and packs it into padded batches, each of which is one stored sample.
    Numeric columns go along; all others are left behind."""

    code = "steps.tokenize:TokenizeStep"
    version = 2
    libraries = ("tokenizers", "transformers")
    packs = True
    parallel = True
    mb_per_second = 0.5

    model: ModelName = "google-t5/t5-small"
    """A Hugging Face tokenizer, by hub name or folder."""
    revision: Name | None = None
    """A branch, tag or commit of that model on the hub."""
    input: Name | None = None
    """The text column that becomes `input_ids` and `attention_mask`. By default it is `input`."""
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

    def models(self) -> list[ModelRef]:
        return [ModelRef(self.model, self.revision, weights=False)]

    @model_validator(mode="after")
    def _lengths_agree(self) -> "Tokenize":
        if self.min_length > self.max_length:
            raise mistake("min_length", f"is above `max_length`, {self.max_length}. Lower it.")
        return self
