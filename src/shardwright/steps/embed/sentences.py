"""Reads what a sentence-transformers model does around its transformer: prompts and pooling."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from shardwright.util.files import read_json, read_json_object

POOLINGS = {
    "cls_token": "cls",
    "mean_tokens": "mean",
    "max_tokens": "max",
    "lasttoken": "lasttoken",
}
"""By the name of the flag that chose it, before there was one setting for all."""
DOCUMENT_PROMPTS = ("document", "passage", "corpus")
"""What models call the prompt of the texts that are searched."""


@dataclass(frozen=True)
class Sentences:
    pooling: str
    normalize: bool
    max_length: int | None
    lower_case: bool
    prompt: str
    """It is put before each text."""
    query_prompt: str
    include_prompt: bool
    """Whether the prompt's tokens are pooled too."""
    truncate_dim: int | None

    @classmethod
    def read(cls, folder: Path) -> Self:
        modules = read_json(folder / "modules.json")
        kinds = [module["type"].rpartition(".")[2] for module in modules]
        if kinds[:2] != ["Transformer", "Pooling"] or kinds[2:] not in ([], ["Normalize"]):
            raise ValueError(f"its modules are {', '.join(kinds)}")
        pooling = read_json(folder / modules[1]["path"] / "config.json")
        flags = [key.removeprefix("pooling_mode_") for key, on in pooling.items() if on is True]
        modes = [POOLINGS.get(flag, flag) for flag in flags if flag != "include_prompt"]
        mode = pooling.get("pooling_mode") or " and ".join(modes)
        if mode not in POOLINGS.values():
            raise ValueError(f"it pools by {mode or 'nothing'}")
        own = read_json_object(folder / "sentence_bert_config.json") or {}
        model = read_json_object(folder / "config_sentence_transformers.json") or {}
        prompts = {"query": "", "document": ""} | (model.get("prompts") or {})
        default = model.get("default_prompt_name")
        if default is not None and default not in prompts:
            raise ValueError(f"its default prompt '{default}' is not among its prompts")

        def prompt(*names: str) -> str:
            return next(filter(None, map(prompts.get, [*names, default])), "")

        return cls(
            pooling=mode,
            normalize="Normalize" in kinds,
            max_length=own.get("max_seq_length"),
            lower_case=bool(own.get("do_lower_case")),
            prompt=prompt(*DOCUMENT_PROMPTS),
            query_prompt=prompt("query"),
            include_prompt=pooling.get("include_prompt", True),
            truncate_dim=model.get("truncate_dim"),
        )

    def for_queries(self, size: int) -> Self:
        """Switch to the query prompt. A model that cuts vectors cuts them to the table's `size`."""
        cut = size if self.truncate_dim else self.truncate_dim
        return replace(self, prompt=self.query_prompt, truncate_dim=cut)

    def vectors(self, states: Any, mask: Any) -> Any:
        """Pool the states of the tokens in `mask` into one vector a text. Both are tensors."""
        states, real = states.float(), mask.unsqueeze(-1)
        if self.pooling == "mean":
            pooled = (states * real).sum(1) / real.sum(1).clamp(min=1)
        elif self.pooling == "max":
            pooled = states.masked_fill(real == 0, -1e9).amax(1)
        else:
            places = mask.argmax(1) if self.pooling == "cls" else mask.cumsum(1).argmax(1)
            pooled = states[range(len(states)), places]
        if self.normalize:
            pooled = pooled / pooled.norm(dim=1, keepdim=True).clamp(min=1e-12)
        return pooled[:, : self.truncate_dim]
