"""The `.txt` and `.json` files beside an image: their text, and the types of their fields."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa
from pydantic_core import from_json

from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import BOOKKEEPING, Wanted
from shardwright.core.samples.notes import Notes
from shardwright.formats.files.members import BadMember, member_text
from shardwright.formats.jsonl import inference as shapes
from shardwright.util.errors import BuildError

CLASH_PREFIX = "json_"
AS_TEXT = " `json_files: text` keeps each file whole, as the column `json`."


def decode_text(data: bytes, encoding: str | None, ledger: Ledger) -> str:
    """The file as an editor shows it, without the line ends that close it."""
    text = member_text(data, encoding, ledger)
    if "\0" in text:
        raise BadMember(f"bad text: it holds zero bytes, starting {data[:24]!r}")
    return text.replace("\r\n", "\n").rstrip("\r\n")


def parse_record(text: str) -> dict[str, Any]:
    """The file's fields. Any value but an object is the one field `json`."""
    try:
        value = from_json(text)
    except ValueError as error:
        raise BadMember(f"broken JSON: {error}") from None
    return value if isinstance(value, dict) else {"json": value}


class SidecarTypes:
    """Infers the types in one input's `.json` files."""

    def __init__(self) -> None:
        self.columns: dict[str, shapes.Column] = {}

    def learn(self, records: dict[str, dict[str, Any]]) -> None:
        """Take in more records, each by its file's name."""
        files = list(records)
        for name in dict.fromkeys(chain.from_iterable(records.values())):
            if name in self.columns or len(self.columns) <= shapes.MOST_FIELDS:
                values = [record.get(name) for record in records.values()]
                shapes.learn(self.columns.setdefault(name, {}), values, files)


def record_fields(
    inferred: Sequence[tuple[str, Any]],
    taken: Collection[str],
    wanted: Wanted,
    text: Collection[str],
) -> list[pa.Field]:
    """A column for each field of any input. `inferred` pairs what precedes an input's files'
    names in a message with its columns. The columns in `text` stay text."""
    whole: dict[str, shapes.Column] = {}
    for prefix, columns in inferred:
        for name, seen in columns:
            placed = {family: (prefix + file, shape) for family, (file, shape) in seen.items()}
            shapes.merge(whole.setdefault(name, {}), placed)
        if len(whole) > shapes.MOST_FIELDS:
            raise BuildError(
                f"The .json files have over {shapes.MOST_FIELDS:,} different fields.{AS_TEXT}"
            )
    renamed: dict[str, shapes.Column] = {}
    for name, seen in whole.items():
        column = name
        while column in (*taken, *BOOKKEEPING, *renamed) or (column != name and column in whole):
            column = CLASH_PREFIX + column
        if wanted is not None and column not in wanted:
            seen = {}
        elif name in text or column in text:
            seen = {"text": (None, "text")}
        renamed[column] = seen
    fields = zip(whole, shapes.unified_schema(renamed, AS_TEXT), strict=True)
    return [replace(Notes.of(field), json_field=name).on(field) for name, field in fields]
