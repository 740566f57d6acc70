"""What sources, steps and outputs agree on about Arrow record batches.

Besides the user's columns, a batch carries each row's key and its position in the input.
What Arrow's types cannot say (an image, a tensor's shape, class names) is in `notes.py`.
"""

import base64
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.samples.notes import Notes
from shardwright.util.errors import BuildError, suggest
from shardwright.util.media import MEDIA

KEY = "__key__"
POSITION = "__position__"
PACKED = "__packed__"
"""Only after a step that packs samples: the positions of the source samples in each row."""
BOOKKEEPING = (KEY, POSITION, PACKED)

BATCH_BYTES = 16 << 20
"""What sources aim at: a batch of any size costs some milliseconds on its way to the output."""

Wanted = set[str] | None
"""The columns that later stages need; None is all of them."""


def image_field(name: str, extension: str | None = None) -> pa.Field:
    """Make a field of encoded image files, with their usual extension where it is known."""
    return Notes(image=extension or "").field(name, pa.binary())


def media_field(name: str, medium: str, extension: str = "") -> pa.Field:
    """Make a field as `image_field` does, for `image`, `audio` or `video`."""
    notes: dict[str, Any] = {medium: extension}
    return Notes(**notes).field(name, pa.binary())


def list_field(item: pa.Field) -> pa.Field:
    """Make a field of lists of what `item` holds."""
    notes = Notes.of(item)
    if notes.image is not None:
        notes = replace(notes, image=None, images=True)
    return notes.field(item.name, pa.list_(item.type))


def tensor_field(name: str, dtype: pa.DataType, shape: Sequence[int]) -> pa.Field:
    """Make a field of arrays: each flattened in C order, or nested lists if an axis is -1."""
    for size in reversed(list_sizes(shape)):
        dtype = pa.list_(dtype, size)
    return Notes(shape=list(shape)).field(name, dtype)


def list_sizes(shape: Sequence[int]) -> Sequence[int]:
    """Return the lengths of the lists that hold such an array, the outermost first."""
    return shape if -1 in shape else [math.prod(shape)]


def label_field(name: str, names: Sequence[str]) -> pa.Field:
    """Make a field of class numbers, which index `names`."""
    return Notes(classes=list(names)).field(name, pa.int64())


def is_image(field: pa.Field) -> bool:
    return Notes.of(field).image is not None


def holds_images(field: pa.Field) -> bool:
    """Whether it is an image, or lists of them."""
    return is_image(field) or Notes.of(field).images


def medium(field: pa.Field) -> str | None:
    """Return `image`, `audio` or `video` for the bytes of such files or lists of them."""
    notes = Notes.of(field)
    if notes.images:
        return "image"
    return next((kind for kind in MEDIA if getattr(notes, kind) is not None), None)


def usual_extension(field: pa.Field) -> str | None:
    """Return the usual extension of a column of media, or None for any other column."""
    kind = medium(field)
    if kind is None:
        return None
    return getattr(Notes.of(field), kind) or MEDIA[kind][0]


def tensor_shape(field: pa.Field) -> list[int] | None:
    """Return the shape of a column of flat arrays. Arrays that vary are nested, and have none."""
    shape = Notes.of(field).shape
    return None if shape is None or -1 in shape else shape


def class_names(field: pa.Field) -> list[str] | None:
    return Notes.of(field).classes


def item_type(kind: pa.DataType) -> pa.DataType:
    """Return the type of the innermost items of lists. Any other type is its own."""
    return item_type(kind.value_type) if is_list(kind) else kind


def is_number(kind: pa.DataType) -> bool:
    """Tell whether a NumPy array of numbers holds this type. Booleans count."""
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind)


def describe(field: pa.Field) -> str:
    """Return the column's type as a user thinks of it."""
    if field.type == pa.binary() and (kind := medium(field)):
        return kind
    if Notes.of(field).free_json:
        return "json"
    if (shape := Notes.of(field).shape) is not None:
        return f"{np.dtype(item_type(field.type).to_pandas_dtype())}{shape}"
    if (names := class_names(field)) is not None:
        return f"label of {len(names)} {'class' if len(names) == 1 else 'classes'}"
    return {"float": "float32", "double": "float64"}.get(str(field.type), str(field.type))


def user_fields(schema: pa.Schema) -> list[pa.Field]:
    return [field for field in schema if field.name not in BOOKKEEPING]


def with_bookkeeping(fields: Iterable[pa.Field]) -> pa.Schema:
    return pa.schema([*fields, pa.field(KEY, pa.string()), pa.field(POSITION, pa.int64())])


def make_batch(
    schema: pa.Schema, arrays: Iterable[pa.Array], keys: Any, positions: Any
) -> pa.RecordBatch:
    """Make a batch of the user's columns `schema`, with each row's key and position."""
    bookkeeping = [pa.array(keys, pa.string()), pa.array(positions, pa.int64())]
    return pa.RecordBatch.from_arrays([*arrays, *bookkeeping], schema=with_bookkeeping(schema))


def row_key(input_name: str, position: int) -> str:
    return f"{input_name}/{position:08d}"


def row_keys(input_name: str, positions: NDArray[np.int64]) -> pa.Array:
    """Compute `row_key` for many rows at once."""
    numbers = pc.utf8_lpad(pa.array(positions).cast(pa.string()), 8, "0")
    return pc.binary_join_element_wise(input_name, numbers, "/")


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def field_of(schema: pa.Schema, name: str) -> pa.Field:
    """Look up a column that the config names, or raise an error with a suggestion."""
    if not schema.get_all_field_indices(name):
        known = [field.name for field in user_fields(schema)]
        raise BuildError(f"there is no column '{name}'. {suggest(name, known)}")
    return schema.field(name)


def replace_column(batch: pa.RecordBatch, field: pa.Field, values: pa.Array) -> pa.RecordBatch:
    return batch.set_column(batch.schema.get_field_index(field.name), field, values)


def put_column(batch: pa.RecordBatch, name: str, values: pa.Array) -> pa.RecordBatch:
    """Add a column after the user's others, in place of any of that name."""
    if name in batch.schema.names:
        batch = batch.drop_columns(name)
    return batch.add_column(batch.schema.get_field_index(KEY), name, values)


def cells(column: pa.Array) -> list[memoryview]:
    """Return the bytes of each cell of a binary or string column, uncopied. Nulls are empty."""
    if len(column) == 0:
        return []
    if column.null_count:
        column = column.fill_null(pa.scalar(b"").cast(column.type))
    data, edges = _buffers(column)
    return [data[start:stop] for start, stop in pairwise(edges.tolist())]


def joined_bytes(column: pa.Array) -> memoryview:
    """Return the cells of a binary or string column without nulls, end to end and uncopied."""
    if len(column) == 0:
        return memoryview(b"")
    data, edges = _buffers(column)
    return data[edges[0] : edges[-1]]


def cell_edges(column: pa.Array) -> NDArray[np.int64]:
    """Return the address of each cell of a binary or string column, and where the last ends."""
    if len(column) == 0:
        return np.zeros(1, np.int64)
    data, edges = _buffers(column)
    return edges + np.int64(pa.py_buffer(data).address)


def _buffers(column: pa.Array) -> tuple[memoryview, NDArray[Any]]:
    _, offsets, data = column.buffers()
    large = pa.types.is_large_binary(column.type) or pa.types.is_large_string(column.type)
    edges = np.frombuffer(offsets, np.int64 if large else np.int32, column.offset + len(column) + 1)
    return memoryview(data or b"").cast("B"), edges[column.offset :]


def as_mask(flags: pa.Array) -> NDArray[np.bool_]:
    """Turn a boolean column into a NumPy mask in which null is false."""
    return (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)


def taken(column: pa.Array, rows: NDArray[np.integer]) -> pa.Array:
    """Take distinct rows in ascending order, without a copy if they are all."""
    return column if len(rows) == len(column) else column.take(rows)


def schema_to_text(schema: pa.Schema) -> str:
    return base64.b64encode(schema.serialize()).decode()


def schema_from_text(text: str) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text)))
