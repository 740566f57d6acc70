"""Puts a mark in each part of a chat, to see where a template writes that part, if it does."""

import re
from typing import Literal, NamedTuple

from shardwright.steps.tokenize.messages import REASONING, Message, is_text_part, with_functions

MARK = "qzmark{}qz"
MARKS = re.compile(MARK.format(r"\d+"))

Kind = Literal["content", "reasoning", "call"]


class Part(NamedTuple):
    message: int
    kind: Kind


class MarkedChat:
    def __init__(self, messages: list[Message]) -> None:
        self._parts: dict[str, Part] = {}
        self.messages = [self._marked(message, number) for number, message in enumerate(messages)]

    def messages_in(self, text: str) -> set[int]:
        """Return the numbers of the messages that have a part in the text."""
        return {self._parts[mark].message for mark in self._parts.keys() & MARKS.findall(text)}

    def missing_from(self, text: str) -> list[Part]:
        return [self._parts[mark] for mark in self._parts.keys() - MARKS.findall(text)]

    def _marked(self, message: Message, number: int) -> Message:
        """An empty part beside others stays empty, as templates choose their form by that."""

        def mark(kind: Kind) -> str:
            new = MARK.format(len(self._parts))
            self._parts[new] = Part(number, kind)
            return new

        marked = with_functions(message, "name", lambda name: name + mark("call"))
        if thoughts := [key for key in REASONING if _is_said(message.get(key))]:
            ending = mark("reasoning")
            marked = marked | {key: message[key] + ending for key in thoughts}
        content = message.get("content", "")
        if message.get("tool_calls") and not _has_text(content):
            return marked
        if not isinstance(content, list):
            text = content if isinstance(content, str) else ""
            return marked | {"content": text + mark("content")}
        if not any(is_text_part(part) and part.get("type") == "text" for part in content):
            content = [*content, {"type": "text", "text": ""}]
        parts = [
            part | {"text": part["text"] + mark("content")} if is_text_part(part) else part
            for part in content
        ]
        return marked | {"content": parts}


def _has_text(content: object) -> bool:
    if isinstance(content, list):
        return any(_is_said(part["text"]) for part in content if is_text_part(part))
    return _is_said(content)


def _is_said(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
