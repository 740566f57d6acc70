"""Runs a model's `tokenizer.json` with the library `tokenizers` alone, in version 0.23 or 1."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tokenizers
from numpy.typing import NDArray

from shardwright.config.base import portable_model_name
from shardwright.core.samples.notes import Notes
from shardwright.storage.cache.models import first_line
from shardwright.util.errors import BuildError
from shardwright.util.files import digest, read_json_object
from shardwright.util.text import common_length

FILE = "tokenizer.json"
COMPILES = hasattr(tokenizers.Tokenizer, "compile")
"""From version 1, encoding is on what `compile` returns."""
FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
FURTHER_TOKENS = ("additional_special_tokens", "extra_special_tokens")


class TokenFile:
    """A tokenizer with the tokens that the model's other files add, as in `transformers`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._config = self._json("special_tokens_map.json") | {
            key: value for key, value in self._json("tokenizer_config.json").items() if value
        }
        self._splits_special = bool(self._config.get("split_special_tokens"))
        try:
            self._backend = self._load()
        except Exception as error:  # `tokenizers` has no error class
            raise BuildError(
                f"`model` holds no usable {FILE} ({first_line(error)}). Name a model on the hub "
                "that has one, or a folder that a fast tokenizer's `save_pretrained` wrote."
            ) from None

    def largest_id(self) -> int:
        return max(self._backend.get_vocab().values())

    @cached_property
    def vocabulary(self) -> str:
        """A digest of what each id stands for."""
        return digest(sorted(self._backend.get_vocab().items()))

    def noted(self, field: pa.Field, model: str) -> pa.Field:
        """Mark a column as holding this tokenizer's ids."""
        tokenizer = {"name": portable_model_name(model), "vocabulary": self.vocabulary}
        return replace(Notes.of(field), tokenizer=tokenizer).on(field)

    def encode(self, texts: list[str]) -> list[NDArray[Any]]:
        """Encode texts without the special tokens that a model would put around a text."""
        if COMPILES:
            encodings = self._backend.encode_batch(
                texts, add_special_tokens=False, encode_special_tokens=self._splits_special
            )
            return [np.from_dlpack(encoding.ids_dlpack) for encoding in encodings]
        encodings = self._backend.encode_batch_fast(texts, add_special_tokens=False)
        return [np.array(encoding.ids, np.int64) for encoding in encodings]

    def decode(self, ids: Sequence[int]) -> str:
        return self._backend.decode(list(ids), skip_special_tokens=False)

    def start_ids(self) -> list[int]:
        """Return the ids that the tokenizer puts before every text."""
        empty, word = (list(self._backend.encode(text).ids) for text in ("", "a"))
        return empty[: common_length(empty, word)]

    def end_id(self, token: str | None) -> int:
        """Return the id of that token, or else of the one that the model's files name."""
        end = (
            token or self._config.get("eos_token") or self._json("config.json").get("eos_token_id")
        )
        end = end.get("content") if isinstance(end, dict) else end
        if not isinstance(end, str | int):
            raise BuildError("The model names no end token. Set `end_token`, such as `</s>`.")
        token = self._backend.id_to_token(end) if isinstance(end, int) else end
        number = None if token is None else self._backend.token_to_id(token)
        if number is None:
            raise BuildError(f"The tokenizer has no token {end!r}. Set `end_token` to one it has.")
        return number

    def _json(self, file: str) -> dict[str, Any]:
        return read_json_object(self._folder / file) or {}

    def _load(self) -> Any:
        """Load the tokenizer, without any padding or truncation that its file asks for."""
        backend: Any = tokenizers.Tokenizer.from_file(str(self._folder / FILE))
        present = (backend.compile() if COMPILES else backend).get_added_tokens_decoder()
        backend.add_tokens(list(self._declared({token.content for token in present.values()})))
        if COMPILES:
            backend.padding = backend.truncation = None
            return backend.compile()
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = self._splits_special
        return backend

    def _declared(self, present: set[str]) -> Iterator[Any]:
        """Yield the tokens to add: those with an id in its order, and then other special ones."""
        special = [self._config.get(f"{role}_token") for role in ROLES]
        for key in FURTHER_TOKENS:
            further = self._config.get(key, [])
            special += further.values() if isinstance(further, dict) else further
        by_id = self._config.get("added_tokens_decoder") or {
            number: {"content": text, "special": text in special}
            for text, number in self._json("added_tokens.json").items()
            if text not in present
        }
        for number in sorted(by_id, key=int):
            present.add(by_id[number]["content"])
            yield _added_token(by_id[number])
        for token in filter(None, special):
            token = token if isinstance(token, dict) else {"content": token}
            if token["content"] not in present:
                present.add(token["content"])
                yield _added_token(token | {"special": True})


def _added_token(token: dict[str, Any]) -> Any:
    return tokenizers.AddedToken(token["content"], **{f: token[f] for f in FLAGS if f in token})
