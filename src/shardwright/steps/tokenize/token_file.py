"""Runs a model's `tokenizer.json` with the library `tokenizers` alone, in version 0.23 or 1."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from shardwright.storage.cache.models import first_line
from shardwright.util.errors import BuildError
from shardwright.util.files import read_json_object

FILE = "tokenizer.json"
COMPILES = hasattr(tokenizers.Tokenizer, "compile")
"""From version 1, encoding is on what `compile` returns."""


class TokenFile:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            self._backend = _load(folder / FILE)
        except Exception as error:  # `tokenizers` has no error class
            raise BuildError(
                f"`model` holds no usable {FILE} ({first_line(error)}). Name a model on the hub "
                "that has one, or a folder that a fast tokenizer's `save_pretrained` wrote."
            ) from None

    def largest_id(self) -> int:
        return max(self._backend.get_vocab().values())

    def encode(self, texts: list[str]) -> list[NDArray[Any]]:
        """Encode texts without the special tokens that a model would put around a text."""
        if COMPILES:
            encodings = self._backend.encode_batch(texts, add_special_tokens=False)
            return [np.from_dlpack(encoding.ids_dlpack) for encoding in encodings]
        encodings = self._backend.encode_batch_fast(texts, add_special_tokens=False)
        return [np.array(encoding.ids, np.int64) for encoding in encodings]

    def end_id(self, token: str | None) -> int:
        """Return the id of that token, or else of the one that the model's files name."""
        end = token or next(self._declared_ends(), None)
        if end is None:
            raise BuildError("The model names no end token. Set `end_token`, such as `</s>`.")
        token = self._backend.id_to_token(end) if isinstance(end, int) else end
        number = None if token is None else self._backend.token_to_id(token)
        if number is None:
            raise BuildError(f"The tokenizer has no token {end!r}. Set `end_token` to one it has.")
        return number

    def _declared_ends(self) -> Iterator[str | int]:
        for file, key in (
            ("tokenizer_config.json", "eos_token"),
            ("special_tokens_map.json", "eos_token"),
            ("config.json", "eos_token_id"),
        ):
            end = (read_json_object(self._folder / file) or {}).get(key)
            end = end.get("content") if isinstance(end, dict) else end
            if isinstance(end, str | int):
                yield end


def _load(path: Path) -> Any:
    """Load a tokenizer, without any padding or truncation that its file asks for."""
    backend: Any = tokenizers.Tokenizer.from_file(str(path))
    if COMPILES:
        backend.padding = backend.truncation = None
        return backend.compile()
    backend.no_padding()
    backend.no_truncation()
    return backend
