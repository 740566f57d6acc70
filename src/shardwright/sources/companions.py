"""The `.txt` and `.json` files beside an image: their text, and the types of their fields."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pydantic_core import from_json

from shardwright.base.errors import BuildError
from shardwright.readers.text.shapes import MOST_FIELDS, WORDS, Shape
from shardwright.readers.text.stream import MARKS
from shardwright.records.columns import BOOKKEEPING, Wanted
from shardwright.records.notes import Notes
from shardwright.sources.members import BadMember

CLASH_PREFIX = "json_"
AS_TEXT = "`json_files: text` keeps each file whole, as the column `json`."
# Western languages have an accent here and there, where other scripts have runs of high bytes.
OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4}|(?:[\x81-\x9f][\x40-\xff]){3}")


def decode_text(data: bytes, encoding: str | None) -> str:
    """The file as an editor shows it, without the line ends that close it."""
    encoding = next((name for mark, name in MARKS.items() if data.startswith(mark)), encoding)
    try:
        text = data.decode(encoding) if encoding else _guess_text(data)
    except UnicodeError:
        what = f"not {encoding}" if encoding else "not UTF-8, UTF-16 or Windows-1252"
        raise BadMember(f"bad text: {what}, starting {data[:24]!r}. Set `encoding`") from None
    if "\0" in text:
        raise BadMember(f"bad text: it holds zero bytes, starting {data[:24]!r}")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").rstrip("\r\n")


def _guess_text(data: bytes) -> str:
    if b"\0" in data:  # UTF-16 without its mark, where most letters are Latin
        for encoding, high_bytes in (("utf-16-le", data[1::2]), ("utf-16-be", data[::2])):
            if 2 * high_bytes.count(0) > len(high_bytes):
                return data.decode(encoding)
    try:
        return data.decode()
    except UnicodeDecodeError:
        # Beside whole UTF-8 characters, a stray byte is damage and not another encoding.
        if OTHER_SCRIPT.search(data) or not data.decode(errors="ignore").isascii():
            raise
        return data.decode("cp1252")


def parse_record(text: str) -> dict[str, Any]:
    """The file's fields. Any value but an object is the one field `json`."""
    try:
        value = from_json(text)
    except ValueError as error:
        raise BadMember(f"broken JSON: {error}") from None
    return value if isinstance(value, dict) else {"json": value}


class RecordSurvey:
    """Learns the types in one input's `.json` files."""

    def __init__(self, text_columns: Sequence[str]) -> None:
        self._shape = Shape()
        self._text_columns = {
            *text_columns,
            *(name.removeprefix(CLASH_PREFIX) for name in text_columns),
        }

    def learn(self, records: dict[int, dict[str, Any]]) -> None:
        """`records` holds each by its file's number."""
        self._shape.learn(list(records.values()), list(records))
        for name in self._text_columns & self._shape.fields.keys():
            self._shape.fields[name].as_text = True

    def facts(self, names: Sequence[str]) -> list[Any]:
        """The types, and the name of the file in which each came first."""
        firsts = {int(at) for _, shape in _places(self._shape) for _, at in shape.kinds.values()}
        return [self._shape.to_json(), {str(number): names[number] for number in sorted(firsts)}]


def record_fields(
    facts: Sequence[tuple[str, list[Any]]], taken: Collection[str], wanted: Wanted
) -> list[pa.Field]:
    """A column for each field of any input. `facts` pairs each survey with what precedes its
    files' names in a message."""
    whole = Shape()
    for number, (_, (shape, _)) in enumerate(facts):
        whole.merge(shape, str(number))
    if whole.as_text:
        raise BuildError(f"The .json files have over {MOST_FIELDS:,} different fields. {AS_TEXT}")

    def file(number: str, member: int) -> str:
        prefix, (_, names) = facts[int(number)]
        return f"{prefix}{names[str(member)]}"

    fields = []
    for name, shape in whole.fields.items():
        column = name
        while column in (*taken, *BOOKKEEPING) or (column != name and column in whole.fields):
            column = CLASH_PREFIX + column
        if wanted is not None and column not in wanted:
            fields.append(Notes(json_field=name).field(column, pa.null()))
            continue
        for place, inner in _places(shape, name):
            kinds = {WORDS.get(kind, "a number"): at for kind, at in inner.kinds.items()}
            if len(kinds) > 1:
                one, other, *_ = (f"{kind} in {file(*at)}" for kind, at in sorted(kinds.items()))
                raise BuildError(
                    f"The field '{place}' is {one} but {other}. Mend one of them, or keep the "
                    f"column as text with `text_columns: [{column}]`. {AS_TEXT}"
                )
        fields.append(Notes(json_field=name).field(column, shape.arrow_type(column)))
    return fields


def _places(shape: Shape, place: str = "") -> Iterator[tuple[str, Shape]]:
    if not shape.as_text:
        yield place, shape
        if shape.items:
            yield from _places(shape.items, f"{place}[]")
        for name, field in shape.fields.items():
            yield from _places(field, f"{place}.{name}")
