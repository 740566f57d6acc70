"""Finds and parses the sentences of a corpus file: one token a line, `<eos>` after the last."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.recipes import spans
from shardwright.core.samples.nested import items_of
from shardwright.util.errors import BadFile

MAX_SENTENCE_BYTES = 16 << 20
END = re.compile(rb"<eos>(?:\t[^\n]*|[ \r]*)(?:\n|\Z)")
LAYOUT = "Lines should hold a class, a written form and a spoken form, with tabs between them"


class SentenceSpan(NamedTuple):
    """Where a sentence is. Lines count from 1."""

    offset: int
    length: int
    line: int


class Sentence(NamedTuple):
    data: bytes
    line: int
    seed: int


Rejection = tuple[int, str]
"""The number of a sentence's first faulty line, and the reason."""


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


def parse_tokens(
    sentences: Sequence[Sentence], classes: Sequence[str]
) -> tuple[pa.RecordBatch, list[Rejection]]:
    """Cut sentences into tokens. There is no quoting, and nothing within a line is trimmed.

    A token has the number of its `sentence`, its `line`, the number of its `class`, and its
    `written` and `spoken` forms. A rejected sentence gives none.
    """
    texts, rejected = _decoded(sentences)
    counts, rows = items_of(pc.split_pattern(texts, "\n"))
    owners = np.repeat(np.arange(len(sentences)), counts)
    lines = spans(np.array([sentence.line for sentence in sentences], np.int64), counts)
    rows = pc.utf8_trim_whitespace(rows)
    widths, fields = items_of(pc.split_pattern(rows, "\t"))
    firsts = np.cumsum(widths) - widths
    kinds = pc.index_in(fields.take(firsts), pa.array(classes)).fill_null(-1).to_numpy()

    is_token = (widths == 3) & (kinds >= 0)
    for at in np.flatnonzero(~is_token & (pc.binary_length(rows).to_numpy() > 0)).tolist():
        if owners[at] not in rejected:
            rejected[owners[at]] = _rejection(int(lines[at]), rows[at].as_py())
    kept = np.flatnonzero(is_token & ~np.isin(owners, list(rejected)))
    tokens = {"sentence": owners[kept], "line": lines[kept], "class": kinds[kept]}
    forms = {"written": fields.take(firsts[kept] + 1), "spoken": fields.take(firsts[kept] + 2)}
    return pa.record_batch(tokens | forms), [rejected[number] for number in sorted(rejected)]


def _decoded(sentences: Sequence[Sentence]) -> tuple[pa.Array, dict[int, Rejection]]:
    """Return each one's text, which is empty where it is not UTF-8, and what to say of those."""
    texts, rejected = [], {}
    for number, (data, first_line, _) in enumerate(sentences):
        try:
            texts.append(data.decode())
        except UnicodeDecodeError as error:
            line = first_line + data.count(b"\n", 0, error.start)
            texts.append("")
            rejected[number] = line, f"not UTF-8: line {line}"
    return pa.array(texts, pa.string()), rejected


def _rejection(line: int, row: str) -> Rejection:
    kind, *forms = row.split("\t")
    if len(forms) == 2:
        problem = f"has {kind[:40]!r}, which `source.classes` does not list"
        return line, f"unknown class: line {line} {problem}"
    problem = f"should have 3 fields, not {1 + len(forms)}: {row[:80]!r}"
    return line, f"malformed line: line {line} {problem}"
