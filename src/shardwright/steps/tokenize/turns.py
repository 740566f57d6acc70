"""Finds the assistant's turns in the text of a chat.

A template's `generation` tags say where they are. Most have none: then a turn is what the
template's loop wrote for that message, less the header that prompts a reply; or failing that, what
the message adds to the text before it. To be certain, the chat is rendered once more with a mark
in each part of each message, and every mark must lie where it belongs.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from shardwright.steps.tokenize.marks import MARK, MarkedChat
from shardwright.steps.tokenize.messages import (
    BadChat,
    Chat,
    Message,
    is_text_part,
    parsed,
    with_functions,
)
from shardwright.steps.tokenize.template import Rendered, Span, Template
from shardwright.util.text import common_length

QUESTION = {"role": "user", "content": MARK.format(0)}
ANSWER = {"role": "assistant", "content": MARK.format(1)}
ARGUMENTS = '{"a":  1}'
HALF_A_TAG = re.compile(r"<[^<>\s]*\Z")


class Text(NamedTuple):
    text: str
    trained: list[Span]
    whole: bool
    """Whether the template wrote every part of every message."""


class TurnFinder:
    def __init__(self, source: str, special_tokens: Mapping[str, str], ends: Iterable[str]) -> None:
        """`ends` are the tokens that may end a turn."""
        self._template = Template(source, special_tokens)
        self._ends = tuple(sorted(ends, key=len, reverse=True))
        self._header = self._find_header()
        self._takes_parts = self._probe_parts()
        self._needs_parts = self._takes_parts and ANSWER["content"] not in self._probe(ANSWER)
        self._takes_json_text = ARGUMENTS in self._probe_call(ARGUMENTS)
        self._takes_objects = bool(self._probe_call(parsed(ARGUMENTS)))

    def text(self, chat: Chat) -> Text:
        """Render a chat and find what is to be learnt, or raise `BadChat`."""
        messages = [self._suited(message) for message in chat.messages]
        real = self._template.render(messages, chat.tools)
        if any(_is_garbled(message, real.text) for message in messages):
            raise BadChat("bad chat: the template cannot write content that is not text")
        marked = MarkedChat(messages)
        trial = self._template.render(marked.messages, chat.tools)
        missing = marked.missing_from(trial.text)
        if any(part.kind == "call" and part.message in chat.trained for part in missing):
            raise BadChat("the template leaves out tool calls (give a `template` that writes them)")

        replies = {number for number, turn in enumerate(messages) if turn["role"] == "assistant"}
        written = replies & marked.messages_in(trial.text)
        untrained, has_tags = replies - chat.trained, self._template.has_tags
        for find in [self._by_tags] if has_tags else [self._by_loop, self._by_prefix]:
            spans = find(real, messages, chat)
            trial_spans = find(trial, marked.messages, chat)
            held = [self._writers(span, trial, marked) for span in trial_spans]
            exact = has_tags or set().union(*held) == written
            mixed = any(own & untrained and own & chat.trained for own in held)
            if exact and not mixed and len(spans) == len(held):
                trained = [
                    self._with_end(real.text, span)
                    for span, own in zip(spans, held, strict=True)
                    if own & chat.trained or (has_tags and not untrained)
                ]
                return Text(real.text, trained, whole=not missing)
        raise BadChat("turns not found (give a `template` with `generation` tags)")

    def _writers(self, span: Span, whole: Rendered, marked: MarkedChat) -> set[int]:
        """Return the messages that have a mark in a span.

        Tags may enclose no mark, but only an end token. The span then belongs to the turn that it
        stands in, or else to the message before it.
        """
        start, end = span
        found = marked.messages_in(whole.text[start:end])
        if found or not self._template.has_tags:
            return found
        for first, last in whole.turns:
            if first <= start < last:
                return marked.messages_in(whole.text[first:last])
        return set(sorted(marked.messages_in(whole.text[:start]))[-1:])

    def _by_tags(self, whole: Rendered, messages: list[Message], chat: Chat) -> list[Span]:
        return whole.tagged

    def _by_loop(self, whole: Rendered, messages: list[Message], chat: Chat) -> list[Span]:
        spans = []
        for start, end in whole.turns:
            header = self._header[: common_length(self._header, whole.text[start:end])]
            spans.append((start + len(HALF_A_TAG.sub("", header)), end))
        return spans

    def _by_prefix(self, whole: Rendered, messages: list[Message], chat: Chat) -> list[Span]:
        """Render up to each turn, and then with it. That needs earlier turns to stay the same."""
        spans = []
        for number, message in enumerate(messages):
            if message["role"] == "assistant":
                before = self._template.render(messages[:number], chat.tools, prompt=True).text
                after = self._template.render(messages[: number + 1], chat.tools).text
                if not (whole.text.startswith(after) and after.startswith(before)):
                    return []
                spans.append((len(before), len(after)))
        return spans

    def _with_end(self, text: str, span: Span) -> Span:
        """Extend a turn that does not end in a special token over one that follows it."""
        start, end = span
        if text[start:end].rstrip().endswith(self._ends):
            return span
        following = len(text) - len(text[end:].lstrip())
        token = next((token for token in self._ends if text.startswith(token, following)), None)
        return (start, following + len(token)) if token else span

    def _find_header(self) -> str:
        """Return what prompts a reply, or else what stands in a turn before its content."""
        with suppress(BadChat):
            plain = self._template.render([QUESTION], None)
            prompted = self._template.render([QUESTION], None, prompt=True).text
            if plain.end and prompted != plain.text:
                return prompted[min(plain.end, common_length(plain.text, prompted)) :]
            answered = self._template.render([QUESTION, ANSWER], None)
            for start, end in answered.turns:
                return answered.text[start:end].partition(ANSWER["content"])[0]
        return ""

    def _suited(self, message: Message) -> Message:
        """Respell what OpenAI's format allows, where this template would garble it."""
        content = message.get("content")
        if not self._takes_parts and isinstance(content, list) and all(map(is_text_part, content)):
            message = message | {"content": "".join(part["text"] for part in content)}
        if self._needs_parts and isinstance(content, str):
            message = message | {"content": [{"type": "text", "text": content}]}
        return with_functions(message, "arguments", self._suited_arguments)

    def _suited_arguments(self, arguments: Any) -> Any:
        if not self._takes_json_text:
            return parsed(arguments)
        if self._takes_objects or isinstance(arguments, str):
            return arguments
        return json.dumps(arguments, ensure_ascii=False)

    def _probe_parts(self) -> bool:
        """Whether the template takes content as a list of parts."""
        text = self._probe(ANSWER | {"content": [{"type": "text", "text": ANSWER["content"]}]})
        return ANSWER["content"] in text and "'type'" not in text and '"type"' not in text

    def _probe_call(self, arguments: Any) -> str:
        call = {
            "type": "function",
            "id": "a" * 9,
            "function": {"name": "f", "arguments": arguments},
        }
        return self._probe(ANSWER | {"content": "", "tool_calls": [call]})

    def _probe(self, reply: Mapping[str, Any]) -> str:
        try:
            return self._template.render([QUESTION, dict(reply)], None).text
        except BadChat:
            return ""


def _is_garbled(message: Message, text: str) -> bool:
    """Whether the content, such as a picture's part, was written as Python prints an object."""
    content = message.get("content")
    if message["role"] == "tool" or not content or not isinstance(content, list | dict):
        return False
    return "{'" in repr(content) and repr(content) in text
