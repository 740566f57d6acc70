"""Settings of the step `tokenize`."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from shardwright.config.base import Count, ModelName, ModelRef, Name, mistake
from shardwright.config.step import StepSettings

FOR_BATCHES = ("target", "max_length", "min_length", "batch_size", "decoder_start_id")
BATCH_LIBRARIES = ("tokenizers", "transformers")


class Tokenize(StepSettings):
    """Tokenises text and packs it into padded batches, each of which is one stored sample.
    Numeric columns go along; all others are left behind. With `documents`, samples stay whole."""

    version = 2
    parallel = True
    mb_per_second = 0.5

    model: ModelName = "google-t5/t5-small"
    """A Hugging Face tokenizer, by hub name or folder."""
    revision: Name | None = None
    """A branch, tag or commit of that model on the hub."""
    input: Name | None = None
    """The text column that becomes `input_ids` and `attention_mask`. By default it is `input`,
    or with `documents` it is `text`."""
    documents: bool = False
    """Each sample gains `input_ids`: the ids of its whole text, and then the end id. There is no
    padding, batch or length limit."""
    end_token: Name | None = None
    """With `documents`, the token that ends each. By default the one that the model names."""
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
    def code(self) -> str:  # type: ignore[override]
        if self.documents:
            return "shardwright.steps.tokenize.documents:DocumentsStep"
        return "shardwright.steps.tokenize.batches:TokenizeStep"

    @property
    def libraries(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("tokenizers",) if self.documents else BATCH_LIBRARIES

    @property
    def packs(self) -> bool:  # type: ignore[override]
        return not self.documents

    def models(self) -> list[ModelRef]:
        return [ModelRef(self.model, self.revision, weights=False, as_saved=self.documents)]

    def cache_key_fields(self, *leave_out: str) -> Any:
        return super().cache_key_fields(
            *leave_out, *(FOR_BATCHES if self.documents else ["documents"])
        )

    @model_validator(mode="after")
    def _keys_agree(self) -> "Tokenize":
        for key in FOR_BATCHES:
            if self.documents and key in self.model_fields_set:
                raise mistake(key, "is for batches, and does nothing with `documents`. Remove it.")
        if self.end_token and not self.documents:
            raise mistake("end_token", "needs `documents: true`. Set that, or remove it.")
        if self.min_length > self.max_length:
            raise mistake("min_length", f"is above `max_length`, {self.max_length}. Lower it.")
        return self
