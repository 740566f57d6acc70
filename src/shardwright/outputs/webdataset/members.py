"""Which columns make each member of a sample, and how they become its bytes."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import pyarrow as pa

from shardwright.base.errors import BuildError
from shardwright.base.media import image_format
from shardwright.config.base import listed
from shardwright.outputs.webdataset import values
from shardwright.outputs.webdataset.encodings import ENCODERS, PICKLES, Pieces
from shardwright.records import columns
from shardwright.records.casting import exact_cast, reject_misfits
from shardwright.records.free_json import json_values
from shardwright.records.images import reject_broken, sniff
from shardwright.records.ledger import Ledger
from shardwright.records.nested import plain_values
from shardwright.records.notes import Notes

Choice = dict[str, str | list[str]]

INTEGERS = ("cls", "cls2", "index", "inx", "id")
ARRAYS = ("npy", "npz")
DICTS = ("json", "npz", *PICKLES)


@dataclass(frozen=True)
class Member:
    extension: str
    fields: list[pa.Field]
    is_dict: bool
    """Whether it holds a dict of its columns, or else the value of its one column."""
    keeps_nulls: bool

    @property
    def encoding(self) -> str:
        """As in readers, the last dotted part decides."""
        return self.extension.rpartition(".")[2]

    @property
    def is_verbatim(self) -> bool:
        """Bytes go in unchanged, and so does text unless an encoding has yet to wrap it."""
        if self.is_dict:
            return False
        plain = self.encoding not in ENCODERS and self.encoding not in INTEGERS
        (field,) = self.fields
        already = (Notes.of(field).member or "").rpartition(".")[2] == self.encoding
        return plain or field.type == pa.binary() or (already and field.type == pa.string())

    def screen(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        """Reject the rows that this member cannot hold."""
        for field in self.fields:
            if not self.keeps_nulls:
                batch = ledger.reject_nulls(batch, field.name)
            batch = ledger.drop_rows(
                batch, values.unspeakable(field, batch[field.name]), "rejected"
            )
            if self.is_verbatim or field.type == pa.binary():
                if self._is_image and not columns.is_image(field):
                    batch = reject_broken(batch, field.name, ledger)
            elif self.encoding in INTEGERS:
                complaint = "is not an integer (`map_values` can number classes)"
                batch = reject_misfits(batch, field.name, pa.int64(), complaint, ledger)
            elif self.encoding in ARRAYS and columns.tensor_shape(field) is None:
                batch = ledger.drop_rows(batch, _shapeless(field.name, batch), "rejected")
        return batch

    def encode(self, batch: pa.RecordBatch, ledger: Ledger) -> list[Pieces]:
        """The member's bytes for each row of a screened batch."""
        if self.is_verbatim or self.encoding in INTEGERS:
            return [[cell] for cell in self._cells(batch[self.fields[0].name], ledger)]
        encode = ENCODERS[self.encoding]
        by_column = [self._values(field, batch[field.name]) for field in self.fields]
        if not self.is_dict:
            return [encode(value) for value in by_column[0]]
        names = [field.name for field in self.fields]
        return [encode(dict(zip(names, row, strict=True))) for row in zip(*by_column, strict=True)]

    @property
    def _is_image(self) -> bool:
        return image_format(self.encoding) is not None

    def _cells(self, column: pa.Array, ledger: Ledger) -> list[memoryview]:
        if not self.is_verbatim:
            column = exact_cast(column, pa.int64())
        cells = columns.cells(column if column.type == pa.binary() else column.cast(pa.string()))
        if self._is_image:
            for found, images in Counter(map(sniff, cells)).items():
                if found != image_format(self.encoding):
                    ledger.warn(
                        f"{{n}} <image|images> stored as '{self.extension}' <is|are> really "
                        f"{found}. Most readers go by content; the step `images` can "
                        "re-encode <it|them>.",
                        images,
                    )
        return cells

    def _values(self, field: pa.Field, column: pa.Array) -> list[Any]:
        if Notes.of(field).free_json:
            return json_values(column)
        if columns.tensor_shape(field) is not None:
            return values.tensor_values(field, column)
        if (shape := Notes.of(field).shape) is not None:
            return values.varying_values(column, shape)
        if self.encoding in ARRAYS:
            return [values.array_of(column[row : row + 1]) for row in range(len(column))]
        return plain_values(column)


def _shapeless(name: str, batch: pa.RecordBatch) -> dict[int, str]:
    reasons = {}
    for row in range(len(batch)):
        try:
            values.array_of(batch[name][row : row + 1])
        except ValueError as error:
            reasons[row] = f"'{name}' is not an array: {error}"
    return reasons


def resolve_members(choice: Choice | None, schema: pa.Schema) -> list[Member]:
    """The members in the order in which they are written, checked against the columns."""
    choice = choice or _default_choice(schema)
    stored_alone = [names for names in choice.values() if isinstance(names, str)]
    everything = [
        field
        for field in columns.user_fields(schema)
        if not (field.type == pa.binary() and field.name in stored_alone)
    ]
    members = []
    for extension, names in sorted(choice.items()):
        try:
            if names == "*":
                member = Member(extension, everything, True, not extension.endswith("npz"))
            else:
                is_dict = isinstance(names, list)
                fields = [columns.field_of(schema, name) for name in listed(names)]
                is_dict |= extension.endswith("npz") and fields[0].type != pa.binary()
                member = Member(extension, fields, is_dict, is_dict and extension.endswith("json"))
            _check(member)
        except BuildError as error:
            raise BuildError(f"member '{extension}': {error}") from None
        members.append(member)
    return members


def _check(member: Member) -> None:
    if not member.fields:
        raise BuildError("no column is left for it. Remove it.")
    if member.is_dict and member.encoding not in DICTS:
        raise BuildError(f"holds one column. For several, use one of: {', '.join(DICTS)}.")
    for field in member.fields:
        if cure := _misfit(member, field.type):
            raise BuildError(
                f"cannot hold '{field.name}', which is {columns.describe(field)}. {cure}"
            )


def _misfit(member: Member, kind: pa.DataType) -> str | None:
    if pa.types.is_null(kind) or (member.is_verbatim and kind == pa.binary()):
        return None
    if member.encoding in ARRAYS:
        return None if values.is_numeric(kind) else "Only numbers and `tensors` make arrays."
    if member.encoding == "json":
        return "Give bytes a member of their own." if values.holds_bytes(kind) else None
    if member.encoding in PICKLES:
        return None
    if member.encoding == "gz":
        return "Readers would decompress it, and nothing is compressed here. Remove `.gz`."
    if image_format(member.encoding):
        return "An image member needs the bytes of an image file, not its path."
    if pa.types.is_nested(kind) or (member.encoding in INTEGERS and pa.types.is_temporal(kind)):
        return "Use json, npy or pickle."
    return None


def _default_choice(schema: pa.Schema) -> Choice:
    """An image, its caption and its label under the names that trainers look for; bytes and
    tensors each by itself; and the rest as JSON."""
    if columns.PACKED in schema.names:
        return {"pkl": "*"}
    fields = columns.user_fields(schema)
    if not fields:
        raise BuildError("there is no column to store.")
    choice: Choice = {}

    def add(extension: str, stem: str, names: str | list[str]) -> None:
        stems = chain(["", f"{stem}."], (f"{stem}{number}." for number in count(2)))
        choice[next(s + extension for s in stems if s + extension not in choice)] = names

    rest = []
    for field in fields:
        stem = re.sub(r"[^a-z0-9_-]+", "_", field.name.lower())[:32]
        if extension := _usual_extension(field, stem):
            add(extension, stem, field.name)
        else:
            rest.append(field.name)
    if rest:
        add("json", "meta", rest)
    return choice


def _usual_extension(field: pa.Field, stem: str) -> str | None:
    if member := Notes.of(field).member:
        return member
    if columns.is_image(field):
        return Notes.of(field).image or "jpg"
    if Notes.of(field).shape is not None:
        return f"{stem}.npy"
    if field.type == pa.binary():
        return f"{stem}.bin"
    if values.holds_bytes(field.type):
        return f"{stem}.pickle"
    if columns.describe(field) == "string" and stem in ("caption", "text", "txt"):
        return "txt"
    if pa.types.is_integer(field.type) and stem.endswith(("label", "cls")):
        return "cls"
    return None
