"""Reads a shard's members back into the columns that they were made of. Nothing is unpickled."""

import io
import json
from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from shardwright.core.open_files import bytes_at
from shardwright.core.samples.columns import BATCH_BYTES, KEY, tensor_shape
from shardwright.core.samples.free_json import json_text
from shardwright.core.samples.nested import from_plain, is_file, recast
from shardwright.core.samples.notes import Notes
from shardwright.formats.webdataset import ustar
from shardwright.formats.webdataset.encodings import PICKLES
from shardwright.formats.webdataset.members import INTEGERS, Member


def readable(members: Sequence[Member]) -> list[Member]:
    """The members as they are read back: a pickle stays bytes, in a column named for it."""

    def as_bytes(member: Member) -> Member:
        field = Notes(member=member.extension).field(member.extension, pa.binary())
        return Member(member.extension, [field], is_dict=False, keeps_nulls=False)

    return [as_bytes(m) if m.encoding in PICKLES and not m.is_verbatim else m for m in members]


def restore(path: Path, members: Sequence[Member], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    holders = {field.name: member for member in reversed(members) for field in member.fields}
    needed = {holders[name].extension: holders[name] for name in schema.names}
    for keys, files in _blocks(path, list(needed.values())):
        values = {name: [_decode(needed[name], data) for data in files[name]] for name in needed}
        arrays = [_column(holders[f.name], f, values[holders[f.name].extension]) for f in schema]
        yield pa.record_batch([*arrays, pa.array(keys, pa.string())], [*schema.names, KEY])


def _blocks(path: Path, members: list[Member]) -> Iterator[tuple[list[str], dict[str, list[Any]]]]:
    """Keys, and for each extension the bytes of each sample's member."""
    extensions = [member.extension for member in members]
    keys: list[str] = []
    files: dict[str, list[Any]] = {extension: [] for extension in extensions}
    size = 0
    with path.open("rb") as tar:
        for key, entries in ustar.by_key(ustar.walk(path)):
            places = {name[len(key) + 1 :]: (offset, length) for name, offset, length in entries}
            keys.append(unquote(key))
            for member in members:
                files[member.extension].append(_read(member, places, tar.fileno()))
            size += sum(length + ustar.BLOCK for _, length in places.values())
            if size >= BATCH_BYTES:
                yield keys, files
                keys, files, size = [], {extension: [] for extension in extensions}, 0
    if keys:
        yield keys, files


def _read(member: Member, places: dict[str, tuple[int, int]], tar: int) -> Any:
    """Read one sample's member. A tar cannot tell an empty list from a null, so it is a null
    where the member is optional."""
    if not member.is_series:
        place = places.get(member.extension)
        return bytes_at(tar, *place) if place else None
    names = takewhile(places.__contains__, (f"{number}.{member.extension}" for number in count()))
    files = [bytes_at(tar, *places[name]) for name in names]
    return None if member.optional and not files else files


def _decode(member: Member, data: bytes | None) -> Any:
    if data is None or member.is_verbatim or member.encoding in INTEGERS:
        return data
    if member.encoding == "json":
        return json.loads(data)
    arrays = np.load(io.BytesIO(data), allow_pickle=False)
    return dict(arrays) if member.encoding == "npz" else arrays


def _column(member: Member, field: pa.Field, values: list[Any]) -> pa.Array:
    if member.is_series:
        return recast(pa.array(values, pa.list_(pa.binary())), field.type)
    if member.is_verbatim or member.encoding in INTEGERS:
        cells = pa.array(values, pa.binary())
        if field.type == pa.binary() or is_file(field.type):
            return recast(cells, field.type)
        text = cells.cast(pa.string())
        return recast(text if member.is_verbatim else text.cast(pa.int64()), field.type)
    if member.is_dict:
        values = [None if row is None else row[field.name] for row in values]
    if Notes.of(field).free_json:
        return json_text(values)
    if tensor_shape(field) is not None:
        dtype = field.type.value_type.to_pandas_dtype()
        flat = [None if one is None else np.asarray(one, dtype).reshape(-1) for one in values]
        return pa.array(flat, field.type)
    plain = [one.tolist() if isinstance(one, np.ndarray) else one for one in values]
    return from_plain(plain, field.type)
