"""Hugging Face tokenizers that give `AutoTokenizer`'s ids without its seconds of start-up.

A model's own `tokenizer.json` will not do, because `transformers` rebuilds or patches it when
loading. So the job that fetches a model saves what `AutoTokenizer` made of it.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from itertools import takewhile
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.samples.nested import lists_of
from shardwright.steps.tokenize.settings import BATCH_LIBRARIES
from shardwright.util.errors import BuildError
from shardwright.util.files import read_json_object, write_json

Encode = Callable[[pa.Array], pa.Array]
"""From texts to lists of ids."""

ID_LISTS = pa.list_(pa.int32())
BACKEND, PROPERTIES = "backend.json", "tokenizer-facts.json"
"""Both lie beside the model's folder, in its cache entry."""
CHARACTER_MAPS = ("Precompiled", "BertNormalizer")
SPACE_CUTTERS = ("WhitespaceSplit", "Whitespace", "BertPreTokenizer")
REMEMBERED_CHARACTERS = 1 << 20
"""The words of so many take about 40 MB with their ids."""
PROBES = [
    " Ann's  cafe took <extra_id_0> $4.50 [SEP]. ",
    "",
    " Ann's  café took $4.50\ton 3\xa0May.\n",
    "<extra_id_0> ﬁve <s> [SEP] Привет 東京 🙂",
]


@dataclass(frozen=True)
class Tokenizer:
    encode: Encode
    encode_targets: Encode
    pad_id: int | None
    end_id: int | None


@dataclass(frozen=True)
class ChatTokenizer:
    backend: Any
    templates: dict[str, str]
    special_tokens: dict[str, str]
    """By the names that a template knows them by, such as `eos_token`."""
    sanitizes: bool
    """Whether `apply_chat_template` takes a control token within a message for text."""


class BackendProperties(TypedDict):
    """What `AutoTokenizer` knows beyond the saved backend."""

    versions: list[str]
    pad_id: int | None
    end_id: int | None
    split_special_tokens: bool
    words_stand_alone: bool
    chat: dict[str, Any]
    """The fields of `ChatTokenizer` but the first."""


def convert_tokenizer(folder: Path, name: str) -> None:
    """Save the quick form of the tokenizer in `folder`, if it has one."""
    auto = _auto_tokenizer(folder, name)
    if not _is_its_backend(auto):
        return
    try:
        saved = auto.backend_tokenizer.to_str()
    except Exception:  # it has parts written in Python; `tokenizers` has no error class
        return
    folder.with_name(BACKEND).write_text(saved, encoding="utf-8")
    properties: BackendProperties = {
        "versions": _versions(),
        "pad_id": auto.pad_token_id,
        "end_id": auto.eos_token_id,
        "split_special_tokens": auto.split_special_tokens,
        "words_stand_alone": _words_stand_alone(json.loads(saved)),
        "chat": _chat_properties(auto),
    }
    probes = pa.array(PROBES)
    if _from_backend(folder, properties).encode(probes) == _from_auto(auto).encode(probes):
        write_json(folder.with_name(PROPERTIES), properties)


def load_tokenizer(folder: Path, name: str) -> Tokenizer:
    properties = read_json_object(folder.with_name(PROPERTIES))
    if properties and properties["versions"] == _versions():
        return _from_backend(folder, cast(BackendProperties, properties))
    return _from_auto(_auto_tokenizer(folder, name))


def load_chat_tokenizer(folder: Path, name: str) -> ChatTokenizer:
    properties = read_json_object(folder.with_name(PROPERTIES))
    if properties and properties["versions"] == _versions():
        backend = _saved_backend(folder)
        return ChatTokenizer(
            _plain(backend, properties["split_special_tokens"]), **properties["chat"]
        )
    auto = _auto_tokenizer(folder, name)
    if not _is_its_backend(auto):
        raise BuildError(
            f"The tokenizer of '{name}' does not tell where its tokens stand in a text. Name a "
            "model with a plain fast tokenizer."
        )
    backend = _plain(auto.backend_tokenizer, auto.split_special_tokens)
    return ChatTokenizer(backend, **_chat_properties(auto))


def _chat_properties(auto: Any) -> dict[str, Any]:
    templates = auto.chat_template or {}
    return {
        "templates": {"default": templates} if isinstance(templates, str) else templates,
        "special_tokens": auto.special_tokens_map,
        "sanitizes": bool(getattr(auto, "sanitize_control_tokens", False)),
    }


def _versions() -> list[str]:
    """Return the libraries' versions. What other versions saved might give other ids."""
    return [metadata.version(library) for library in BATCH_LIBRARIES]


def _auto_tokenizer(folder: Path, name: str) -> Any:
    from transformers import AutoConfig, AutoTokenizer

    options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    with suppress(OSError, ValueError):  # a tokenizer needs no model, nor one of a known type
        # `transformers` corrects some tokenizers, which it knows by their name on the hub.
        options["config"] = AutoConfig.from_pretrained(folder, **options)
        options["config"].name_or_path = name
    try:
        auto = AutoTokenizer.from_pretrained(folder, **options)
    except Exception as error:  # its loaders raise many kinds
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
    else:
        # Given a config and no vocabulary, it makes a tokenizer that knows no word.
        names = {"tokenizer.json", *auto.vocab_files_names.values()}
        if not auto.vocab_files_names or any((folder / file).exists() for file in names):
            return auto
        cause = f"it has none of {', '.join(sorted(names))}"
    raise BuildError(
        f"`model` holds no usable tokenizer ({cause}). Name a model on the hub, or a folder that "
        "a tokenizer's `save_pretrained` wrote."
    )


def _is_its_backend(auto: Any) -> bool:
    """Whether calling it does nothing but call the `tokenizers` library."""
    from transformers import PreTrainedTokenizerFast as Plain

    return (
        isinstance(auto, Plain)
        and type(auto).__call__ is Plain.__call__
        and type(auto)._encode_plus is Plain._encode_plus
        and not hasattr(auto, "_switch_to_target_mode")
    )


def _words_stand_alone(backend: dict[str, Any]) -> bool:
    """Whether, in plain ASCII, a word has the same ids whatever stands around it. T5 and BERT cut
    at spaces before anything else, while GPT-2 makes the space a part of the next word."""
    splitter = backend["pre_tokenizer"] or {}
    first, *others = splitter.get("pretokenizers") or [splitter]
    return (backend["normalizer"] is None or backend["normalizer"]["type"] in CHARACTER_MAPS) and (
        first.get("type") in SPACE_CUTTERS
        and all(other.get("prepend_scheme") == "always" for other in others)
        and not any(" " in token["content"] for token in backend["added_tokens"])
    )


def _word_by_word(backend: Any) -> Encode:
    """Encode each distinct word once, and remember its ids for the next calls."""
    probe = backend.encode("a")
    lead = sum(takewhile(bool, probe.special_tokens_mask))
    before, after = probe.ids[:lead], backend.encode("").ids[lead:]

    ids: dict[str, list[int]] = {}
    held = 0

    def ids_of(words: list[str]) -> list[list[int]]:
        nonlocal held
        if held > REMEMBERED_CHARACTERS:
            ids.clear()
            held = 0
        new = [word for word in words if word not in ids]
        encodings = backend.encode_batch_fast(new, add_special_tokens=False)
        ids.update((word, encoding.ids) for word, encoding in zip(new, encodings, strict=True))
        held += sum(map(len, new))
        return [ids[word] for word in words]

    def encode(texts: pa.Array) -> pa.Array:
        whole = lists_of(np.ones(len(texts), np.int64), texts)
        split = pc.if_else(pc.ascii_is_printable(texts), pc.split_pattern(texts, " "), whole)
        edges, words = split.offsets.to_numpy(), split.values.dictionary_encode()
        # Two spaces in a row give an empty word, which has no ids.
        table = pa.array([*ids_of(words.dictionary.to_pylist()), before, after], ID_LISTS)
        starts_and_stops = np.repeat(edges, 2)[1:-1]
        special_rows = np.tile([len(table) - 2, len(table) - 1], len(texts))
        pieces = table.take(np.insert(words.indices.to_numpy(), starts_and_stops, special_rows))
        offsets = pieces.offsets.take(edges + 2 * np.arange(len(edges)))
        return pa.ListArray.from_arrays(offsets, pieces.values)

    return encode


def _saved_backend(folder: Path) -> Any:
    import tokenizers

    return tokenizers.Tokenizer.from_file(str(folder.with_name(BACKEND)))


def _plain(backend: Any, split_special_tokens: bool) -> Any:
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = split_special_tokens
    return backend


def _from_backend(folder: Path, properties: BackendProperties) -> Tokenizer:
    backend = _plain(_saved_backend(folder), properties["split_special_tokens"])

    def whole_texts(texts: pa.Array) -> pa.Array:
        encodings = backend.encode_batch_fast(texts.to_pylist())
        return pa.array([encoding.ids for encoding in encodings], ID_LISTS)

    encode = _word_by_word(backend) if properties["words_stand_alone"] else whole_texts
    return Tokenizer(encode, encode, properties["pad_id"], properties["end_id"])


def _from_auto(auto: Any) -> Tokenizer:
    def encoder(side: str) -> Encode:
        def encode(texts: pa.Array) -> pa.Array:
            ids = auto(**{side: texts.to_pylist()}, verbose=False)["input_ids"] if texts else []
            return pa.array(ids, ID_LISTS)

        return encode

    # A translation model has a target side of its own, once it knows the target language.
    target_side = "text_target" if getattr(auto, "tgt_lang", True) else "text"
    return Tokenizer(encoder("text"), encoder(target_side), auto.pad_token_id, auto.eos_token_id)
