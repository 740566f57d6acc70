"""Which columns make each member of a sample, and how they become its bytes."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.config.base import listed
from shardwright.core.ledger import Ledger
from shardwright.core.recipes import spans
from shardwright.core.samples import arrays, columns
from shardwright.core.samples.casting import exact_cast, reject_misfits
from shardwright.core.samples.free_json import json_values
from shardwright.core.samples.images import SIGNATURES, reject_broken
from shardwright.core.samples.media import format_of, may_be_named
from shardwright.core.samples.nested import is_file, items_of, plain_values, recast
from shardwright.core.samples.notes import Notes
from shardwright.core.sink import Bytes
from shardwright.formats.webdataset import values
from shardwright.formats.webdataset.encodings import ENCODERS, PICKLES
from shardwright.formats.webdataset.sample_files import SampleFiles
from shardwright.util.errors import BuildError, suggest
from shardwright.util.media import medium_of

Choice = dict[str, str | list[str]]

INTEGERS = ("cls", "cls2", "index", "inx", "id")
ARRAYS = ("npy", "npz")
DICTS = ("json", "npz", *PICKLES)
HUB_EXTENSIONS = {"Audio": "wav", "Video": "mp4", "Pdf": "pdf"}
MOST_FILES = 100_000
"""In a list. Their numbers take room from the key."""


@dataclass(frozen=True)
class Member:
    extension: str
    fields: list[pa.Field]
    is_dict: bool
    """Whether it holds a dict of its columns, or else the value of its one column."""
    keeps_nulls: bool
    optional: bool = False
    """Whether a sample goes without it where all its columns are null."""

    @property
    def encoding(self) -> str:
        """The extension's last dotted part, by which readers choose a decoder too."""
        return self.extension.rpartition(".")[2]

    @cached_property
    def is_verbatim(self) -> bool:
        """Whether values go in unchanged. Bytes do, and text unless it has yet to be encoded."""
        if self.is_dict:
            return False
        plain = self.encoding not in ENCODERS and self.encoding not in INTEGERS
        (field,) = self.fields
        already = (Notes.of(field).member or "").rpartition(".")[2] == self.encoding
        return plain or field.type == pa.binary() or (already and field.type == pa.string())

    @cached_property
    def is_series(self) -> bool:
        """Whether it is a list of files, each of which is stored under its number."""
        kind = self.fields[0].type
        return self.is_verbatim and columns.is_list(kind) and _is_bytes(kind.value_type)

    @property
    def longest_ending(self) -> int:
        """The most bytes that follow the key in a file's name."""
        if self.is_series:
            return len(f".{MOST_FILES - 1}.{self.extension}")
        return len(f".{self.extension}")

    def screen(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        """Reject the rows that this member cannot hold."""
        for field in self.fields:
            if not self.keeps_nulls and batch[field.name].null_count:
                nulls = columns.as_mask(batch[field.name].is_null()) & self._present(batch)
                batch = ledger.drop(batch, nulls, "rejected", f"null in column '{field.name}'")
            if self.is_series or (self.is_verbatim and is_file(field.type)):
                batch = ledger.drop_rows(batch, _unfit_files(field.name, batch), "rejected")
            batch = ledger.drop_rows(
                batch, values.invalid_dates(field, batch[field.name]), "rejected"
            )
            if self.is_verbatim or field.type == pa.binary():
                if (
                    self._medium == "image"
                    and field.type == pa.binary()
                    and not columns.medium(field)
                ):
                    batch = reject_broken(batch, field.name, ledger)
            elif self.encoding in INTEGERS:
                complaint = "is not an integer (`map_values` can number classes)"
                batch = reject_misfits(batch, field.name, pa.int64(), complaint, ledger)
            elif self.encoding in ARRAYS and Notes.of(field).shape is None:
                reasons = arrays.misshapen(field.name, batch[field.name], _any_shape(field.type))
                batch = ledger.drop_rows(batch, reasons, "rejected")
        return batch

    def files(self, batch: pa.RecordBatch, keys: NDArray[np.bytes_], ledger: Ledger) -> SampleFiles:
        """Encode a screened batch, whose rows have these safe keys."""
        ending = f".{self.extension}".encode()
        if self.is_series:
            lengths, items = items_of(batch[self.fields[0].name])
            rows = np.repeat(np.arange(len(batch)), lengths)
            numbers = spans(np.zeros_like(lengths), lengths).astype(np.bytes_)
            names = keys[rows] + b"." + numbers + ending
            return SampleFiles.of_cells(rows, names, self._as_bytes(items, ledger))
        rows = np.flatnonzero(self._present(batch))
        names, batch = keys[rows] + ending, batch if len(rows) == len(batch) else batch.take(rows)
        if self.is_verbatim or self.encoding in INTEGERS:
            column = self._as_bytes(batch[self.fields[0].name], ledger)
            return SampleFiles.of_cells(rows, names, column)
        return SampleFiles.of_pieces(rows, names, self._encode(batch, ledger))

    def holds_something(self, batch: pa.RecordBatch) -> NDArray[np.bool_]:
        if self.is_series:
            lengths, _ = items_of(batch[self.fields[0].name])
            return lengths > 0
        return self._present(batch)

    def _present(self, batch: pa.RecordBatch) -> NDArray[np.bool_]:
        if not self.optional:
            return np.ones(len(batch), bool)
        return np.any([columns.as_mask(batch[f.name].is_valid()) for f in self.fields], axis=0)

    def _encode(self, batch: pa.RecordBatch, ledger: Ledger) -> list[list[Bytes]]:
        if not self.is_dict and is_file(self.fields[0].type) and self.encoding in PICKLES:
            ledger.warn(
                f"{{n}} <file is|files are> pickled in '{self.extension}'. To store plain files, "
                f"give '{self.fields[0].name}' a member such as `wav` or `mp4`.",
                len(batch),
            )
        encode = ENCODERS[self.encoding]
        by_column = [self._values(field, batch[field.name]) for field in self.fields]
        if not self.is_dict:
            return [*map(encode, by_column[0])]
        names, rows = [field.name for field in self.fields], zip(*by_column, strict=True)
        return [encode(dict(zip(names, row, strict=True))) for row in rows]

    @property
    def _medium(self) -> str | None:
        return medium_of(self.encoding)

    def _as_bytes(self, column: pa.Array, ledger: Ledger) -> pa.Array:
        if not self.is_verbatim:
            column = exact_cast(column, pa.int64())
        column = recast(column, pa.binary() if _is_bytes(column.type) else pa.string())
        if self._medium:
            self._warn_of_other_formats(column, ledger)
        return column

    def _warn_of_other_formats(self, files: pa.Array, ledger: Ledger) -> None:
        for signature, extension in SIGNATURES.items():
            if self._medium == "image" and may_be_named(self.encoding, extension):
                files = files.filter(pc.invert(pc.starts_with(files.view(pa.binary()), signature)))
        for found, number in Counter(map(format_of, columns.cells(files))).items():
            if not may_be_named(self.encoding, found):
                noun = "image" if self._medium == "image" else "file"
                step = {"image": "images", "audio": "audio"}.get(self._medium or "", "python")
                ledger.warn(
                    f"{{n}} <{noun}|{noun}s> stored as '{self.extension}' <is|are> really {found}. "
                    f"Most readers go by content; the step `{step}` can re-encode <it|them>.",
                    number,
                )

    def _values(self, field: pa.Field, column: pa.Array) -> list[Any]:
        notes = Notes.of(field)
        if notes.free_json:
            return json_values(column)
        if notes.shape is not None:
            return arrays.to_numpy(column, notes.shape)
        if self.encoding in ARRAYS:
            return arrays.to_numpy(column, _any_shape(field.type))
        return plain_values(column)


def _is_bytes(kind: pa.DataType) -> bool:
    return kind == pa.binary() or is_file(kind)


def _unfit_files(name: str, batch: pa.RecordBatch) -> dict[int, str]:
    """The reason for each row that a list of files, or the hub's `{bytes, path}`, rules out."""
    column, rows = batch[name], np.arange(len(batch))
    if columns.is_list(column.type):
        lengths, column = items_of(column)
        rows, there = np.repeat(rows, lengths), np.ones(len(column), bool)
    else:
        there = columns.as_mask(column.is_valid())
    without_bytes = rows[there & columns.as_mask(recast(column, pa.binary()).is_null())]
    reasons = dict.fromkeys(without_bytes.tolist(), f"a file in '{name}' has no bytes")
    crowded = np.flatnonzero(np.bincount(rows) > MOST_FILES).tolist()
    return reasons | dict.fromkeys(crowded, f"'{name}' has over {MOST_FILES:,} files")


def _any_shape(kind: pa.DataType) -> list[int]:
    """The shape of arrays with an axis for each depth of the type's lists."""
    return [-1, *_any_shape(kind.value_type)] if columns.is_list(kind) else []


def resolve_members(
    choice: Choice | None, schema: pa.Schema, optional: Collection[str] = ()
) -> list[Member]:
    """The members in the order in which they are written, checked against the columns."""
    choice = choice or _default_choice(schema)
    for extension in optional:
        if extension not in choice:
            raise BuildError(
                f"`optional`: there is no member '{extension}'. {suggest(extension, choice)}"
            )
    stored_alone = {names for names in choice.values() if isinstance(names, str)}
    everything = [
        field
        for field in columns.user_fields(schema)
        if not (field.name in stored_alone and _is_files(field, choice))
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
        members.append(replace(member, optional=extension in optional))
    for series, other in product((member for member in members if member.is_series), choice):
        if re.fullmatch(rf"\d+\.{re.escape(series.extension)}", other):
            raise BuildError(
                f"member '{other}': the list '{series.extension}' has a file of that name. "
                "Choose another."
            )
    return members


def _is_files(field: pa.Field, choice: Choice) -> bool:
    """Whether the column, which has a member of its own, is stored there as files."""
    own = (Member(name, [field], False, False) for name in choice if choice[name] == field.name)
    return field.type == pa.binary() or (
        values.holds_bytes(field.type) and any(member.is_verbatim for member in own)
    )


def _check(member: Member) -> None:
    if not member.fields:
        raise BuildError("no column is left for it. Remove it.")
    if member.is_dict and member.encoding not in DICTS:
        raise BuildError(f"holds one column. For several, use one of: {', '.join(DICTS)}.")
    for field in member.fields:
        if hint := _misfit(member, field.type):
            raise BuildError(
                f"cannot hold '{field.name}', which is {columns.describe(field)}. {hint}"
            )


def _misfit(member: Member, kind: pa.DataType) -> str | None:
    if pa.types.is_null(kind) or (member.is_verbatim and _is_bytes(kind)) or member.is_series:
        return None
    if member.encoding in ARRAYS:
        numeric = columns.is_number(columns.item_type(kind))
        return None if numeric else "Only numbers and `tensors` make arrays."
    if member.encoding == "json":
        return "Give bytes a member of their own." if values.holds_bytes(kind) else None
    if member.encoding in PICKLES:
        return None
    if member.encoding == "gz":
        return "Readers would decompress it, and nothing is compressed here. Remove `.gz`."
    if medium_of(member.encoding):
        return "It needs the bytes of a file, not its path. `source.load` reads those."
    if pa.types.is_nested(kind) or (member.encoding in INTEGERS and pa.types.is_temporal(kind)):
        return "Use json, npy or pickle."
    return None


def _default_choice(schema: pa.Schema) -> Choice:
    """Choose members by the columns' types: an image, its caption and its label under the names
    that trainers look for; bytes and tensors each by itself; and the rest as JSON."""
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
    if columns.medium(field) and not Notes.of(field).images:
        return columns.usual_extension(field)
    item = field.type.value_type if columns.is_list(field.type) else field.type
    if is_file(item) and (feature := Notes.of(field).item_feature):
        return Notes.of(field).extension or HUB_EXTENSIONS.get(feature["_type"], f"{stem}.bin")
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
