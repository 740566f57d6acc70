"""The step `tokenize` with `chat`."""

import json
import re
from bisect import bisect_left, bisect_right
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.config.step import IDS, IGNORED_LABEL, LABELS
from shardwright.core.bounds import Bounds
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.columns import Wanted
from shardwright.core.step import Step
from shardwright.steps.rowwise import Dropped, drop_each, in_pieces
from shardwright.steps.tokenize.documents import TEXT_BYTES_A_THREAD
from shardwright.steps.tokenize.messages import BESIDE, PAIRS, BadChat, Chat, ChatColumns
from shardwright.steps.tokenize.settings import Tokenize
from shardwright.steps.tokenize.token_file import TokenFile
from shardwright.steps.tokenize.tokenizer import ChatTokenizer, load_chat_tokenizer
from shardwright.steps.tokenize.turns import Text, TurnFinder
from shardwright.util.errors import BuildError

TOKENS = pa.list_(pa.int32())
ROWS_AT_ONCE = 1024
NOTHING = Dropped("filtered", "nothing to learn (no reply of the assistant)")


class ChatStep(Step[Tokenize]):
    def needs(self, wanted: Wanted) -> Wanted:
        named = {*self._names, *PAIRS.get(self._names[0], ()), *BESIDE}
        return None if wanted is None else wanted - {IDS, LABELS} | named

    def output_schema(self, schema: pa.Schema, sample: object) -> pa.Schema:
        ChatColumns(self._names, schema)
        for name in (IDS, LABELS):
            if name in schema.names:
                raise BuildError(
                    f"it makes a column '{name}'. `rename` the one that is there first."
                )
        self._finders  # noqa: B018  (a bad template is refused before any conversion)
        ids = TokenFile(self._folder).noted(pa.field(IDS, TOKENS), self.settings.model)
        return columns.with_bookkeeping(
            [*columns.user_fields(schema), ids, pa.field(LABELS, TOKENS)]
        )

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        pieces = [self._encoded(piece, ledger) for piece in in_pieces([batch], ROWS_AT_ONCE)]
        return pa.concat_batches([columns.empty_batch(self.schema), *pieces])

    def _encoded(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        reader = ChatColumns(self._names, batch.schema)
        texts, drops = [], {}
        for number, row in enumerate(reader.rows(batch)):
            try:
                chat = reader.chat(row)
                text = self._text(chat) if chat.teaches else None
            except BadChat as error:
                drops[number] = Dropped("rejected", str(error))
                continue
            if text and text.trained:
                texts.append(text)
            else:
                drops[number] = NOTHING
        ledger.warn(
            "The chat template leaves a message, or a part such as its reasoning, out of {n} "
            "<chat|chats>. If it is needed, give another `template`.",
            sum(not text.whole for text in texts),
        )
        batch = drop_each(batch, drops, ledger)

        ids, labels = [], []
        sizes = np.array([len(text.text) for text in texts], np.int64)
        for start, stop in Bounds(None, TEXT_BYTES_A_THREAD * self.context.threads).ranges(sizes):
            some = [text.text for text in texts[start:stop]]
            encodings = self._tokenizer.backend.encode_batch(some, add_special_tokens=False)
            for text, encoding in zip(texts[start:stop], encodings, strict=True):
                ids.append(np.array(encoding.ids, np.int32))
                labels.append(_labels(ids[-1], encoding.offsets, text))
        made = {IDS: pa.array(ids, TOKENS), LABELS: pa.array(labels, TOKENS)}
        arrays = [made[name] if name in made else batch[name] for name in self.schema.names]
        return pa.record_batch(arrays, schema=self.schema)

    def _text(self, chat: Chat) -> Text:
        if self._tokenizer.sanitizes and self._control_tokens.search(_spelt(chat)):
            raise BadChat("control token in a message, which this model would take for text")
        with_tools = chat.tools is not None and "tool_use" in self._finders
        return self._finders["tool_use" if with_tools else "default"].text(chat)

    @property
    def _names(self) -> list[str]:
        assert self.settings.chat
        return self.settings.chat

    @property
    def _folder(self) -> Path:
        (model,) = self.settings.models()
        return Path(self.context.models[model])

    @cached_property
    def _tokenizer(self) -> ChatTokenizer:
        return load_chat_tokenizer(self._folder, self.settings.model)

    @cached_property
    def _control_tokens(self) -> re.Pattern[str]:
        added = self._tokenizer.backend.get_added_tokens_decoder().values()
        return re.compile("|".join(re.escape(t.content) for t in added if t.content.strip()))

    @cached_property
    def _finders(self) -> dict[str, TurnFinder]:
        """One for each template: the `default`, and any that the model has for `tool_use`."""
        tokenizer, sources = self._tokenizer, self._tokenizer.templates
        if self.settings.template:
            sources = {"default": _read_template(self.settings.template)}
        if "default" not in sources:
            raise BuildError(
                f"'{self.settings.model}' has no chat template. Name its instruction-tuned version "
                "as `model`, or a Jinja file as `template`."
            )
        added = tokenizer.backend.get_added_tokens_decoder().values()
        ends = [token.content for token in added if token.special]
        return {
            name: TurnFinder(source, tokenizer.special_tokens, ends)
            for name, source in sources.items()
            if name in ("default", "tool_use")
        }


def _labels(ids: NDArray[np.int32], offsets: list[tuple[int, int]], text: Text) -> NDArray[Any]:
    """Keep the ids of the tokens that overlap a trained span."""
    labels = np.full_like(ids, IGNORED_LABEL)
    for start, end in text.trained:
        first = bisect_right(offsets, start, key=itemgetter(1))
        last = bisect_left(offsets, end, key=itemgetter(0))
        labels[first:last] = ids[first:last]
    return labels


def _spelt(chat: Chat) -> str:
    return json.dumps([chat.messages, chat.tools], ensure_ascii=False)


def _read_template(path: str) -> str:
    try:
        return Path(path).expanduser().read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        raise BuildError(
            f"`template` cannot be read ({error}). Give the path of a Jinja file in UTF-8."
        ) from None
