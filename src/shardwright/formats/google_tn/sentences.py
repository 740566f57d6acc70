"""Finds and parses the sentences of a corpus file: one token a line, `<eos>` after the last."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from shardwright.util.errors import BadFile

MAX_SENTENCE_BYTES = 16 << 20
END = re.compile(rb"<eos>(?:\t[^\n]*|[ \r]*)(?:\n|\Z)")
LAYOUT = "Lines should hold a class, a written form and a spoken form, with tabs between them"


class SentenceSpan(NamedTuple):
    """Where a sentence is. Lines count from 1."""

    offset: int
    length: int
    line: int


@dataclass(slots=True)
class Token:
    line: int
    kind: str
    written: str
    spoken: str


class BadSentence(Exception):
    """The arguments are the number of the line at fault, and the reason for the rejection."""


def find_sentences(blocks: Iterable[bytes]) -> Iterator[SentenceSpan]:
    """Find every sentence that is not blank, the last one with or without its `<eos>`."""
    offset, line, text = 0, 1, b""
    for block in blocks:
        text, start = text + block, 0
        for end in END.finditer(text):
            stop = text.rfind(b"\n", 0, end.start()) + 1
            if text[stop : end.start()].strip():  # a token that happens to be `<eos>`
                continue
            if text[start:stop].strip():
                yield SentenceSpan(offset + start, stop - start, line)
            line += text.count(b"\n", start, end.end())
            start = end.end()
        offset, text = offset + start, text[start:]
        if len(text) > MAX_SENTENCE_BYTES:
            raise BadFile(f"no `<eos>` line ends the sentence that starts at line {line}. {LAYOUT}")
    if text.strip():
        # Another kind of file would otherwise pass for a single bad sentence.
        if line == 1 and not any(row.count(b"\t") == 2 for row in text.split(b"\n")):
            raise BadFile(f"it has neither a token nor an `<eos>` line. {LAYOUT}")
        yield SentenceSpan(offset, len(text), line)


def parse_sentence(data: bytes, first_line: int, classes: Container[str]) -> list[Token]:
    """Cut a sentence into tokens. There is no quoting, and nothing within a line is trimmed."""
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise BadSentence(line, f"not UTF-8: line {line}") from None
    tokens = []
    for line, row in enumerate(text.split("\n"), first_line):
        fields = row.strip().split("\t")
        if len(fields) == 3 and fields[0] in classes:
            tokens.append(Token(line, *fields))
        elif len(fields) == 3:
            problem = f"line {line} has {fields[0][:40]!r}, which `source.classes` does not list"
            raise BadSentence(line, f"unknown class: {problem}")
        elif fields != [""]:
            problem = f"line {line} should have 3 fields, not {len(fields)}: {row.strip()[:80]!r}"
            raise BadSentence(line, f"malformed line: {problem}")
    return tokens
