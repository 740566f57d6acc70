"""WebDataset shards. Each extension is a column, whose cells are the members' own bytes."""

import re
from collections.abc import Container, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, TypedDict

import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.notes import Notes
from shardwright.core.source import InputSchema, Source
from shardwright.formats.files.members import (
    MOST_ROWS,
    BadMember,
    NameDecoder,
    Numbering,
    member_text,
    too_large,
)
from shardwright.formats.files.tar_stream import TarArchive, TarMember, open_tar
from shardwright.formats.webdataset.settings import Tars
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BadFile
from shardwright.util.media import IMAGE_EXTENSIONS, image_format, is_junk
from shardwright.util.text import is_utf8

TEXT = ("txt", "text", "json")
INTEGERS = ("cls", "cls2", "index", "inx", "id")
PLAIN_INTEGER = re.compile(rb"0|-?[1-9][0-9]{0,17}")
"""The spellings that come back the same from a number."""
SAFE_EXTENSION = re.compile(r"[a-z0-9_-][a-z0-9_.-]{0,47}")
METADATA_FOLDER = re.compile(r"__[^/]*__(/|$)")
MOST_EXTENSIONS = 256
HEAD_SAMPLES = 256


class TarTypes(TypedDict):
    """What `infer_schema` finds in one tar."""

    extensions: dict[str, bool]
    """For each, whether all its members are integers."""
    most_images: int
    """In one sample."""


@dataclass
class TarSample:
    key: str
    members: dict[str, bytes | None] = field(default_factory=dict)
    """By extension. None for one that was not read."""
    integers: set[str] = field(default_factory=set)
    """The extensions of the members that hold an integer, also of those that are not wanted."""
    size: int = 0
    """Of all its members."""
    rejection: str | None = None
    """The reason, if it is to be rejected."""

    @property
    def images(self) -> list[str]:
        return [extension for extension in self.members if extension in IMAGE_EXTENSIONS]


class TarSource(Source[Tars, TarTypes]):
    def infer_schema(self, item: Input) -> InputSchema[TarTypes]:
        types, paths = TarTypes(extensions={}, most_images=0), []
        with open_tar(item.path) as archive:
            for sample in self._samples(archive, (), Ledger()):
                _learn(types, sample)
                if self.settings.table or self.settings.load:
                    paths.append(".".join([sample.key, *sample.images[:1]]))
        return InputSchema(types, paths)

    def guess_schema(self, item: Input) -> TarTypes:
        types, size = TarTypes(extensions={}, most_images=0), 0
        with open_tar(item.path) as archive:
            for sample in islice(self._samples(archive, (), Ledger()), HEAD_SAMPLES):
                _learn(types, sample)
                size += sample.size
                if size >= columns.BATCH_BYTES:
                    break
        return types

    def unify_schemas(
        self, inferred: Sequence[tuple[Input, TarTypes]], wanted: columns.Wanted
    ) -> pa.Schema:
        is_integer: dict[str, bool] = {}
        for _, found in inferred:
            for extension, plain in found["extensions"].items():
                is_integer[extension] = is_integer.get(extension, True) and plain
        fields = {name: _field(name, plain) for name, plain in sorted(is_integer.items())}

        # Where some samples have a `jpg` and others a `png` instead, both are the one image.
        images = [name for name in fields if name in IMAGE_EXTENSIONS]
        alternatives = len(images) > 1 and all(found["most_images"] < 2 for _, found in inferred)
        if not alternatives or "image" in fields:
            return pa.schema(fields.values())
        image = Notes(image="", alternatives=" ".join(images)).field("image", pa.binary())
        return pa.schema([image, *(fields[name] for name in fields if name not in images)])

    def schema_warnings(self, inferred: Sequence[tuple[Input, TarTypes]]) -> Iterator[str]:
        extensions = {name for _, found in inferred for name in found["extensions"]}
        if dotted := sorted(name for name in extensions if re.fullmatch(r"\d+\.\w+", name)):
            yield (
                f"A tar's names are cut at their first dot, so '{dotted[0]}' is a column. If each "
                "such file is a sample, set `format: plain_tar`."
            )

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        return self.read_and_infer(item, schema, ledger)  # the types cost next to nothing

    def read_and_infer(
        self, item: Input, schema: pa.Schema, ledger: Ledger
    ) -> Generator[pa.RecordBatch, None, TarTypes]:
        types = TarTypes(extensions={}, most_images=0)
        column_numbers = {
            extension: number
            for number, column in enumerate(schema)
            for extension in (Notes.of(column).alternatives or "").split() or [column.name]
        }
        numbered, size = Numbering(), 0
        rows: list[list[Any]] = []
        with open_tar(item.path) as archive:
            for position, sample in enumerate(self._samples(archive, column_numbers, ledger)):
                _learn(types, sample)
                key = numbered(sample.key)
                if key != sample.key:
                    ledger.warn(
                        "{n} <sample repeats|samples repeat> an earlier name in a tar. Only "
                        "adjacent members form a sample: pack with `tar --sort=name`, or set "
                        "`format: plain_tar`."
                    )
                stem = self.settings.key == "stem"
                key = sample.key.rpartition("/")[2] if stem else f"{item.name}/{key}"
                cells = _cells(sample, column_numbers, len(schema), self.settings.encoding, ledger)
                if sample.rejection:
                    ledger.reject_unread(position, key, sample.rejection)
                    continue
                rows.append([*cells, key, position])
                size += sum(len(data) for data in sample.members.values() if data)
                if size >= columns.BATCH_BYTES or len(rows) == MOST_ROWS:
                    yield _batch(rows, schema, ledger)
                    rows, size = [], 0
        if rows:
            yield _batch(rows, schema, ledger)
        return types

    def _samples(
        self, archive: TarArchive, wanted: Container[str], ledger: Ledger
    ) -> Iterator[TarSample]:
        """Group adjacent members with one key into samples, and read the `wanted` extensions."""
        limit = self.settings.max_member_bytes
        for key, members in groupby(_keyed(archive, self.settings.encoding, ledger), itemgetter(0)):
            sample = TarSample(key)
            for _, extension, member in members:
                sample.size += member.size
                if extension in sample.members:
                    sample.rejection = f"repeated member: there are two '{key}.{extension}'"
                    continue
                fault = _fault(f"{key}.{extension}", member, limit)
                is_wanted, may_be_integer = extension in wanted, _encoding(extension) in INTEGERS
                data = archive.read(member) if (is_wanted or may_be_integer) and not fault else None
                if may_be_integer and data and PLAIN_INTEGER.fullmatch(data):
                    sample.integers.add(extension)
                if is_wanted and fault:
                    sample.rejection = fault
                sample.members[extension] = data if is_wanted else None
            yield sample


def _fault(name: str, member: TarMember, limit: int) -> str | None:
    """Why a member cannot be read, if it cannot."""
    if member.offset is None:
        return (
            f"link to no earlier file: '{name}'. Pack the files themselves, "
            "with `tar -h --hard-dereference`"
        )
    return too_large(name, member.size, limit) if member.size > limit else None


def _learn(types: TarTypes, sample: TarSample) -> None:
    is_integer = types["extensions"]
    for extension in sample.members:
        is_integer[extension] = is_integer.get(extension, True) and extension in sample.integers
    if len(is_integer) > MOST_EXTENSIONS:
        raise BadFile(
            f"its names have over {MOST_EXTENSIONS} extensions, counted from their first dot, so "
            "it is no WebDataset shard; set `format: plain_tar`"
        )
    types["most_images"] = max(types["most_images"], len(sample.images))


def _keyed(
    archive: TarArchive, encoding: str | None, ledger: Ledger
) -> Iterator[tuple[str, str, TarMember]]:
    """Each member with its key and extension. A name is split at the first dot after its folder."""
    decode = NameDecoder(encoding, "utf-8")
    for member in archive.members():
        name = decode(member.name).removeprefix("./")
        if is_junk(name):
            continue
        folder, slash, last = name.rpartition("/")
        stem, _, extension = last.partition(".")
        extension = extension.lower()
        if stem and extension not in ("", *columns.BOOKKEEPING) and not METADATA_FOLDER.match(name):
            yield folder + slash + stem, extension, member
        else:
            ledger.warn(
                "{n} <file in a tar was|files in tars were> passed over, as not named "
                "`key.extension`."
            )
    ledger.warnings += decode.warnings


def _encoding(extension: str) -> str:
    return extension.rpartition(".")[2]


def _field(extension: str, is_integer: bool) -> pa.Field:
    member = extension if SAFE_EXTENSION.fullmatch(extension) else None
    if kind := image_format(_encoding(extension)):
        return Notes(image=kind, member=member).field(extension, pa.binary())
    if _encoding(extension) in TEXT:
        return Notes(member=member).field(extension, pa.string())
    return Notes(member=member).field(extension, pa.int64() if is_integer else pa.binary())


def _cells(
    sample: TarSample,
    column_numbers: dict[str, int],
    width: int,
    encoding: str | None,
    ledger: Ledger,
) -> list[Any]:
    """The sample's value for each column. Text that cannot be decoded rejects it."""
    cells: list[Any] = [None] * width
    for extension, data in sample.members.items():
        if data is None:
            continue
        cells[column_numbers[extension]] = data
        if _encoding(extension) in TEXT and (encoding or not is_utf8(data)):
            try:
                cells[column_numbers[extension]] = member_text(data, encoding, ledger).encode()
            except BadMember as error:
                sample.rejection = f"{error} ('{extension}')"
    return cells


def _batch(rows: list[list[Any]], schema: pa.Schema, ledger: Ledger) -> pa.RecordBatch:
    *by_column, keys, positions = zip(*rows, strict=True)
    arrays = []
    for column, cells in zip(schema, by_column, strict=True):
        array = pa.array(cells, pa.binary())
        arrays.append(
            array if column.type == pa.binary() else array.cast("string").cast(column.type)
        )
        ledger.warn(f"{{n}} <sample has|samples have> no member '{column.name}'.", array.null_count)
    return columns.make_batch(schema, arrays, keys, positions)
